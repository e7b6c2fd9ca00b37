"""The test process's end of the supervisor."""
