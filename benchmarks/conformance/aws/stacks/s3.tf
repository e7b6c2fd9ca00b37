resource "aws_s3_bucket" "base" {
  count  = 2
  bucket = "${local.base}-${count.index}"
}

resource "aws_s3_bucket" "it" {
  bucket = local.name
  tags   = local.tags
}

resource "aws_s3_bucket" "locked" {
  bucket              = "${local.base}-locked"
  object_lock_enabled = true
}

resource "aws_s3_bucket_versioning" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  versioning_configuration {
    status = local.updated ? "Suspended" : "Enabled"
  }
}

resource "aws_s3_bucket_acl" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  acl    = local.updated ? "public-read" : "private"
}

resource "aws_s3_bucket_policy" "it" {
  bucket = aws_s3_bucket.it.id
  policy = local.access
}

resource "aws_s3_bucket_public_access_block" "it" {
  bucket              = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  block_public_policy = local.updated
}

resource "aws_s3_bucket_ownership_controls" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  rule {
    object_ownership = local.updated ? "ObjectWriter" : "BucketOwnerPreferred"
  }
}

resource "aws_s3_bucket_server_side_encryption_configuration" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  rule {
    apply_server_side_encryption_by_default {
      sse_algorithm = local.updated ? "aws:kms" : "AES256"
    }
  }
}

resource "aws_s3_bucket_cors_configuration" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  cors_rule {
    allowed_methods = ["GET"]
    allowed_origins = ["https://${local.note}.example.com"]
  }
}

resource "aws_s3_bucket_website_configuration" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  index_document {
    suffix = "${local.note}.html"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  rule {
    id     = "expire"
    status = "Enabled"
    filter {
      prefix = "logs/"
    }
    expiration {
      days = local.updated ? 60 : 30
    }
  }
}

resource "aws_s3_bucket_logging" "it" {
  bucket        = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  target_bucket = aws_s3_bucket_acl.logs.bucket
  target_prefix = "${local.note}/"
}

resource "aws_s3_bucket" "logs" {
  bucket = "${local.base}-logs"
}

resource "aws_s3_bucket_acl" "logs" {
  bucket = aws_s3_bucket.logs.id
  acl    = "log-delivery-write"
}

resource "aws_s3_bucket_accelerate_configuration" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  status = var.step == "update" ? "Suspended" : "Enabled"
}

resource "aws_s3_bucket_object_lock_configuration" "it" {
  bucket = aws_s3_bucket.locked.id
  rule {
    default_retention {
      mode = "GOVERNANCE"
      days = local.updated ? 2 : 1
    }
  }
}

resource "aws_s3_bucket_replication_configuration" "it" {
  bucket = aws_s3_bucket.locked.id
  role   = local.role
  rule {
    id       = "all"
    status   = local.updated ? "Disabled" : "Enabled"
    priority = 1
    filter {}
    delete_marker_replication {
      status = "Disabled"
    }
    destination {
      bucket = aws_s3_bucket.logs.arn
    }
  }
}

resource "aws_s3_bucket_inventory" "it" {
  bucket                   = aws_s3_bucket.logs.id
  name                     = local.base
  included_object_versions = "All"
  schedule {
    frequency = local.updated ? "Weekly" : "Daily"
  }
  destination {
    bucket {
      format     = "CSV"
      bucket_arn = aws_s3_bucket.logs.arn
    }
  }
}

resource "aws_sqs_queue" "base" {
  name = local.base
}

resource "aws_s3_bucket_notification" "it" {
  bucket = aws_s3_bucket.base[local.replaced ? 1 : 0].id
  queue {
    id            = "created"
    queue_arn     = aws_sqs_queue.base.arn
    events        = ["s3:ObjectCreated:*"]
    filter_prefix = "${local.note}/"
  }
}

resource "aws_s3_object" "it" {
  bucket  = aws_s3_bucket.logs.id
  key     = "site/${local.name}.txt"
  content = local.note
}

resource "aws_s3_account_public_access_block" "it" {
  block_public_acls = local.updated
}
