resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_instance" "base" {
  ami           = local.image
  instance_type = "t3.micro"
  subnet_id     = aws_subnet.base[0].id
}

resource "aws_instance" "it" {
  ami           = local.image
  instance_type = local.updated ? "t3.small" : "t3.micro"
  subnet_id     = aws_subnet.base[local.replaced ? 1 : 0].id
}

resource "aws_key_pair" "it" {
  key_name   = local.name
  public_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
  tags       = local.tags
}

resource "aws_ebs_volume" "base" {
  availability_zone = "eu-west-1a"
  size              = 8
}

resource "aws_ebs_volume" "it" {
  availability_zone = local.replaced ? "eu-west-1b" : "eu-west-1a"
  size              = local.updated ? 20 : 10
}

resource "aws_ebs_snapshot" "it" {
  volume_id   = aws_ebs_volume.base.id
  description = local.name
  tags        = local.tags
}

resource "aws_volume_attachment" "it" {
  device_name = local.replaced ? "/dev/sdg" : "/dev/sdf"
  volume_id   = aws_ebs_volume.base.id
  instance_id = aws_instance.base.id
}

resource "aws_ami_from_instance" "it" {
  name               = local.name
  source_instance_id = aws_instance.base.id
  tags               = local.tags
}

resource "aws_eip" "base" {
  domain = "vpc"
}

resource "aws_network_interface" "base" {
  subnet_id = aws_subnet.base[0].id
}

resource "aws_eip_association" "it" {
  allocation_id        = aws_eip.base.id
  network_interface_id = aws_network_interface.base.id
}

resource "aws_network_interface" "it" {
  subnet_id   = aws_subnet.base[local.replaced ? 1 : 0].id
  description = local.note
}

resource "aws_ec2_tag" "it" {
  resource_id = aws_vpc.base.default_route_table_id
  key         = local.name
  value       = local.note
}

resource "aws_launch_template" "base" {
  name          = local.base
  image_id      = local.image
  instance_type = "t3.micro"
}

resource "aws_launch_template" "it" {
  name          = local.name
  image_id      = local.image
  instance_type = local.updated ? "t3.small" : "t3.micro"
}

resource "aws_launch_configuration" "it" {
  name          = local.name
  image_id      = local.image
  instance_type = "t3.micro"
}

resource "aws_autoscaling_group" "base" {
  name                = local.base
  min_size            = 0
  max_size            = 1
  vpc_zone_identifier = [aws_subnet.base[0].id]
  launch_template {
    id      = aws_launch_template.base.id
    version = "$Latest"
  }
  lifecycle {
    ignore_changes = [tag, target_group_arns]
  }
}

resource "aws_autoscaling_group" "it" {
  name                = local.name
  min_size            = 0
  max_size            = local.updated ? 3 : 2
  vpc_zone_identifier = [aws_subnet.base[0].id]
  launch_template {
    id      = aws_launch_template.base.id
    version = "$Latest"
  }
}

resource "aws_autoscaling_policy" "it" {
  name                   = local.name
  autoscaling_group_name = aws_autoscaling_group.base.name
  adjustment_type        = "ChangeInCapacity"
  scaling_adjustment     = local.updated ? 2 : 1
}

resource "aws_autoscaling_schedule" "it" {
  scheduled_action_name  = local.name
  autoscaling_group_name = aws_autoscaling_group.base.name
  recurrence             = "0 8 * * *"
  min_size               = 0
  max_size               = local.updated ? 2 : 1
  desired_capacity       = 0
}

resource "aws_autoscaling_lifecycle_hook" "it" {
  name                   = local.name
  autoscaling_group_name = aws_autoscaling_group.base.name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_LAUNCHING"
  heartbeat_timeout      = local.updated ? 600 : 300
}

resource "aws_autoscaling_group_tag" "it" {
  autoscaling_group_name = aws_autoscaling_group.base.name
  tag {
    key                 = local.name
    value               = local.note
    propagate_at_launch = false
  }
}

resource "aws_lb_target_group" "base" {
  name     = local.base
  port     = 80
  protocol = "HTTP"
  vpc_id   = aws_vpc.base.id
}

resource "aws_autoscaling_attachment" "it" {
  autoscaling_group_name = aws_autoscaling_group.base.name
  lb_target_group_arn    = aws_lb_target_group.base.arn
}

resource "aws_efs_file_system" "base" {
  creation_token = local.base
}

resource "aws_efs_file_system" "it" {
  creation_token = local.name
  tags           = local.tags
}

resource "aws_efs_mount_target" "it" {
  file_system_id = aws_efs_file_system.base.id
  subnet_id      = aws_subnet.base[local.replaced ? 1 : 0].id
}

resource "aws_efs_access_point" "it" {
  file_system_id = aws_efs_file_system.base.id
  tags           = local.tags
  root_directory {
    path = "/${local.name}"
  }
}

resource "aws_efs_file_system_policy" "it" {
  file_system_id = aws_efs_file_system.base.id
  policy         = local.access
}
