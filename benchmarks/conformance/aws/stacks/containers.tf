resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_eks_cluster" "base" {
  name     = local.base
  role_arn = local.role
  vpc_config {
    subnet_ids = aws_subnet.base[*].id
  }
}

resource "aws_eks_cluster" "it" {
  name     = local.name
  role_arn = local.role
  tags     = local.tags
  vpc_config {
    subnet_ids = aws_subnet.base[*].id
  }
}

resource "aws_eks_node_group" "it" {
  cluster_name    = aws_eks_cluster.base.name
  node_group_name = local.name
  node_role_arn   = local.role
  subnet_ids      = aws_subnet.base[*].id
  remote_access {
    ec2_ssh_key = "given"
  }
  scaling_config {
    desired_size = 1
    min_size     = 1
    max_size     = 2
  }
}

resource "aws_eks_fargate_profile" "it" {
  cluster_name           = aws_eks_cluster.base.name
  fargate_profile_name   = local.name
  pod_execution_role_arn = local.role
  subnet_ids             = aws_subnet.base[*].id
  selector {
    namespace = "default"
  }
}

resource "aws_ecs_cluster" "base" {
  name = local.base
}

resource "aws_ecs_cluster" "it" {
  name = local.name
  setting {
    name  = "containerInsights"
    value = local.updated ? "enabled" : "disabled"
  }
}

resource "aws_ecs_cluster_capacity_providers" "it" {
  cluster_name       = aws_ecs_cluster.base.name
  capacity_providers = local.updated ? ["FARGATE", "FARGATE_SPOT"] : ["FARGATE"]
}

resource "aws_ecs_capacity_provider" "it" {
  name = local.name
  tags = local.tags
  auto_scaling_group_provider {
    auto_scaling_group_arn = "arn:aws:autoscaling:eu-west-1:123456789012:autoScalingGroup:11111111-2222-3333-4444-555555555555:autoScalingGroupName/given"
  }
}

resource "aws_ecs_task_definition" "base" {
  family                = local.base
  network_mode          = "awsvpc"
  container_definitions = jsonencode([{ name = "web", image = "web:1", memory = 128, essential = true }])
}

resource "aws_ecs_task_definition" "it" {
  family                = "web"
  container_definitions = jsonencode([{ name = "web", image = local.replaced ? "web:2" : "web:1", memory = 128, essential = true }])
  tags                  = local.tags
}

resource "aws_ecs_service" "it" {
  name            = local.name
  cluster         = aws_ecs_cluster.base.id
  task_definition = aws_ecs_task_definition.base.arn
  desired_count   = local.updated ? 2 : 1
  network_configuration {
    subnets         = aws_subnet.base[*].id
    security_groups = [aws_vpc.base.default_security_group_id]
  }
}

resource "aws_appautoscaling_policy" "it" {
  name               = local.name
  policy_type        = "TargetTrackingScaling"
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/given/web"
  target_tracking_scaling_policy_configuration {
    target_value = local.updated ? 70 : 50
    predefined_metric_specification {
      predefined_metric_type = "ECSServiceAverageCPUUtilization"
    }
  }
}

resource "aws_appautoscaling_scheduled_action" "it" {
  name               = local.name
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/given/web"
  schedule           = local.updated ? "rate(2 days)" : "rate(1 day)"
  scalable_target_action {
    min_capacity = 1
    max_capacity = 2
  }
}

resource "aws_ecr_repository" "it" {
  name                 = local.name
  image_tag_mutability = local.updated ? "IMMUTABLE" : null
}

resource "aws_ecr_repository_policy" "it" {
  repository = aws_ecr_repository.it.name
  policy     = jsonencode({ Version = "2012-10-17", Statement = [{ Sid = local.note, Effect = "Allow", Principal = "*", Action = "ecr:BatchGetImage" }] })
}

resource "aws_ecr_lifecycle_policy" "it" {
  repository = aws_ecr_repository.it.name
  policy     = jsonencode({ rules = [{ rulePriority = 1, action = { type = "expire" }, selection = { tagStatus = "any", countType = "imageCountMoreThan", countNumber = 5 } }] })
}

resource "aws_service_discovery_http_namespace" "it" {
  name = local.name
  tags = local.tags
}

resource "aws_service_discovery_private_dns_namespace" "it" {
  name = "${local.name}.internal"
  vpc  = aws_vpc.base.id
  tags = local.tags
}

resource "aws_service_discovery_service" "it" {
  name         = local.name
  namespace_id = aws_service_discovery_http_namespace.it.id
  description  = local.note
}
