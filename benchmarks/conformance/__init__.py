"""Hold the mocks to the real providers. Run it with `python -m benchmarks.conformance`."""
