"""What AWS is likely to choose where a configuration says nothing.

These depend on the account, the region, the date, an image or a template, or another resource may change them.
"""

import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.derived import id_named
from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by, by_type, has, unless, when
from pytest_tfharness.features.mocks.clouds.table import Form

_WEB = "HTTP HTTPS"
_TOPIC_ACTIONS = (
    "GetTopicAttributes SetTopicAttributes AddPermission RemovePermission DeleteTopic Subscribe"
    " ListSubscriptionsByTopic Publish"
)


def zones(fields: Fields) -> list[str]:
    """The first three that a new account has. A few regions have closed one, or never had three."""
    letters = {"ap-northeast-1": "acd", "ca-central-1": "abd", "cn-north-1": "abd", "us-west-1": "ac"}
    return [fields["region"] + letter for letter in letters.get(fields["region"], "abc")]


def zone_id(fields: Fields) -> str:
    return f"{fields['short_region']}-az{fields['index'] + 1}"


def _id_of_zone(fields: Fields) -> str:
    zone = fields["availability_zone_name" if fields["type"].startswith("aws_efs") else "availability_zone"]
    return f"{fields['short_region']}-az{max('abcdef'.find(zone[-1]), 0) + 1}"


def _ipv6_block(fields: Fields) -> str:
    asked = has("assign_generated_ipv6_cidr_block ipv6_ipam_pool_id")(fields)
    return f"2001:db8:{fields['hex'][:4]}:ff00::/56" if asked else ""


def _policy(statement: Mapping[str, Any], **head: str) -> str:
    whole = {**head, "Statement": [{"Effect": "Allow", **statement}]}
    return json.dumps(whole, sort_keys=True, separators=(",", ":"))


def _key_policy(fields: Fields) -> str:
    root = {"AWS": "arn:{partition}:iam::{account}:root".format_map(fields)}
    statement = {"Sid": "Enable IAM User Permissions", "Principal": root, "Action": "kms:*", "Resource": "*"}
    return _policy(statement, Id="key-default-1", Version="2012-10-17")


def _topic_policy(fields: Fields) -> str:
    statement = {
        "Sid": "__default_statement_ID",
        "Principal": {"AWS": "*"},
        "Action": [f"SNS:{action}" for action in _TOPIC_ACTIONS.split()],
        "Resource": fields["arn"],
        "Condition": {"StringEquals": {"AWS:SourceOwner": fields["account"]}},
    }
    return _policy(statement, Id="__default_policy_ID", Version="2008-10-17")


def _endpoint_policy(fields: Fields) -> str:
    return _policy({"Principal": "*", "Action": "*", "Resource": "*"}, Version="2008-10-17")


def _health_check(fields: Fields) -> list[dict[str, Any]]:
    protocol = argument(fields, "protocol")
    if not protocol:
        raise KeyError("protocol")
    check = {"enabled": True, "port": "traffic-port", "interval": 30, "healthy_threshold": 5, "unhealthy_threshold": 2}
    if protocol in _WEB.split():
        return [check | {"protocol": protocol, "path": "/", "matcher": "200", "timeout": 5}]
    return [check | {"protocol": "TCP", "path": "", "matcher": "", "timeout": 10}]


def _platform_version(fields: Fields) -> str:
    return "LATEST" if argument(fields, "launch_type") == "FARGATE" else ""


