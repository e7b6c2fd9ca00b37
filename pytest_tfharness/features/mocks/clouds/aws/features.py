"""The attributes that a resource has only when some feature is on, or only once something else has happened to it."""

from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.aws.related import find, has_public_address
from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by_type, has
from pytest_tfharness.features.mocks.clouds.table import Form

_IPV6 = has("assign_generated_ipv6_cidr_block ipv6_cidr_block ipv6_ipam_pool_id")


def _is(path: str, *values: str) -> Form:
    return lambda fields: argument(fields, *path.split(".")) in values


def _is_versioned(fields: Fields) -> bool:
    """A bucket that the workspace did not make may be."""
    name = argument(fields, "bucket")
    try:
        versioning = find(fields, "aws_s3_bucket", name).get("versioning")
    except KeyError:
        return True
    apart = (found.get("bucket") == name for found in fields["objects"]("aws_s3_bucket_versioning"))
    return any(apart) or bool(versioning and versioning[0]["enabled"])


def _is_checksum_asked(fields: Fields) -> bool:
    return bool(fields["attribute"] == f"checksum_{argument(fields, 'checksum_algorithm')}".lower())


def _is_websocket(fields: Fields) -> bool:
    apis = fields["objects"]("aws_apigatewayv2_api")
    return not any(api["id"] == argument(fields, "api_id") and api["protocol_type"] == "HTTP" for api in apis)


ONLY_IF: Mapping[str, Form] = by_type(
    {
        "acm_certificate": {"renewal_summary": False, "validation_emails": _is("validation_method", "EMAIL")},
        "ami_from_instance ami_copy": {
            "image_owner_alias imds_support kernel_id last_launched_time platform ramdisk_id": False,
            "ebs_block_device.outpost_arn tpm_support uefi_data": False,
        },
        "api_gateway_stage": {"web_acl_arn": False},
        "apigatewayv2_integration": {"integration_response_selection_expression": _is_websocket},
        "cloudfront_distribution": {
            "trusted_key_groups.items": has("default_cache_behavior.trusted_key_groups"),
            "trusted_signers.items": has("default_cache_behavior.trusted_signers"),
        },
        "cloudtrail": {"sns_topic_arn": has("sns_topic_name")},
        "cloudwatch_log_resource_policy": {"revision_id": has("resource_arn")},
        "codebuild_project": {
            "badge_url": has("badge_enabled"),
            "public_project_alias": _is("project_visibility", "PUBLIC_READ"),
        },
        "codedeploy_app": {"github_account_name": False},
        "cognito_user_pool": {"custom_domain domain": False},
        "cognito_user_pool_client": {"client_secret": has("generate_secret")},
        "db_cluster_snapshot": {"source_db_cluster_snapshot_arn": False},
        "db_instance": {"listener_endpoint": has("multi_az"), "replicas": False},
        "db_instance rds_cluster docdb_cluster": {"master_user_secret": has("manage_master_user_password")},
        "default_vpc vpc": {"ipv6_association_id": _IPV6},
        "default_subnet subnet": {"ipv6_cidr_block_association_id": _IPV6},
        "dynamodb_table": {"stream_arn stream_label": has("stream_enabled")},
        "ebs_snapshot": {"data_encryption_key_id owner_alias": False},
        "efs_file_system": {"availability_zone_id": has("availability_zone_name")},
        "eip": {
            "association_id private_dns private_ip": has("instance network_interface"),
            "carrier_ip ptr_record": False,
            "customer_owned_ip": has("customer_owned_ipv4_pool"),
        },
        "eks_cluster": {
            "cluster_id": has("outpost_config"),
            "kubernetes_network_config.service_ipv6_cidr": _is("kubernetes_network_config.ip_family", "ipv6"),
        },
        "eks_node_group": {"resources.remote_access_security_group_id": has("remote_access")},
        "elasticache_cluster": {"cache_nodes.outpost_arn": has("preferred_outpost_arn")},
        "iam_access_key iam_user_login_profile": {"encrypted_* key_fingerprint": has("pgp_key")},
        "instance": {
            "instance_lifecycle spot_instance_request_id": has("instance_market_options"),
            "password_data": has("get_password_data"),
            "public_ip": has_public_address,
        },
        "instance network_interface": {"outpost_arn": False},
        "lambda_event_source_mapping": {"last_processing_result": False},
        "lambda_function": {"signing_job_arn signing_profile_version_arn": has("code_signing_config_arn")},
        "lambda_layer_version": {"signing_job_arn signing_profile_version_arn": False},
        "lb alb": {"subnet_mapping.outpost_id": False},
        "lb_target_group alb_target_group": {"load_balancer_arns": False},
        "nat_gateway": {"auto_* regional_* route_table_id": _is("availability_mode", "regional")},
        "organizations_organization": {"non_master_accounts": False, "roots.policy_types": has("enabled_policy_types")},
        "organizations_organizational_unit": {"accounts": False},
        "rds_cluster": {"ca_certificate_valid_till": has("db_cluster_instance_class")},
        "rds_global_cluster": {"global_cluster_members": has("source_db_cluster_identifier")},
        "route": {"instance_id instance_owner_id": has("network_interface_id")},
        "s3_bucket": {"website_domain website_endpoint": has("website")},
        "s3_object": {
            "checksum_crc32 checksum_crc32c checksum_crc64nvme checksum_sha1 checksum_sha256": _is_checksum_asked,
            "version_id": _is_versioned,
        },
        "sns_topic": {"beginning_archive_time": has("archive_policy")},
        "vpc_endpoint": {"dns_entry network_interface_ids": lambda f: argument(f, "vpc_endpoint_type") != "Gateway"},
        "wafv2_web_acl": {"application_integration_url": has("rule")},
    }
)
