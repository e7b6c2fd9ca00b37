"""Stacks that depend on each other: references, graphs and shared stacks."""
