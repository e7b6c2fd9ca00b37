resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_dynamodb_table" "base" {
  name         = local.base
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_dynamodb_table" "it" {
  name             = local.name
  billing_mode     = "PAY_PER_REQUEST"
  hash_key         = "id"
  stream_enabled   = local.updated
  stream_view_type = local.updated ? "NEW_IMAGE" : null
  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_dynamodb_table_item" "it" {
  table_name = aws_dynamodb_table.base.name
  hash_key   = "id"
  item       = jsonencode({ id = { S = "one" }, note = { S = local.note } })
}

resource "aws_elasticache_subnet_group" "it" {
  name       = local.base
  subnet_ids = aws_subnet.base[*].id
}

# moto never finishes deleting a user or a cluster, so neither is replaced.
resource "aws_elasticache_user" "it" {
  user_id       = local.base
  user_name     = "app"
  engine        = "redis"
  access_string = "on ~* +@all"
  passwords     = ["not-a-secret-at-all"]
}

resource "aws_elasticache_cluster" "it" {
  cluster_id      = local.base
  engine          = "memcached"
  node_type       = "cache.t3.micro"
  num_cache_nodes = 1
}

resource "aws_redshift_subnet_group" "it" {
  name       = local.name
  subnet_ids = aws_subnet.base[*].id
  tags       = local.tags
}

resource "aws_glue_catalog_database" "base" {
  name = "base"
}

resource "aws_glue_catalog_database" "it" {
  name        = local.word
  description = local.note
}

resource "aws_glue_catalog_table" "it" {
  name          = local.word
  database_name = aws_glue_catalog_database.base.name
  description   = local.note
}

resource "aws_glue_job" "it" {
  name            = local.name
  execution_class = "STANDARD"
  role_arn        = local.role
  command {
    script_location = "s3://given/job.py"
  }
}

resource "aws_glue_crawler" "it" {
  name          = local.name
  role          = local.role
  database_name = aws_glue_catalog_database.base.name
  tags          = local.tags
  s3_target {
    path = "s3://given/data"
  }
}

resource "aws_athena_workgroup" "it" {
  name = local.name
  tags = { Team = "shop" }
  configuration {
    publish_cloudwatch_metrics_enabled = true
  }
}

resource "aws_cloudfront_distribution" "it" {
  enabled             = true
  comment             = local.note
  wait_for_deployment = false
  origin {
    origin_id   = "site"
    domain_name = "given.s3.eu-west-1.amazonaws.com"
  }
  default_cache_behavior {
    target_origin_id       = "site"
    allowed_methods        = ["GET", "HEAD"]
    cached_methods         = ["GET", "HEAD"]
    viewer_protocol_policy = "redirect-to-https"
    forwarded_values {
      query_string = false
      cookies {
        forward = "none"
      }
    }
  }
  restrictions {
    geo_restriction {
      restriction_type = "none"
    }
  }
  viewer_certificate {
    cloudfront_default_certificate = true
    ssl_support_method             = "sni-only"
  }
}
