"""Measurements of the plugin, each against its target. Run them with `python -m benchmarks`."""
