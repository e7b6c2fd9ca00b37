"""Doing things at once, and waiting for them."""
