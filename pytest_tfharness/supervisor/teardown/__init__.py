"""Destroying what one workspace created. A test's end, pytest's death and `tfharness sweep` all lead here."""
