"""Addresses, plans, states, events and diagnostics. Pure: nothing here does I/O."""
