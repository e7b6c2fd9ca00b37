"""The AWS provider under the mock, against the same provider on moto."""
