"""Names, ids and ARNs that forms.tsv has no row for, and the fields that its rows need."""

import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.buckets import owner_id
from pytest_tfharness.features.mocks.clouds.aws.derived import arn_named, id_named
from pytest_tfharness.features.mocks.clouds.aws.rows import argument
from pytest_tfharness.features.mocks.clouds.table import Form

_MOCK_ROLE = "arn:{partition}:iam::{account}:role/mock"
_INVOKE = "arn:{partition}:apigateway:{region}:lambda:path/2015-03-31/functions"
_BALANCERS = {"network": "net", "gateway": "gwy"}
_LINKED_ROLES = {
    "autoscaling": "AutoScaling",
    "ecs": "ECS",
    "eks": "AmazonEKS",
    "elasticloadbalancing": "ElasticLoadBalancing",
    "rds": "RDS",
    "spot": "EC2Spot",
}


def _label(fields: Mapping[str, Any]) -> str:
    """The attribute that names the object, such as the `function_name` of an aws_lambda_function."""
    last = fields["type"].rpartition("_")[2]
    for name in ("name", f"{last}_name", "identifier", f"{last}_identifier", f"{last}_id"):
        if isinstance(label := fields["known"].get(name), str) and label:
            return label
    return str(fields["name"])


def _unlisted_arn(fields: Mapping[str, Any]) -> str:
    """For a type that is newer than forms.tsv, this is the commonest format, up to the object's name."""
    _, service, *kind = fields["type"].split("_")
    return f"arn:{fields['partition']}:{service}:{fields['region']}:{fields['account']}:{'-'.join(kind) or service}"


def _given(fields: Mapping[str, Any], *steps: str) -> str:
    """The text of an argument, perhaps in the first of some blocks, or else the empty text."""
    return value if isinstance(value := argument(fields, *steps), str) else ""


def _bus_path(fields: Mapping[str, Any]) -> str:
    bus = _given(fields, "event_bus_name").split(":event-bus/")[-1]
    return "" if bus in ("", "default") else f"{bus}/"


def _machine_name(fields: Mapping[str, Any]) -> str:
    version = _given(fields, "routing_configuration", "state_machine_version_arn") or _given(fields, "statemachine_arn")
    return version.partition(":stateMachine:")[2].partition(":")[0] or "mock"


def _secret_as_arn(fields: Mapping[str, Any]) -> str:
    if fields["secret_id"].startswith("arn:"):
        return str(fields["secret_id"])
    return "arn:{partition}:secretsmanager:{region}:{account}:secret:{secret_id}-{hex:.6}".format_map(fields)


def _linked_role_name(fields: Mapping[str, Any]) -> str:
    service, suffix = fields["aws_service_name"].removesuffix(".amazonaws.com"), _given(fields, "custom_suffix")
    name = _LINKED_ROLES.get(service) or service.title().replace(".", "").replace("-", "")
    return f"AWSServiceRoleFor{name}_{suffix}" if suffix else f"AWSServiceRoleFor{name}"


def _item_id(fields: Mapping[str, Any]) -> str:
    try:
        item = json.loads(fields["item"])
        keys = [name for name in (fields["hash_key"], _given(fields, "range_key")) if name]
        return "|".join([fields["table_name"], keys[0], *(text for key in keys for text in item[key].values())])
    except (ValueError, TypeError, AttributeError):
        raise KeyError("item") from None


def _target_id(fields: Mapping[str, Any]) -> str:
    parts = (argument(fields, name) for name in ("target_group_arn", "target_id", "port", "availability_zone"))
    return ",".join(str(part) for part in parts if part)


def _alarm_arns(fields: Mapping[str, Any]) -> list[str]:
    start = "arn:{partition}:cloudwatch:{region}:{account}:alarm:TargetTracking-{resource_id}".format_map(fields)
    return [f"{start}-Alarm{side}-{fields['uuid']}" for side in ("High", "Low")]


def _function_arn(fields: Mapping[str, Any]) -> str:
    if fields["function_name"].startswith("arn:"):
        return str(fields["function_name"])
    return "arn:{partition}:lambda:{region}:{account}:function:{function_name}".format_map(fields)


def _service_zone(fields: Mapping[str, Any]) -> str:
    """A service has one hosted zone in each region."""
    return f"Z{fields['hex_of'](fields['type'], _given(fields, 'load_balancer_type'), fields['region']).upper():.13}"


