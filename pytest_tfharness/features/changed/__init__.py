"""`--tfh-changed`: leaves out the tests that no change since a git ref can affect."""
