"""The engines' own test files: `ws.test()`, and each `run` block as a pytest item."""
