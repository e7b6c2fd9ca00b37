"""`--tfh-reuse`: workspaces that stay up after a run, for the next one to take up."""
