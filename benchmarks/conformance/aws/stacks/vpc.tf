resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_vpc" "it" {
  cidr_block           = local.replaced ? "10.2.0.0/16" : "10.1.0.0/16"
  enable_dns_hostnames = local.updated ? true : null
}

resource "aws_vpc" "peer" {
  cidr_block = "10.3.0.0/16"
}

resource "aws_vpc_ipv4_cidr_block_association" "it" {
  vpc_id     = aws_vpc.peer.id
  cidr_block = local.replaced ? "10.5.0.0/16" : "10.4.0.0/16"
}

resource "aws_subnet" "it" {
  vpc_id                  = aws_vpc.base.id
  cidr_block              = local.replaced ? "10.0.11.0/24" : "10.0.10.0/24"
  map_public_ip_on_launch = local.updated ? true : null
}

resource "aws_internet_gateway" "it" {
  vpc_id = aws_vpc.base.id
  tags   = local.tags
}

resource "aws_egress_only_internet_gateway" "it" {
  vpc_id = local.replaced ? aws_vpc.peer.id : aws_vpc.base.id
  tags   = local.tags
}

resource "aws_eip" "base" {
  count  = 2
  domain = "vpc"
}

resource "aws_eip" "it" {
  domain = "vpc"
  tags   = local.tags
}

resource "aws_nat_gateway" "it" {
  allocation_id = aws_eip.base[local.replaced ? 1 : 0].id
  subnet_id     = aws_subnet.base[local.replaced ? 1 : 0].id
  tags          = local.tags
}

resource "aws_route_table" "base" {
  vpc_id = aws_vpc.base.id
}

resource "aws_route_table" "it" {
  vpc_id = local.replaced ? aws_vpc.peer.id : aws_vpc.base.id
  tags   = local.tags
}

resource "aws_route" "it" {
  route_table_id         = aws_route_table.base.id
  destination_cidr_block = local.replaced ? "192.0.2.0/24" : "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.it.id
}

resource "aws_route_table_association" "it" {
  route_table_id = aws_route_table.base.id
  subnet_id      = aws_subnet.it.id
}

resource "aws_network_acl" "base" {
  vpc_id = aws_vpc.base.id
}

resource "aws_network_acl" "it" {
  vpc_id = local.replaced ? aws_vpc.peer.id : aws_vpc.base.id
  tags   = local.tags
}

resource "aws_network_acl_rule" "it" {
  network_acl_id = aws_network_acl.base.id
  rule_number    = local.replaced ? 200 : 100
  protocol       = "tcp"
  rule_action    = "allow"
  cidr_block     = "10.0.0.0/8"
  from_port      = 443
  to_port        = 443
}

resource "aws_default_network_acl" "it" {
  default_network_acl_id = aws_vpc.peer.default_network_acl_id
  tags                   = local.tags
}

resource "aws_default_route_table" "it" {
  default_route_table_id = aws_vpc.peer.default_route_table_id
  tags                   = local.tags
}

resource "aws_default_security_group" "it" {
  vpc_id = aws_vpc.peer.id
  tags   = local.tags
}

resource "aws_default_vpc" "it" {
  tags = local.tags
}

resource "aws_vpc_dhcp_options" "it" {
  domain_name = "${local.name}.internal"
  tags        = local.tags
}

resource "aws_vpc_dhcp_options_association" "it" {
  vpc_id          = aws_vpc.peer.id
  dhcp_options_id = aws_vpc_dhcp_options.it.id
}

resource "aws_security_group" "base" {
  count  = 2
  name   = "${local.base}-${count.index}"
  vpc_id = aws_vpc.base.id
}

resource "aws_security_group" "it" {
  name   = local.name
  vpc_id = aws_vpc.base.id
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = local.updated ? 444 : 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_security_group_rule" "it" {
  security_group_id = aws_security_group.base[0].id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 80
  to_port           = local.replaced ? 81 : 80
  cidr_blocks       = ["10.0.0.0/8"]
  description       = local.note
}

resource "aws_vpc_security_group_ingress_rule" "it" {
  security_group_id = local.replaced ? aws_security_group.base[0].id : aws_security_group.base[1].id
  ip_protocol       = "tcp"
  from_port         = 5432
  to_port           = 5432
  cidr_ipv4         = "10.0.0.0/16"
  description       = local.note
}

resource "aws_vpc_security_group_egress_rule" "it" {
  security_group_id = local.replaced ? aws_security_group.base[0].id : aws_security_group.base[1].id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.0.0.0/16"
  tags              = local.tags
}

resource "aws_vpc_endpoint" "it" {
  vpc_id       = aws_vpc.base.id
  service_name = local.replaced ? "com.amazonaws.eu-west-1.dynamodb" : "com.amazonaws.eu-west-1.s3"
  tags         = local.tags
}

resource "aws_cloudwatch_log_group" "base" {
  name = local.base
}

resource "aws_flow_log" "it" {
  vpc_id          = aws_vpc.base.id
  traffic_type    = local.replaced ? "REJECT" : "ALL"
  log_destination = aws_cloudwatch_log_group.base.arn
  iam_role_arn    = local.role
  tags            = local.tags
}

resource "aws_ec2_managed_prefix_list" "it" {
  name           = local.base
  address_family = local.replaced ? "IPv6" : "IPv4"
  max_entries    = 5
  tags           = local.tags
}
