"""Policies: hooks in a `conftest.py` that see each plan before it is applied, and the state after each apply."""
