"""The process that runs commands, keeps the journal and cleans up. It outlives pytest."""
