"""What a test holds: a throwaway copy of a stack, and the things it can do with it."""
