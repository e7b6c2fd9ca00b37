"""The aws types whose create overwrites or adopts what exists."""

from __future__ import annotations

from pytest_tfharness.resource_types.table import Overwrite

VPC = ("aws_vpc.id",)
BUCKET = ("aws_s3_bucket.bucket", "aws_s3_directory_bucket.bucket")

OVERWRITES = {
    "aws_default_network_acl": Overwrite(parents={"default_network_acl_id": ("aws_vpc.default_network_acl_id",)}),
    "aws_default_route_table": Overwrite(parents={"default_route_table_id": ("aws_vpc.default_route_table_id",)}),
    "aws_default_security_group": Overwrite(parents={"vpc_id": VPC}),
    "aws_default_subnet": Overwrite(),
    "aws_default_vpc": Overwrite(),
    "aws_default_vpc_dhcp_options": Overwrite(),
    "aws_sns_topic": Overwrite(("arn:{partition}:sns:{region}:{account_id}:{name}",)),
    "aws_cloudwatch_event_rule": Overwrite(
        ("{event_bus_name}/{name}", "{name}"), parents={"event_bus_name": ("aws_cloudwatch_event_bus.name",)}
    ),
    "aws_cloudwatch_metric_alarm": Overwrite(("{alarm_name}",)),
    "aws_iam_role_policy": Overwrite(("{role}:{name}",), parents={"role": ("aws_iam_role.name",)}),
    "aws_s3_object": Overwrite(("{bucket}/{key}",), parents={"bucket": BUCKET}),
}
