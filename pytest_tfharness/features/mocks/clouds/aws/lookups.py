"""What AWS tells a data source, other than ids, ARNs and hosts."""

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.guesses import zone_id, zones
from pytest_tfharness.features.mocks.clouds.table import Form


def _parameter(fields: Mapping[str, Any]) -> str:
    """Amazon publishes the ids of its images as parameters."""
    name = fields["name"]
    if name.startswith("/aws/service/") and name.endswith("/recommended"):
        return f'{{"image_id": "ami-{fields["hex"][:17]}"}}'
    if name.startswith("/aws/service/") and not name.endswith("version"):
        return f"ami-{fields['hex'][:17]}"
    raise KeyError(name)


COMPUTED: Mapping[str, Form] = {
    "aws_availability_zones.names": zones,
    "aws_availability_zones.zone_ids": lambda fields: [
        f"{fields['short_region']}-az{'abcd'.index(zone[-1]) + 1}" for zone in zones(fields)
    ],
    "aws_regions.names": ["us-east-1", "us-west-2", "eu-west-1"],
    "aws_vpc_endpoint_service.service_name": ("com.amazonaws.{region}.{service}", "com.amazonaws.vpce.{region}.{id}"),
    "region *_region": "{region}",
    "availability_zone": lambda fields: (zones(fields) * 2)[fields["index"] % 3],
    "availability_zone_id": zone_id,
    "aws_ssm_parameter.value aws_ssm_parameter.insecure_value": _parameter,
    "aws_secretsmanager_*.secret_string": "{{}}",
    "aws_eks_cluster.certificate_authority.data": "{base64}",
    "resource_record_type": "CNAME",
    "aws_ami.architecture": "x86_64",
    "*device_name": "/dev/xvda",
}
