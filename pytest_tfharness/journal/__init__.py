"""All that is stored about a run, with its migrations."""
