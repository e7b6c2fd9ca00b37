"""`--tfh-summary`: appends an account of the run, in Markdown, to a file that a CI service shows."""
