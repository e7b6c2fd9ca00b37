terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "6.46.0" }
  }
}

provider "aws" {
  region      = "eu-west-1"
  max_retries = 3
}

variable "step" {
  type = string
  validation {
    condition     = contains(["create", "update", "replace"], var.step)
    error_message = "The steps are create, update and replace."
  }
}

# The stacks share one account on moto, so names start with the stack's.
variable "stack" {
  type = string
}

# A resource named "base" is there for others to refer to, and is never replaced.
locals {
  updated  = var.step != "create"
  replaced = var.step == "replace"
  base     = "${var.stack}-base"
  name     = local.replaced ? "${var.stack}-second" : "${var.stack}-first"
  word     = replace(local.name, "-", "_")
  note     = local.updated ? "new" : "old"
  tags     = { Note = local.note }
  role     = "arn:aws:iam::123456789012:role/given"
  image    = "ami-12c6146b"
  trust = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
  permissions = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = local.updated ? "s3:PutObject" : "s3:GetObject", Resource = "*" }]
  })
  access = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid = local.note, Effect = "Allow", Action = "*", Resource = "*", Principal = { AWS = "arn:aws:iam::123456789012:root" }
    }]
  })
}
