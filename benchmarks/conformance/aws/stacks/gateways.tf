resource "aws_vpc" "base" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_subnet" "base" {
  count             = 2
  vpc_id            = aws_vpc.base.id
  cidr_block        = "10.0.${count.index}.0/24"
  availability_zone = ["eu-west-1a", "eu-west-1b"][count.index]
}

resource "aws_vpc" "peer" {
  count      = 2
  cidr_block = "10.${count.index + 1}.0.0/16"
}

resource "aws_vpc_peering_connection" "it" {
  vpc_id      = aws_vpc.base.id
  peer_vpc_id = aws_vpc.peer[local.replaced ? 1 : 0].id
  auto_accept = true
  tags        = local.tags
}

resource "aws_customer_gateway" "it" {
  bgp_asn    = 65000
  ip_address = local.replaced ? "203.0.113.2" : "203.0.113.1"
  type       = "ipsec.1"
  tags       = local.tags
}

resource "aws_vpn_gateway" "it" {
  amazon_side_asn = local.replaced ? 64513 : 64512
  tags            = local.tags
}

resource "aws_vpn_gateway" "base" {
  lifecycle {
    ignore_changes = [vpc_id]
  }
}

resource "aws_vpn_gateway_attachment" "it" {
  vpn_gateway_id = aws_vpn_gateway.base.id
  vpc_id         = aws_vpc.base.id
}

resource "aws_ec2_transit_gateway" "it" {
  description = local.note
}

resource "aws_ec2_transit_gateway" "base" {
}

resource "aws_ec2_transit_gateway_route_table" "it" {
  transit_gateway_id = local.replaced ? aws_ec2_transit_gateway.it.id : aws_ec2_transit_gateway.base.id
  tags               = local.tags
}

resource "aws_ec2_transit_gateway_route_table" "base" {
  transit_gateway_id = aws_ec2_transit_gateway.base.id
}

resource "aws_ec2_transit_gateway_vpc_attachment" "it" {
  transit_gateway_id = aws_ec2_transit_gateway.base.id
  vpc_id             = aws_vpc.base.id
  subnet_ids         = aws_subnet.base[*].id
  tags               = local.tags
}

resource "aws_ec2_transit_gateway_route" "it" {
  transit_gateway_route_table_id = aws_ec2_transit_gateway_route_table.base.id
  destination_cidr_block         = local.replaced ? "10.9.0.0/16" : "10.8.0.0/16"
  blackhole                      = true
}

resource "aws_route53_zone" "base" {
  name = "example.com"
}

resource "aws_route53_zone" "it" {
  name    = "${local.name}.example.org"
  comment = local.note
}

resource "aws_route53_record" "it" {
  zone_id = aws_route53_zone.base.zone_id
  name    = "${local.name}.example.com"
  type    = "A"
  ttl     = local.updated ? 60 : 300
  records = ["192.0.2.1"]
}

resource "aws_route53_health_check" "it" {
  type             = local.replaced ? "HTTPS" : "HTTP"
  fqdn             = "example.com"
  port             = 443
  request_interval = 30
  resource_path    = "/${local.note}"
}

resource "aws_route53_delegation_set" "it" {
  reference_name = local.name
}

resource "aws_cloudfront_origin_access_control" "it" {
  name                              = local.base
  description                       = local.note
  origin_access_control_origin_type = "s3"
  signing_behavior                  = "always"
  signing_protocol                  = "sigv4"
}
