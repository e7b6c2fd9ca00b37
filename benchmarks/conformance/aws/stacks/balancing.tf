resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_lb" "base" {
  name    = local.base
  subnets = aws_subnet.base[*].id
}

resource "aws_lb" "it" {
  name         = local.name
  subnets      = aws_subnet.base[*].id
  idle_timeout = local.updated ? 120 : null
}

resource "aws_lb" "network" {
  name               = "${local.name}-net"
  load_balancer_type = "network"
  subnets            = aws_subnet.base[*].id
  tags               = local.tags
}

resource "aws_lb_target_group" "base" {
  name        = local.base
  port        = 80
  protocol    = "HTTP"
  target_type = "ip"
  vpc_id      = aws_vpc.base.id
}

resource "aws_lb_target_group" "it" {
  name                 = local.name
  port                 = 80
  protocol             = "HTTP"
  vpc_id               = aws_vpc.base.id
  deregistration_delay = local.updated ? 60 : null
}

resource "aws_lb_target_group_attachment" "it" {
  target_group_arn = aws_lb_target_group.base.arn
  target_id        = local.replaced ? "10.0.0.11" : "10.0.0.10"
  port             = 80
}

resource "aws_acm_certificate" "base" {
  domain_name       = "base.example.com"
  validation_method = "DNS"
}

resource "aws_acm_certificate" "it" {
  domain_name       = "${local.name}.example.com"
  validation_method = "DNS"
  tags              = local.tags
}

resource "aws_lb_listener" "base" {
  load_balancer_arn = aws_lb.base.arn
  port              = 443
  protocol          = "HTTPS"
  certificate_arn   = aws_acm_certificate.base.arn
  default_action {
    type             = "forward"
    target_group_arn = aws_lb_target_group.base.arn
  }
}

resource "aws_lb_listener" "it" {
  load_balancer_arn = aws_lb.it.arn
  port              = local.updated ? 8080 : 80
  default_action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "200"
    }
  }
}

resource "aws_lb_listener_rule" "it" {
  listener_arn = aws_lb_listener.it.arn
  priority     = 10
  action {
    type = "fixed-response"
    fixed_response {
      content_type = "text/plain"
      status_code  = "404"
    }
  }
  condition {
    path_pattern {
      values = ["/${local.note}"]
    }
  }
}

resource "aws_lb_listener_certificate" "it" {
  listener_arn    = aws_lb_listener.base.arn
  certificate_arn = aws_acm_certificate.it.arn
}

resource "aws_wafv2_ip_set" "it" {
  name               = local.name
  scope              = "REGIONAL"
  ip_address_version = "IPV4"
  addresses          = [local.updated ? "10.2.0.0/16" : "10.1.0.0/16"]
}

resource "aws_wafv2_regex_pattern_set" "it" {
  name  = local.name
  scope = "REGIONAL"
  regular_expression {
    regex_string = local.note
  }
}

resource "aws_wafv2_web_acl" "it" {
  name        = local.name
  scope       = "REGIONAL"
  description = local.note
  default_action {
    allow {}
  }
  visibility_config {
    cloudwatch_metrics_enabled = false
    metric_name                = "all"
    sampled_requests_enabled   = false
  }
}

resource "aws_wafv2_web_acl_association" "it" {
  resource_arn = aws_lb.base.arn
  web_acl_arn  = aws_wafv2_web_acl.it.arn
}
