"""Reading and editing a configuration."""
