"""Runs at the start of each Python process that the suite starts: see `speed_up_children` in tests/conftest.py."""

import atexit
import gc

# It mostly imports. Searching what it imported for garbage, then and at its exit, is a tenth of its work.
gc.set_threshold(100_000)
atexit.register(gc.freeze)
