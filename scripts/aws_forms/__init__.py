"""Derives the forms of AWS's ARNs and ids from published sources."""
