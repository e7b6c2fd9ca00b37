"""Integration tests for Terraform and OpenTofu that leak nothing."""
