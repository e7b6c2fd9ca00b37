resource "aws_sqs_queue" "base" {
  count = 2
  name  = "${local.base}-${count.index}"
  lifecycle {
    ignore_changes = [redrive_policy]
  }
}

resource "aws_sqs_queue" "dead" {
  name = "${local.base}-dead"
}

resource "aws_sqs_queue" "it" {
  name                       = local.name
  visibility_timeout_seconds = local.updated ? 60 : null
}

# Deleting the policy hangs on moto, so it is not replaced.
resource "aws_sqs_queue_policy" "it" {
  queue_url = aws_sqs_queue.dead.url
  policy    = local.access
}

resource "aws_sqs_queue_redrive_policy" "it" {
  queue_url      = aws_sqs_queue.base[local.replaced ? 1 : 0].url
  redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead.arn, maxReceiveCount = local.updated ? 5 : 3 })
}

resource "aws_sns_topic" "base" {
  count = 2
  name  = "${local.base}-${count.index}"
}

resource "aws_sns_topic" "it" {
  name         = local.name
  display_name = local.note
}

resource "aws_sns_topic_policy" "it" {
  arn    = aws_sns_topic.base[local.replaced ? 1 : 0].arn
  policy = local.access
}

resource "aws_sns_topic_subscription" "it" {
  topic_arn            = aws_sns_topic.it.arn
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.dead.arn
  raw_message_delivery = local.updated
}

resource "aws_cloudwatch_event_bus" "it" {
  name = "${local.name}-bus"
  tags = local.tags
}

resource "aws_cloudwatch_event_bus" "base" {
  name = local.base
}

resource "aws_cloudwatch_event_rule" "base" {
  name           = local.base
  event_bus_name = aws_cloudwatch_event_bus.base.name
  event_pattern  = jsonencode({ source = ["shop"] })
}

resource "aws_cloudwatch_event_rule" "it" {
  name                = local.name
  schedule_expression = local.updated ? "rate(2 hours)" : "rate(1 hour)"
}

resource "aws_cloudwatch_event_target" "it" {
  rule           = aws_cloudwatch_event_rule.base.name
  event_bus_name = aws_cloudwatch_event_bus.base.name
  target_id      = local.name
  arn            = aws_sqs_queue.dead.arn
  input          = jsonencode({ note = local.note })
}

resource "aws_cloudwatch_event_archive" "it" {
  name             = local.name
  event_source_arn = aws_cloudwatch_event_bus.base.arn
  retention_days   = local.updated ? 14 : 7
}

resource "aws_cloudwatch_event_permission" "it" {
  statement_id = local.name
  principal    = "111122223333"
}

resource "aws_scheduler_schedule_group" "it" {
  name = local.name
  tags = local.tags
}

resource "aws_scheduler_schedule" "it" {
  name                = local.name
  schedule_expression = local.updated ? "rate(2 hours)" : "rate(1 hour)"
  flexible_time_window {
    mode = "OFF"
  }
  target {
    arn      = aws_sqs_queue.dead.arn
    role_arn = local.role
  }
}

resource "aws_sfn_activity" "it" {
  name = local.name
  tags = local.tags
}

resource "aws_kinesis_stream" "it" {
  name             = local.name
  shard_count      = 1
  retention_period = local.updated ? 48 : null
}

resource "aws_kinesis_firehose_delivery_stream" "it" {
  name        = local.name
  destination = "extended_s3"
  tags        = local.tags
  extended_s3_configuration {
    role_arn   = local.role
    bucket_arn = "arn:aws:s3:::given"
  }
}

resource "aws_ses_domain_identity" "it" {
  domain = "${local.name}.example.com"
}

resource "aws_ses_email_identity" "it" {
  email = "${local.name}@example.com"
}

resource "aws_ses_template" "it" {
  name    = local.name
  subject = local.note
  text    = "Hello"
  html    = "<p>Hello</p>"
}
