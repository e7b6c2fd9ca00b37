"""Reading and staging a configuration."""
