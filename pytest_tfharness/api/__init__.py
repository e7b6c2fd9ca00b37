"""The classes that a test holds. They put the core and the features together, and do little themselves."""
