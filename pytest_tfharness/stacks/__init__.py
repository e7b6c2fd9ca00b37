"""Many stacks at once: references, races and shared stacks."""
