"""Amazon Web Services."""

from pytest_tfharness.features.mocks.clouds.aws import accounts, defaults, derived, hosts, identifiers, lookups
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
    facts={**accounts.FACTS, **identifiers.FACTS, **hosts.FACTS},
    always={**identifiers.ALWAYS, **defaults.ALWAYS},
    derived=derived.rows,
    guesses=defaults.GUESSES,
    computed={**lookups.COMPUTED, **hosts.COMPUTED, **identifiers.COMPUTED},
)
