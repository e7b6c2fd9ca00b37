"""What AWS chooses where a configuration says nothing."""

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.derived import id_named
from pytest_tfharness.features.mocks.clouds.table import Form


def zone_id(fields: Mapping[str, Any]) -> str:
    return f"{fields['short_region']}-az{fields['index'] + 1}"


def _ipv6_block(fields: Mapping[str, Any]) -> str:
    asked = fields["known"].get("assign_generated_ipv6_cidr_block") or fields["known"].get("ipv6_ipam_pool_id")
    return f"2001:db8:{fields['hex'][:4]}:ff00::/56" if asked else ""


def _database_port(fields: Mapping[str, Any]) -> int:
    ports = {"mysql": 3306, "mariadb": 3306, "postgres": 5432, "oracle": 1521, "sqlserver": 1433, "db2": 50000}
    return ports[next((name for name in ports if name in fields["engine"]), "")]


ALWAYS: Mapping[str, Form] = {
    "*.region": "{region}",
    "aws_db_*.port aws_rds_*.port": _database_port,
    "aws_lambda_function.version": lambda fields: "1" if fields["known"].get("publish") else "$LATEST",
}
GUESSES: Mapping[str, Form] = {
    "*.availability_zone": "{region}a",
    "*.availability_zone_id": zone_id,
    "*.vpc_id *.subnet_id *.network_interface_id": id_named,
    "*.private_ip": "10.0.{octet2}.{octet}",
    "aws_eip.public_ip": "203.0.113.{octet}",
    "aws_vpc.cidr_block aws_default_vpc.cidr_block": "10.0.0.0/16",
    "*.ipv6_cidr_block": _ipv6_block,
    "aws_db_*.port aws_rds_*.port": 5432,
    "aws_eks_addon_version.version aws_eks_addon.addon_version": "v1.0.0-eksbuild.1",
    "aws_eks_*.version": "1.33",
    "service_ipv4_cidr": "172.20.0.0/16",
}
