"""What AWS reports of a new object in the attributes that no configuration sets, such as its status."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by, by_type, unless, when
from pytest_tfharness.features.mocks.clouds.table import Form


def _document(fields: Fields) -> dict[str, Any]:
    """Raises KeyError for a document in YAML or plain text."""
    try:
        return dict(json.loads(fields["content"]))
    except (ValueError, TypeError):
        raise KeyError("content") from None


def _parameters(fields: Fields) -> list[dict[str, str]]:
    return [{"name": name} for name in _document(fields).get("parameters") or ()]


def _code_digest(fields: Fields) -> str:
    """It is in base64, and is the same for the same code."""
    source = [argument(fields, name) for name in ("filename", "s3_bucket", "s3_key", "s3_object_version")]
    return argument(fields, "source_code_hash") or base64.b64encode(bytes.fromhex(fields["hex_of"](source))).decode()


COMPUTED: Mapping[str, Form] = by_type(
    {
        "acm_certificate": {
            "renewal_eligibility": "INELIGIBLE",
            "status": when("validation_method", "PENDING_VALIDATION", "ISSUED"),
            "type": (
                unless("private_key certificate_authority_arn", "AMAZON_ISSUED"),
                when("private_key", "IMPORTED", "PRIVATE"),
            ),
        },
        "ami ami_copy ami_from_instance": {
            "architecture": "x86_64",
            "hypervisor": "xen",
            "image_type": "machine",
            "sriov_net_support": "simple",
            "virtualization_type": "hvm",
        },
        "ami_copy ami_from_instance": {"manage_ebs_snapshots": True},
        "autoscaling_group": {"predicted_capacity warm_pool_size": 0},
        "backup_vault": {"recovery_points": 0},
        "cloudfront_distribution": {"in_progress_validation_batches": 0, "status": "Deployed"},
        "cloudwatch_log_resource_policy": {"policy_scope": when("resource_arn", "RESOURCE", "ACCOUNT")},
        "cognito_user_pool": {"estimated_number_of_users": 0},
        "db_cluster_snapshot db_snapshot": {"snapshot_type": "manual"},
        "db_subnet_group": {"supported_network_types": ["IPV4"]},
        "default_security_group": {"description": "default VPC security group"},
        "default_vpc": {"existing_default_vpc": True},
        "default_vpc vpc": {"instance_tenancy": "default"},
        "ecs_task_set": {"stability_status": "STEADY_STATE"},
        "ecs_task_set ecs_cluster eks_cluster eks_fargate_profile eks_node_group": {"status": "ACTIVE"},
        "efs_file_system": {"number_of_mount_targets size_in_bytes.*": 0},
        "eks_cluster": {"platform_version": "eks.1"},
        "elasticache_cluster": {"cache_nodes.id": "0001", "cache_nodes.port": lambda fields: fields["port"]},
        "iam_policy": {"attachment_count": 0},
        "instance": {"instance_state": "running"},
        "key_pair": {
            "fingerprint": lambda fields: bytes.fromhex(fields["hex_of"](fields["public_key"]))[:16].hex(":"),
            "key_type": by("public_key", {"ssh-ed25519*": "ed25519", "*": "rsa"}),
        },
        "lambda_event_source_mapping": {
            "state": when("enabled", "Enabled", "Disabled"),
            "state_transition_reason": "User initiated",
        },
        "lambda_layer_version": {"code_sha256": _code_digest},
        "organizations_organization": {
            "accounts.joined_method": "CREATED",
            "accounts.state accounts.status": "ACTIVE",
            "roots.name": "Root",
        },
        "rds_cluster_instance docdb_cluster_instance neptune_cluster_instance": {"writer": True},
        "route": {"origin": "CreateRoute", "state": "active"},
        "scheduler_schedule_group": {"state": "ACTIVE"},
        "service_discovery_http_namespace": {"http_name": "{name}"},
        "sns_topic_subscription": {"confirmation_was_authenticated": by("protocol", {"sqs lambda firehose": True})},
        "ssm_document": {
            "description": lambda fields: _document(fields).get("description", ""),
            "hash": lambda fields: hashlib.sha256(fields["content"].encode()).hexdigest(),
            "hash_type": "Sha256",
            "parameter": _parameters,
            "platform_types": ["Linux"],
            "schema_version": lambda fields: _document(fields)["schemaVersion"],
            "status": "Active",
        },
        "vpc_peering_connection vpc_peering_connection_accepter": {
            "accept_status": when("auto_accept", "active", "pending-acceptance")
        },
        "wafv2_*": {"lock_token": "{uuid}"},
        "wafv2_web_acl": {"capacity": when("rule", 1, 0)},
    }
)
