"""`--tfh-cov`: which blocks of a configuration the tests exercised, and the reports on that."""
