"""What keeps a delete from removing an aws object."""

from __future__ import annotations

from pytest_tfharness.resource_types.table import Protection

PROTECTIONS = {
    "aws_cloudwatch_log_group": (
        Protection("skip_destroy", False),
        Protection("deletion_protection_enabled", False, in_cloud=True),
    ),
    "aws_dynamodb_table": (Protection("deletion_protection_enabled", False, in_cloud=True),),
    "aws_ecr_repository": (Protection("force_delete", True),),
    "aws_lb": (Protection("enable_deletion_protection", False, in_cloud=True),),
    "aws_s3_bucket": (Protection("force_destroy", True),),
    "aws_secretsmanager_secret": (Protection("recovery_window_in_days", 0),),
}