FACTS: Mapping[str, Form] = {
    "label": _label,
    "unlisted_arn": _unlisted_arn,
    "acl_suffix": (",{acl}", ""),
    "balancer_kind": lambda fields: _BALANCERS.get(_given(fields, "load_balancer_type"), "app"),
    "bus_path": _bus_path,
    "config_name": lambda fields: _given(fields, "oidc", "identity_provider_config_name"),
    "direction_word": lambda fields: "out" if _given(fields, "direction") == "OUTBOUND" else "in",
    "machine_name": _machine_name,
    "principal_kind": lambda fields: "user" if ":user/" in _given(fields, "principal_arn") else "role",
    "secret_as_arn": _secret_as_arn,
    "set_suffix": ("_{set_identifier}", ""),
    "waf_scope": lambda fields: "global" if _given(fields, "scope") == "CLOUDFRONT" else "regional",
}
ALWAYS: Mapping[str, Form] = {
    "aws_caller_identity.id": "{account}",
    "aws_canonical_user_id.id": owner_id,
    "aws_availability_zones.id": "{region}",
    "aws_autoscaling_group_tag.id": lambda fields: f"{fields['autoscaling_group_name']},{_given(fields, 'tag', 'key')}",
    "aws_dynamodb_table_item.id": _item_id,
    "aws_lb_target_group_attachment.id aws_alb_target_group_attachment.id": _target_id,
    "aws_iam_service_linked_role.name": _linked_role_name,
    "aws_default_security_group.name": "default",
    "aws_efs_file_system.name": lambda fields: _given(fields, "tags", "Name"),
    "*.id": ("{label}", "{hex:.17}"),
    # These names can have only 32 characters.
    "aws_lb.name aws_alb.name aws_elb.name *_target_group.name": ("{prefix}{digits:.26}", "tf-{digits:.26}"),
    "*.name *.bucket *.identifier *.cluster_identifier aws_key_pair.key_name": (
        "{prefix}{digits:.26}",
        "terraform-{digits:.26}",
    ),
    "*.name_prefix *.bucket_prefix": "",
    "aws_caller_identity.arn aws_iam_session_context.issuer_arn": _MOCK_ROLE,
    "*.arn": ("{unlisted_arn}/{label}", "{unlisted_arn}/{id}"),
}
COMPUTED: Mapping[str, Form] = {
    # An account has one instance of IAM Identity Center at most.
    "aws_ssoadmin_instances.arns": ["arn:{partition}:sso:::instance/ssoins-{hex:.16}"],
    "aws_ssoadmin_instances.identity_store_ids": ["d-{hex:.10}"],
    "aws_organizations_organization.roots.id": "r-mock",
    "aws_organizations_organization.roots.arn": "arn:{partition}:organizations::{account}:root/{id}/r-mock",
    "aws_organizations_organization.accounts.id": "{account}",
    "aws_organizations_organization.accounts.arn": "{master_account_arn}",
    "aws_appautoscaling_policy.alarm_arns": _alarm_arns,
    "aws_ec2_transit_gateway.*_default_route_table_id": lambda fields: f"tgw-rtb-{fields['hex_of'](fields['id']):.17}",
    "aws_eip.association_id aws_nat_gateway.association_id": "eipassoc-{hex:.17}",
    "aws_iam_saml_provider.saml_provider_uuid": "SAML{HEX:.18}",
    "aws_lambda_event_source_mapping.function_arn": _function_arn,
    "aws_service_discovery_*_namespace.hosted_zone": "Z{HEX:.20}",
    "aws_vpc.dhcp_options_id aws_default_vpc.dhcp_options_id": "dopt-{account_hex:.17}",
    "aws_*lb.zone_id aws_s3_bucket.hosted_zone_id aws_db_instance.hosted_zone_id aws_rds_cluster.hosted_zone_id": (
        _service_zone
    ),
    "identity_store_id": "d-{hex:.10}",
    "account_id *_account_id owner_id *_owner_id owner resource_owner registry_id": "{account}",
    "*.hosted_zone_id *.zone_id *_zone_id": "Z{HEX:.13}",
    "unique_id aws_caller_identity.user_id": "AROA{HEX:.17}",
    "aws_iam_*.user_id": "AIDA{HEX:.17}",
    "*_id": id_named,
    "aws_lambda_function.qualified_arn": "{arn}:{version}",
    "qualified_invoke_arn": _INVOKE + "/{qualified_arn}/invocations",
    "response_streaming_invoke_arn": (
        "arn:{partition}:apigateway:{region}:lambda:path/2021-11-15/functions/{arn}/response-streaming-invocations"
    ),
    "*invoke_arn": _INVOKE + "/{arn}/invocations",
    "arn_suffix": lambda fields: fields["arn"].split(":")[-1].removeprefix("loadbalancer/"),
    "kms_key_identifier": "arn:{partition}:kms:{region}:{account}:key/{uuid}",
    "arn *_arn": (arn_named, "{unlisted_arn}/{hex:.17}"),
}
