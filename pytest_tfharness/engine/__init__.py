"""Finding, installing and launching Terraform and OpenTofu."""
