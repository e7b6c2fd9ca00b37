variable "address" {
  type = string
}

variable "token" {
  type      = string
  sensitive = true
}

provider "vault" {
  address = var.address
  token   = var.token
}

resource "vault_policy" "team" {
  for_each = toset(["billing", "search", "web"])

  name   = each.key
  policy = "path \"secret/${each.key}/*\" { capabilities = [\"read\"] }"
}

resource "vault_raft_snapshot_agent_config" "s3_backups" {
  name             = "s3"
  interval_seconds = 3600
  path_prefix      = "backups/"
  storage_type     = "aws-s3"
  aws_s3_bucket    = "snapshots"
  aws_s3_region    = "eu-west-1"
}
