resource "aws_ecs_cluster" "base" {
  name = local.base
}

resource "aws_ecs_task_definition" "base" {
  family                = local.base
  network_mode          = "awsvpc"
  container_definitions = jsonencode([{ name = "web", image = "web:1", memory = 128, essential = true }])
}

resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  vpc_id     = aws_vpc.base.id
  cidr_block = "10.0.0.0/24"
}

resource "aws_ecs_service" "base" {
  name    = local.base
  cluster = aws_ecs_cluster.base.id
  deployment_controller {
    type = "EXTERNAL"
  }
  network_configuration {
    subnets         = [aws_subnet.base.id]
    security_groups = [aws_vpc.base.default_security_group_id]
  }
}

resource "aws_ecs_task_set" "it" {
  service         = aws_ecs_service.base.name
  cluster         = aws_ecs_cluster.base.name
  task_definition = aws_ecs_task_definition.base.arn
  launch_type     = "FARGATE"
  scale {
    value = local.updated ? 50 : 100
  }
  network_configuration {
    subnets         = [aws_subnet.base.id]
    security_groups = [aws_vpc.base.default_security_group_id]
  }
}

# moto gives every instance one resource id, so this one has a region to itself.
resource "aws_db_instance" "base" {
  region              = "eu-central-2"
  identifier          = local.base
  engine              = "postgres"
  instance_class      = "db.t3.micro"
  allocated_storage   = 20
  username            = "owner"
  password            = "not-a-secret"
  skip_final_snapshot = true
}

resource "aws_db_instance_role_association" "it" {
  region                 = "eu-central-2"
  db_instance_identifier = aws_db_instance.base.identifier
  feature_name           = "s3Import"
  role_arn               = local.role
}
