"""The attributes that tell of another object, which is taken from the workspace if it is there."""

from collections.abc import Callable, Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by_type, has
from pytest_tfharness.features.mocks.clouds.table import Form

_SUBNET_ARGUMENTS = "subnet_id subnet_ids subnets subnet_mapping.subnet_id vpc_config.subnet_ids vpc_subnet_ids"


def find(fields: Fields, kind: str, wanted: Any, key: str = "id") -> Mapping[str, Any]:
    """The newest object of that type whose `key` is as wanted. Raises KeyError if there is none."""
    objects: list[Mapping[str, Any]] = list(fields["objects"](kind))
    for found in objects[::-1]:
        if wanted and found.get(key) == wanted and found.get("region") in (None, fields["region"]):
            return found
    raise KeyError(kind)


def of(kind: str, path: str, attribute: str, key: str = "id") -> Callable[[Fields], Any]:
    """That attribute of the object which the argument at `path` names."""
    return lambda fields: find(fields, kind, argument(fields, *path.split(".")), key)[attribute]


def _subnet_ids(fields: Fields) -> list[str]:
    for path in _SUBNET_ARGUMENTS.split():
        if ids := argument(fields, *path.split(".")):
            return [ids] if isinstance(ids, str) else sorted(ids)
    raise KeyError("subnet_id")


def _of_subnet(attribute: str) -> Callable[[Fields], Any]:
    return lambda fields: find(fields, "aws_subnet", _subnet_ids(fields)[0])[attribute]


def _vpc_of_other_subnet(fields: Fields) -> str:
    return f"vpc-{fields['hex_of'](_subnet_ids(fields)[0]):.17}"


def _default_vpc(fields: Fields) -> str:
    if has("default")(fields) or (fields["is_resource"] and fields["type"] != "aws_vpc"):
        return f"vpc-{fields['account_hex']:.17}"
    raise KeyError("default")


def _zones_of_group(fields: Fields) -> list[str]:
    subnets = argument(fields, "vpc_zone_identifier") or ()
    return sorted({find(fields, "aws_subnet", id)["availability_zone"] for id in subnets})


def _next_number(name: str, counter: str) -> Callable[[Fields], int]:
    """AWS never gives out the number of a deleted revision again."""

    def number(fields: Fields) -> int:
        wanted = (fields[name], fields["region"], fields["account"])
        earlier = [
            int(found[counter])
            for found in fields["objects"](fields["type"])
            if (found.get(name), *str(found.get("arn")).split(":")[3:5]) == wanted and found.get(counter)
        ]
        return max(earlier, default=0) + 1

    return number


def _resource_path(fields: Fields) -> str:
    try:
        parent = find(fields, "aws_api_gateway_resource", fields["parent_id"])["path"]
    except KeyError:
        parent = ""
    return f"{parent}/{fields['path_part']}"


def has_public_address(fields: Fields) -> bool:
    if (asked := argument(fields, "associate_public_ip_address")) is not None:
        return bool(asked)
    try:
        return bool(_of_subnet("map_public_ip_on_launch")(fields))
    except KeyError:
        # The subnets of a default VPC give one.
        return True


def _integration_timeout(fields: Fields) -> int:
    return 29000 if of("aws_apigatewayv2_api", "api_id", "protocol_type")(fields) == "WEBSOCKET" else 30000


FACTS: Mapping[str, Form] = {
    # For what an account has one of in each region, such as its default VPC.
    "account_hex": lambda fields: fields["hex_of"](fields["account"], fields["region"]),
}
ALWAYS: Mapping[str, Form] = by_type(
    {
        "api_gateway_resource": {"path": _resource_path},
        "api_gateway_usage_plan_key": {
            "name": of("aws_api_gateway_api_key", "key_id", "name"),
            "value": of("aws_api_gateway_api_key", "key_id", "value"),
        },
        "apigatewayv2_integration": {"timeout_milliseconds": _integration_timeout},
        "autoscaling_group eks_node_group instance": {
            "launch_template.id": of("aws_launch_template", "launch_template.name", "id", key="name"),
            "launch_template.name": of("aws_launch_template", "launch_template.id", "name"),
        },
        "batch_job_definition": {"revision": _next_number("name", "revision")},
        "db_cluster_snapshot": {
            name: of("aws_rds_cluster", "db_cluster_identifier", name)
            for name in ("allocated_storage", "engine", "engine_version", "kms_key_id", "port", "storage_encrypted")
        },
        "default_network_acl": {"vpc_id": of("aws_vpc", "default_network_acl_id", "id", key="default_network_acl_id")},
        "default_route_table": {"vpc_id": of("aws_vpc", "default_route_table_id", "id", key="default_route_table_id")},
        "default_security_group": {"id": of("aws_vpc", "vpc_id", "default_security_group_id")},
        "default_vpc vpc": {"id": _default_vpc},
        "ebs_snapshot": {
            "encrypted": of("aws_ebs_volume", "volume_id", "encrypted"),
            "kms_key_id": of("aws_ebs_volume", "volume_id", "kms_key_id"),
            "volume_size": of("aws_ebs_volume", "volume_id", "size"),
        },
        "ecs_task_definition": {"revision": _next_number("family", "revision")},
        "lambda_layer_version": {"version": _next_number("layer_name", "version")},
        "rds_cluster_instance": {
            name: of("aws_rds_cluster", "cluster_identifier", name)
            for name in ("kms_key_id", "network_type", "storage_encrypted", "port")
        },
    }
)
GUESSES: Mapping[str, Form] = {
    **by_type(
        {
            "autoscaling_group": {"availability_zones": _zones_of_group},
            "efs_mount_target": {"availability_zone_name": (_of_subnet("availability_zone"), "{region}a")},
            "eks_node_group": {"version": of("aws_eks_cluster", "cluster_name", "version")},
            "instance": {"associate_public_ip_address": has_public_address},
            "lb alb": {"subnet_mapping": lambda fields: [{"subnet_id": id} for id in _subnet_ids(fields)]},
            "rds_cluster_instance": {
                name: of("aws_rds_cluster", "cluster_identifier", name)
                for name in ("db_subnet_group_name", "engine_version", "preferred_backup_window")
            },
            "security_group default_security_group default_subnet": {"vpc_id": _default_vpc},
        }
    ),
    "*.vpc_id *.vpc_config.vpc_id": (_of_subnet("vpc_id"), _vpc_of_other_subnet),
    "aws_*.availability_zone": _of_subnet("availability_zone"),
}
