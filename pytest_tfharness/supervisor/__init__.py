"""The process that runs commands, keeps the journal and tears down. It outlives pytest."""
