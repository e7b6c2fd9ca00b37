"""Amazon Web Services."""

from pytest_tfharness.features.mocks.clouds.aws import (
    accounts,
    buckets,
    databases,
    defaults,
    derived,
    features,
    guesses,
    hosts,
    identifiers,
    lookups,
    related,
    reports,
)
from pytest_tfharness.features.mocks.clouds.table import Cloud

AWS = Cloud(
    keeps={
        "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
        "default_tags": (),
        "ignore_tags": (),
        "skip_region_validation": (),
    },
    unset={"region": "us-east-1"},
    login=accounts.LOGIN,
    dummies={
        "access_key": "mock",
        "secret_key": "mock",
        "max_retries": 1,
        "skip_credentials_validation": True,
        "skip_metadata_api_check": "true",
        "skip_requesting_account_id": True,
    },
    environment={"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"},
    pure="aws_arn aws_partition aws_region aws_default_tags aws_service aws_service_principal aws_*_service_account"
    " aws_*_hosted_zone_id aws_cloudfront_log_delivery_canonical_user_id aws_sagemaker_prebuilt_ecr_image"
    " aws_elastic_beanstalk_hosted_zone",
    surveyed=True,
    filters={
        "cidr": "cidr_block",
        "group-name": "name",
        "group-id": "id",
        "instance-state-name": "instance_state",
        "image-id": "ami",
    },
    totals={"tags": ("tags_all",)},
    facts={**accounts.FACTS, **identifiers.FACTS, **hosts.FACTS, **related.FACTS},
    always={**defaults.ALWAYS, **databases.ALWAYS, **related.ALWAYS, **identifiers.ALWAYS},
    derived=derived.rows,
    guesses={**related.GUESSES, **databases.GUESSES, **buckets.GUESSES, **guesses.GUESSES},
    computed={**reports.COMPUTED, **lookups.COMPUTED, **hosts.COMPUTED, **identifiers.COMPUTED},
    only_if=features.ONLY_IF,
    volatile="lock_token aws_appautoscaling_policy.alarm_arns aws_scheduler_*.last_modification_date",
    unannounced="aws_iam_group.id aws_iam_group.arn aws_iam_user.id aws_iam_user.arn aws_s3_bucket_acl.id"
    " aws_vpc_dhcp_options_association.id aws_kms_alias.target_key_arn aws_dynamodb_table.stream_*"
    " aws_db_instance.arn aws_db_instance.address aws_db_instance.endpoint aws_api_gateway_resource.path"
    " aws_wafv2_*.lock_token aws_cloudfront_distribution.last_modified_time aws_appautoscaling_policy.alarm_arns"
    " aws_lambda_event_source_mapping.last_modified aws_ssm_document.description aws_ssm_document.hash"
    " aws_s3_object.etag aws_s3_bucket_acl.access_control_policy",
)
