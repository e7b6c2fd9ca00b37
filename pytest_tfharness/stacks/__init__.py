"""Stacks that depend on each other: the references between them, and commands over their graph."""
