"""The aws types that overwrite parts of networks, load balancers, firewalls and DNS."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, taken

VPC = ("aws_vpc.id",)
ROUTE_TABLE = ("aws_route_table.id", "aws_vpc.default_route_table_id", "aws_vpc.main_route_table_id")
NETWORK_ACL = ("aws_network_acl.id", "aws_vpc.default_network_acl_id")
SECURITY_GROUP = (
    "aws_security_group.id",
    "aws_vpc.default_security_group_id",
    "aws_eks_cluster.vpc_config.0.cluster_security_group_id",
)
ENDPOINT = "aws_vpc_endpoint.id"
GATEWAY = "aws_ec2_transit_gateway.id"
ZONE = "aws_route53_zone.zone_id"
BALANCER = ("aws_lb.arn", "aws_alb.arn")
LISTENER = ("aws_lb_listener.arn", "aws_alb_listener.arn")
CLASSIC_BALANCER = "aws_elb.name"
WEB_ACL = "aws_wafv2_web_acl.arn"
LATTICE = tuple(f"aws_vpclattice_{kind}.{name}" for kind in ("service", "service_network") for name in ("id", "arn"))

OVERWRITES = {
    "aws_cloudfront_monitoring_subscription": found_by(
        "{distribution_id}", distribution_id="aws_cloudfront_distribution.id"
    ),
    "aws_cloudfrontkeyvaluestore_key": found_by(
        "{key_value_store_arn},{key}", key_value_store_arn="aws_cloudfront_key_value_store.arn"
    ),
    "aws_cloudfrontkeyvaluestore_keys_exclusive": taken(key_value_store_arn="aws_cloudfront_key_value_store.arn"),
    "aws_default_network_acl": taken(default_network_acl_id=NETWORK_ACL),
    "aws_default_route_table": taken(default_route_table_id=ROUTE_TABLE),
    "aws_default_security_group": taken(vpc_id=VPC),
    "aws_default_subnet": taken(),
    "aws_default_vpc": taken(),
    "aws_default_vpc_dhcp_options": taken(),
    "aws_ec2_tag": found_by(
        "{resource_id},{key}",
        resource_id=(
            *VPC,
            *ROUTE_TABLE,
            *NETWORK_ACL,
            *SECURITY_GROUP,
            GATEWAY,
            "aws_subnet.id",
            "aws_instance.id",
            "aws_ec2_transit_gateway_vpc_attachment.id",
            "aws_vpn_connection.transit_gateway_attachment_id",
        ),
    ),
    "aws_ec2_transit_gateway_default_route_table_association": taken(transit_gateway_id=GATEWAY),
    "aws_ec2_transit_gateway_default_route_table_propagation": taken(transit_gateway_id=GATEWAY),
    **{
        f"aws_{name}_listener_certificate": found_by(
            "{listener_arn}_{certificate_arn}",
            listener_arn=LISTENER,
            certificate_arn=("aws_acm_certificate.arn", "aws_iam_server_certificate.arn"),
        )
        for name in ("lb", "alb")
    },
    "aws_load_balancer_backend_server_policy": taken(load_balancer_name=CLASSIC_BALANCER),
    "aws_load_balancer_listener_policy": taken(load_balancer_name=CLASSIC_BALANCER),
    "aws_main_route_table_association": taken(vpc_id=VPC),
    # Every subnet has an ACL, and the delete gives it the default one rather than the one that it had.
    "aws_network_acl_association": taken(subnet_id="aws_subnet.id"),
    "aws_networkfirewall_logging_configuration": found_by(
        "{firewall_arn}",
        unset="logging_configuration.0.log_destination_config",
        firewall_arn="aws_networkfirewall_firewall.arn",
    ),
    "aws_networkfirewall_resource_policy": found_by(
        "{resource_arn}", resource_arn=("aws_networkfirewall_firewall_policy.arn", "aws_networkfirewall_rule_group.arn")
    ),
    "aws_networkmanager_core_network_policy_attachment": taken(core_network_id="aws_networkmanager_core_network.id"),
    "aws_route53_hosted_zone_dnssec": found_by(
        "{hosted_zone_id}", unset={"signing_status": ("NOT_SIGNING",)}, hosted_zone_id=ZONE
    ),
    # Without `allow_overwrite`, the cloud refuses a record that exists.
    "aws_route53_record": found_by(
        "{zone_id}_{name}_{type}_{set_identifier}{allow_overwrite:.0}",
        "{zone_id}_{name}_{type}{allow_overwrite:.0}",
        zone_id=ZONE,
    ),
    "aws_route53_records_exclusive": taken(zone_id=ZONE),
    "aws_route53_resolver_config": taken(resource_id=VPC),
    "aws_route53_resolver_firewall_config": taken(resource_id=VPC),
    "aws_route53_vpc_association_authorization": found_by("{zone_id}:{vpc_id}", zone_id=ZONE, vpc_id=VPC),
    "aws_vpc_dhcp_options_association": taken(vpc_id=VPC),
    "aws_vpc_endpoint_policy": taken(vpc_endpoint_id=ENDPOINT),
    "aws_vpc_endpoint_private_dns": taken(vpc_endpoint_id=ENDPOINT),
    "aws_vpc_endpoint_route_table_association": found_by(
        "{vpc_endpoint_id}/{route_table_id}", vpc_endpoint_id=ENDPOINT, route_table_id=ROUTE_TABLE
    ),
    "aws_vpc_endpoint_subnet_association": found_by(
        "{vpc_endpoint_id}/{subnet_id}", vpc_endpoint_id=ENDPOINT, subnet_id="aws_subnet.id"
    ),
    "aws_vpc_peering_connection_options": taken(vpc_peering_connection_id="aws_vpc_peering_connection.id"),
    "aws_vpc_security_group_rules_exclusive": taken(security_group_id=SECURITY_GROUP),
    "aws_vpclattice_auth_policy": found_by("{resource_identifier}", unset="policy", resource_identifier=LATTICE),
    "aws_vpclattice_resource_policy": found_by("{resource_arn}", unset="policy", resource_arn=LATTICE),
    # A new association replaces the one that the resource has, which an id that names our ACL cannot find.
    "aws_wafv2_web_acl_association": found_by(
        "{web_acl_arn},{resource_arn}",
        resource_arn=(
            *BALANCER,
            "aws_api_gateway_stage.arn",
            "aws_appsync_graphql_api.arn",
            "aws_cognito_user_pool.arn",
            "aws_apprunner_service.arn",
        ),
    ),
    "aws_wafv2_web_acl_logging_configuration": found_by("{resource_arn}", resource_arn=WEB_ACL),
}
