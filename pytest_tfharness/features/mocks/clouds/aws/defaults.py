"""What AWS chooses where a configuration says nothing, in every account and region.

The mock vouches for these, and so does not call them guesses. What can differ belongs in guesses.py.
"""

from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by, by_type, has, unless, when
from pytest_tfharness.features.mocks.clouds.table import Form

_WEB = "HTTP HTTPS"
_STREAMS = "arn:*:kinesis:* arn:*:dynamodb:*"


def _listener_protocol(fields: Fields) -> str:
    if ":loadbalancer/app/" not in fields["load_balancer_arn"]:
        raise KeyError("protocol")
    return "HTTPS" if has("certificate_arn")(fields) else "HTTP"


def _position(fields: Fields) -> int:
    """That of an action among its listener's or its rule's."""
    actions = argument(fields, fields["block"]) or ()
    return next((at for at, action in enumerate(actions, 1) if action is fields["holder"]), 1)


def _volume_iops(fields: Fields) -> int:
    if fields["known"].get("type") == "gp3":
        return 3000
    if argument(fields, "type") in (None, "gp2") and (size := argument(fields, "size")):
        return max(100, min(3 * int(size), 16000))
    raise KeyError("iops")


ALWAYS: Mapping[str, Form] = {
    "*.region": "{region}",
    **by_type(
        {
            "acm_certificate": {
                "key_algorithm": unless("private_key", "RSA_2048"),
                "options.certificate_transparency_logging_preference": unless(
                    "private_key certificate_authority_arn", "ENABLED"
                ),
                "options.export": "DISABLED",
            },
            "api_gateway_integration": {"response_transfer_mode": "BUFFERED"},
            "api_gateway_rest_api": {"api_key_source": unless("body", "HEADER")},
            "autoscaling_group": {
                "default_cooldown": 300,
                "health_check_type": "EC2",
                "service_linked_role_arn": "arn:{partition}:iam::{account}:role/aws-service-role"
                "/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
            },
            "autoscaling_lifecycle_hook": {"default_result": "ABANDON"},
            "cloudwatch_log_group": {"log_group_class": "STANDARD", "deletion_protection_enabled": False},
            "codebuild_project": {"encryption_key": "arn:{partition}:kms:{region}:{account}:alias/aws/s3"},
            "cognito_user_pool": {
                "user_pool_tier": "ESSENTIALS",
                "verification_message_template.default_email_option": "CONFIRM_WITH_CODE",
                "password_policy": [
                    {"minimum_length": 8, "temporary_password_validity_days": 7}
                    | {f"require_{kind}": True for kind in ("lowercase", "uppercase", "numbers", "symbols")}
                ],
                "password_policy.temporary_password_validity_days": 7,
            },
            "cognito_user_pool_client": {"auth_session_validity": 3, "enable_token_revocation": True},
            "default_vpc": {"cidr_block": "172.31.0.0/16"},
            "ebs_snapshot": {"storage_tier": "standard"},
            "ebs_volume": {"type": "gp2", "iops": _volume_iops, "throughput": by("type", {"gp3": 125})},
            "ec2_client_vpn_endpoint": {"endpoint_ip_address_type traffic_ip_address_type": "ipv4"},
            "ec2_transit_gateway_vpc_attachment": {"security_group_referencing_support": "enable"},
            "ecs_capacity_provider": {
                "auto_scaling_group_provider.managed_termination_protection": "DISABLED",
                "auto_scaling_group_provider.managed_scaling.instance_warmup_period": 300,
                "auto_scaling_group_provider.managed_scaling.maximum_scaling_step_size": 10000,
                "auto_scaling_group_provider.managed_scaling.minimum_scaling_step_size": 1,
                "auto_scaling_group_provider.managed_scaling.target_capacity": 100,
            },
            "efs_file_system": {"performance_mode": "generalPurpose", "availability_zone_name": ""},
            "eip": {"domain": "vpc"},
            "eks_cluster": {
                "access_config.authentication_mode": "CONFIG_MAP",
                "deletion_protection": False,
                "kubernetes_network_config.ip_family": "ipv4",
                "upgrade_policy.support_type": "EXTENDED",
                "vpc_config.public_access_cidrs": ["0.0.0.0/0"],
            },
            "eks_node_group": {"capacity_type": "ON_DEMAND"},
            "fsx_lustre_file_system": {"efa_enabled": False},
            "glue_job": {"execution_property.max_concurrent_runs": 1, "job_mode": "SCRIPT"},
            "iam_user_ssh_key": {"status": "Active"},
            "kinesis_stream": {"max_record_size_in_kib": 1024, "stream_mode_details.stream_mode": "PROVISIONED"},
            "kms_key": {"multi_region": False, "rotation_period_in_days": when("enable_key_rotation", 365, 0)},
            "lambda_event_source_mapping": {
                "maximum_record_age_in_seconds maximum_retry_attempts": by("event_source_arn", {_STREAMS: -1}),
                "parallelization_factor": by("event_source_arn", {_STREAMS: 1}),
            },
            "dynamodb_table": {"point_in_time_recovery.enabled": False, "ttl.enabled": False},
            "lambda_function": {
                "architectures": ["x86_64"],
                "ephemeral_storage.size": 512,
                "logging_config.log_format": "Text",
                "tracing_config.mode": "PassThrough",
                "version": when("publish", "1", "$LATEST"),
            },
            "launch_template": {"default_version": 1},
            "lb alb": {"internal": False, "ip_address_type": "ipv4"},
            "lb_listener alb_listener": {
                "protocol": _listener_protocol,
                "default_action.order": _position,
            },
            "lb_listener_rule alb_listener_rule": {"action.order": _position},
            "lb_target_group alb_target_group": {
                "ip_address_type": by("target_type", {"instance ip alb": "ipv4"}),
                "load_balancing_algorithm_type": by("protocol", {_WEB: "round_robin"}),
                "load_balancing_anomaly_mitigation": by("protocol", {_WEB: "off"}),
                "load_balancing_cross_zone_enabled": by(
                    "target_type", {"instance ip": "use_load_balancer_configuration"}
                ),
                "protocol_version": by("protocol", {_WEB: "HTTP1"}),
            },
            "mq_broker": {
                "authentication_strategy": "simple",
                "storage_type": by("engine_type", {"ActiveMQ": "efs", "RabbitMQ": "ebs"}),
            },
            "nat_gateway": {"availability_mode": "zonal"},
            "route53_health_check": {"failure_threshold": by("type", {"HTTP* TCP": 3})},
            "s3_bucket": {"bucket_namespace": "global"},
            "s3_object": {"storage_class": "STANDARD"},
            "scheduler_schedule": {"group_name": "default"},
            "sns_topic": {"tracing_config": "PassThrough"},
            "sqs_queue": {
                "deduplication_scope": when("fifo_queue", "queue", ""),
                "fifo_throughput_limit": when("fifo_queue", "perQueue", ""),
                "kms_data_key_reuse_period_seconds": 300,
            },
            "ssm_parameter": {"data_type": "text"},
            "vpc": {"enable_dns_hostnames enable_network_address_usage_metrics": False},
            "vpc_endpoint": {"service_region": "{region}"},
            "vpc_peering_connection": {"peer_owner_id": "{account}", "peer_region": "{region}"},
            "vpn_connection": {
                "enable_acceleration static_routes_only": False,
                "local_ipv4_network_cidr remote_ipv4_network_cidr": unless("tunnel_inside_ip_version", "0.0.0.0/0"),
                "outside_ip_address_type": "PublicIpv4",
                "tunnel_inside_ip_version": "ipv4",
            },
            "vpn_gateway": {"amazon_side_asn": "64512"},
        }
    ),
}