GUESSES: Mapping[str, Form] = {
    **by_type(
        {
            "ami_from_instance": {
                "ebs_block_device": [{"volume_size": 8, "volume_type": "gp2", "iops": 0, "throughput": 0}],
                "ebs_block_device.snapshot_id": "{root_snapshot_id}",
            },
            "api_gateway_rest_api": {"endpoint_configuration.types": ["EDGE"]},
            "apigatewayv2_domain_name": {"routing_mode": "API_MAPPING_ONLY"},
            "autoscaling_group": {"desired_capacity": lambda fields: fields["min_size"]},
            "cognito_user_pool_client": {"refresh_token_validity": 30},
            "ec2_transit_gateway_vpc_attachment": {
                "transit_gateway_default_route_table_association transit_gateway_default_route_table_propagation": True
            },
            "ecs_capacity_provider": {"auto_scaling_group_provider.managed_scaling.status": "DISABLED"},
            "ecs_cluster": {"setting": [{"name": "containerInsights", "value": "disabled"}]},
            "ecs_service ecs_task_set": {
                "launch_type": unless("capacity_provider_strategy", "EC2"),
                "platform_version": _platform_version,
            },
            "ecs_task_definition": {"network_mode": "bridge"},
            "efs_mount_target": {"ip_address_type": "IPV4_ONLY", "ip_address": "10.0.{octet2}.{octet}"},
            "eip": {"public_ip": "203.0.113.{octet}"},
            "eks_addon": {"addon_version": "v1.0.0-eksbuild.1"},
            "eks_addon_version": {"version": "v1.0.0-eksbuild.1"},
            "eks_*": {"version": "1.33"},
            "eks_node_group": {
                "ami_type": "AL2023_x86_64_STANDARD",
                "disk_size": unless("launch_template", 20),
                "instance_types": unless("launch_template", ["t3.medium"]),
                "release_version": "{version}.0-20260101",
            },
            "glue_job": {"max_capacity": unless("worker_type", 10)},
            "guardduty_detector": {"finding_publishing_frequency": "SIX_HOURS"},
            "instance": {
                "instance_initiated_shutdown_behavior": "stop",
                "metadata_options.http_endpoint": "enabled",
                "metadata_options.http_protocol_ipv6 metadata_options.instance_metadata_tags": "disabled",
                "metadata_options.http_put_response_hop_limit": 1,
                "metadata_options.http_tokens": "optional",
                "primary_network_interface": [{}],
                "primary_network_interface.network_interface_id": "{primary_network_interface_id}",
                "root_block_device.delete_on_termination": True,
                "root_block_device.volume_size": 8,
                "root_block_device.volume_type": "gp2",
                "tenancy": "default",
            },
            "kinesis_firehose_delivery_stream": {"destination_id": "destinationId-000000000001", "version_id": "1"},
            "kms_key": {"policy": _key_policy},
            "lb_listener alb_listener": {
                "ssl_policy": by("protocol", {"HTTPS TLS": "ELBSecurityPolicy-2016-08"}),
                "tcp_idle_timeout_seconds": by("protocol", {"TCP TCP_UDP": 350}),
            },
            "lb_target_group alb_target_group": {
                "health_check": _health_check,
                "stickiness.cookie_duration": by("protocol", {_WEB: 86400}),
                "stickiness.type": by("protocol", {_WEB: "lb_cookie", "*": "source_ip"}),
                "target_group_health": [{"dns_failover": [{}], "unhealthy_state_routing": [{}]}],
                "target_group_health.*.minimum_healthy_targets_count": 1,
                "target_group_health.*.minimum_healthy_targets_percentage": "off",
            },
            "network_interface": {
                "interface_type": "interface",
                "private_ips private_ip_list": ["{private_ip}"],
            },
            "opensearch_domain": {"ip_address_type": "ipv4"},
            "secretsmanager_secret_version": {"version_stages": ["AWSCURRENT"]},
            "sns_topic": {"policy": _topic_policy},
            "sqs_queue": {"sqs_managed_sse_enabled": when("kms_master_key_id", False, True)},
            "ssm_parameter": {"key_id": by("type", {"SecureString": "alias/aws/ssm"}), "tier": "Standard"},
            "subnet": {"private_dns_hostname_type_on_launch": when("ipv6_native", "resource-name", "ip-name")},
            "vpc": {"cidr_block": when("default", "172.31.0.0/16", "10.0.0.0/16")},
            "vpc_endpoint": {"policy": _endpoint_policy},
            # These get theirs from an attachment or a target, if at all.
            "vpn_gateway": {"vpc_id": ""},
            "route": {"network_interface_id": ""},
        }
    ),
    "*.availability_zone": "{region}a",
    "*.availability_zone_id": (_id_of_zone, zone_id),
    "*.vpc_id *.subnet_id *.network_interface_id": id_named,
    "*.private_ip": "10.0.{octet2}.{octet}",
    "*.ipv6_cidr_block": _ipv6_block,
    "service_ipv4_cidr": "172.20.0.0/16",
}
