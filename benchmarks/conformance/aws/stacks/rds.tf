resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_db_subnet_group" "it" {
  name        = local.name
  subnet_ids  = aws_subnet.base[*].id
  description = local.note
}

resource "aws_db_parameter_group" "it" {
  name   = local.name
  family = "postgres16"
  parameter {
    name  = "log_connections"
    value = local.updated ? "1" : "0"
  }
}

resource "aws_db_option_group" "it" {
  name                 = local.name
  engine_name          = "mysql"
  major_engine_version = "8.0"
  tags                 = local.tags
}

# moto gives every instance one resource id, so this one has a region to itself.
resource "aws_db_instance" "it" {
  region              = "eu-central-1"
  identifier          = local.base
  db_name             = local.word
  engine              = "mysql"
  instance_class      = "db.t3.micro"
  allocated_storage   = local.updated ? 30 : 20
  username            = "owner"
  password            = "not-a-secret"
  apply_immediately   = true
  skip_final_snapshot = true
}

resource "aws_rds_cluster_parameter_group" "it" {
  name   = local.name
  family = "aurora-postgresql16"
  tags   = local.tags
}

resource "aws_rds_cluster" "it" {
  cluster_identifier      = local.name
  engine                  = "aurora-postgresql"
  master_username         = "owner"
  master_password         = "not-a-secret"
  backup_retention_period = local.updated ? 7 : 3
  apply_immediately       = true
  skip_final_snapshot     = true
}

resource "aws_rds_cluster" "base" {
  cluster_identifier  = "${local.base}-cluster"
  engine              = "aurora-mysql"
  master_username     = "owner"
  master_password     = "not-a-secret"
  skip_final_snapshot = true
  tags                = local.tags
}

resource "aws_rds_cluster_instance" "it" {
  identifier         = "${local.name}-member"
  cluster_identifier = aws_rds_cluster.base.id
  engine             = aws_rds_cluster.base.engine
  instance_class     = "db.r6g.large"
  tags               = local.tags
}

resource "aws_db_cluster_snapshot" "it" {
  db_cluster_identifier          = aws_rds_cluster.base.id
  db_cluster_snapshot_identifier = local.name
  tags                           = local.tags
}

resource "aws_rds_global_cluster" "it" {
  global_cluster_identifier = local.name
  engine                    = "aurora-postgresql"
}

resource "aws_db_proxy" "it" {
  name           = local.base
  engine_family  = local.replaced ? "POSTGRESQL" : "MYSQL"
  tags           = local.tags
  role_arn       = local.role
  vpc_subnet_ids = aws_subnet.base[*].id
  auth {
    auth_scheme = "SECRETS"
    iam_auth    = "DISABLED"
    secret_arn  = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:given-AbCdEf"
  }
}
