resource "aws_cloudwatch_log_group" "base" {
  name = local.base
}

resource "aws_cloudwatch_log_group" "it" {
  name              = "/app/${local.name}"
  retention_in_days = local.updated ? 30 : null
}

resource "aws_cloudwatch_log_stream" "it" {
  name           = local.name
  log_group_name = aws_cloudwatch_log_group.base.name
}

resource "aws_cloudwatch_log_metric_filter" "it" {
  name           = local.name
  log_group_name = aws_cloudwatch_log_group.base.name
  pattern        = "ERROR"
  metric_transformation {
    name      = "errors"
    namespace = "shop"
    value     = "1"
  }
}

resource "aws_cloudwatch_log_resource_policy" "it" {
  policy_name     = local.name
  policy_document = local.access
}

resource "aws_cloudwatch_metric_alarm" "it" {
  alarm_name          = local.name
  namespace           = "shop"
  metric_name         = "errors"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
  threshold           = local.updated ? 10 : 5
}

resource "aws_cloudwatch_dashboard" "it" {
  dashboard_name = local.name
  dashboard_body = jsonencode({ widgets = [{ type = "text", properties = { markdown = local.note } }] })
}

resource "aws_s3_bucket" "base" {
  bucket = local.base
}

# moto does not delete a trail by its ARN, so it is not replaced.
resource "aws_cloudtrail" "it" {
  name           = local.base
  s3_bucket_name = aws_s3_bucket.base.id
  s3_key_prefix  = local.note
}

resource "aws_backup_vault" "it" {
  name = local.name
  tags = local.tags
}

resource "aws_codebuild_project" "it" {
  name         = local.name
  service_role = local.role
  artifacts {
    type = "NO_ARTIFACTS"
  }
  environment {
    compute_type = "BUILD_GENERAL1_SMALL"
    image        = "aws/codebuild/standard:7.0"
    type         = "LINUX_CONTAINER"
  }
  source {
    type     = "S3"
    location = "given/source.zip"
  }
}

resource "aws_codedeploy_app" "it" {
  name = local.base
  tags = local.tags
}

resource "aws_cloudformation_stack" "it" {
  name          = local.name
  template_body = jsonencode({ Resources = { Topic = { Type = "AWS::SNS::Topic", Properties = { TopicName = "${local.name}-${local.note}" } } } })
}

resource "aws_guardduty_detector" "it" {
  finding_publishing_frequency = local.updated ? "ONE_HOUR" : null
}

resource "aws_resourcegroups_group" "it" {
  name        = local.name
  description = local.note
  resource_query {
    query = jsonencode({ ResourceTypeFilters = ["AWS::AllSupported"], TagFilters = [{ Key = "Team", Values = ["shop"] }] })
  }
}

resource "aws_organizations_organization" "it" {
}

resource "aws_organizations_organizational_unit" "it" {
  name      = local.note
  parent_id = aws_organizations_organization.it.roots[0].id
}

resource "aws_organizations_policy" "it" {
  name       = local.base
  content    = local.permissions
  depends_on = [aws_organizations_organization.it]
}

resource "aws_organizations_policy_attachment" "it" {
  policy_id = aws_organizations_policy.it.id
  target_id = aws_organizations_organizational_unit.it.id
}
