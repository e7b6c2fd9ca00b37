"""Names, ids and ARNs that forms.tsv has no row for, and the fields that its rows need."""

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.derived import arn_named, id_named
from pytest_tfharness.features.mocks.clouds.table import Form

_MOCK_ROLE = "arn:{partition}:iam::{account}:role/mock"
_INVOKE = "arn:{partition}:apigateway:{region}:lambda:path/2015-03-31/functions"
_BALANCERS = {"network": "net", "gateway": "gwy"}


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
    value = fields["known"]
    for step in steps:
        value = value[0] if isinstance(value, list) and value else value
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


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
    "aws_canonical_user_id.id": "{hex}",
    "aws_availability_zones.id": "{region}",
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
    "aws_organizations_organization.accounts.id": "{digits:.12}",
    "identity_store_id": "d-{hex:.10}",
    "account_id *_account_id owner_id *_owner_id owner resource_owner registry_id": "{account}",
    "*.hosted_zone_id *.zone_id *_zone_id": "Z{HEX:.13}",
    "unique_id aws_caller_identity.user_id": "AROA{HEX:.17}",
    "aws_iam_*.user_id": "AIDA{HEX:.17}",
    "*_id": id_named,
    "aws_lambda_function.qualified_arn": "{arn}:{version}",
    "qualified_invoke_arn": _INVOKE + "/{qualified_arn}/invocations",
    "*invoke_arn": _INVOKE + "/{arn}/invocations",
    "arn_suffix": lambda fields: fields["arn"].split(":")[-1].removeprefix("loadbalancer/"),
    "kms_key_identifier": "arn:{partition}:kms:{region}:{account}:key/{uuid}",
    "arn *_arn": (arn_named, "{unlisted_arn}/{hex:.17}"),
}
