"""What a mocked AWS object has besides its ARN and id, and what becomes of that. No engine or provider runs here."""

import hashlib

import pytest

from pytest_tfharness.features.mocks.clouds import cloud_of
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.features.mocks.mock_values import UNKNOWN
from pytest_tfharness.features.mocks.updates import updating
from pytest_tfharness.relay.shapes import Shape

TASKS = "arn:aws:ecs:eu-west-1:123456789012:task-definition"
OBJECTS = {
    "aws_vpc": [{"id": "vpc-1", "default_security_group_id": "sg-1"}],
    "aws_subnet": [
        {"id": "subnet-1", "vpc_id": "vpc-1", "availability_zone": "eu-west-1b", "map_public_ip_on_launch": False}
    ],
    "aws_rds_cluster": [
        {"id": "main", "region": "eu-west-1", "engine": "aurora-mysql"},
        {"id": "main", "region": "us-east-1", "engine": "aurora-postgresql"},
    ],
    "aws_api_gateway_resource": [{"id": "a", "path": "/items"}],
    "aws_ecs_task_definition": [
        {"family": "web", "revision": 2, "arn": f"{TASKS}/web:2"},
        {"family": "web", "revision": 7, "arn": f"{TASKS}/web:7".replace("eu-west-1", "us-east-1")},
    ],
    "aws_s3_bucket": [{"id": "plain"}, {"id": "versioned"}],
    "aws_s3_bucket_versioning": [{"bucket": "versioned"}],
}


def invention(kind, wanted, given=None, *, optional=False, seed=b"seed", updates=0):
    """All the attributes are texts to the schema, which matters only for those that are `wanted`."""
    known = dict.fromkeys(wanted.split(), UNKNOWN) | (given or {})
    shape = Shape("object", members=dict.fromkeys(known, Shape("string", computed=True, settable=optional)))
    settings = {"region": "eu-west-1"}
    return Invention(cloud_of("aws"), kind, shape, known, settings, seed, {}, lambda it: OBJECTS.get(it, []), updates)


def value(kind, attribute, given=None, **more):
    return invention(kind, attribute, given, **more).attribute(attribute)


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "expected", "is_guess"),
    [
        ("aws_efs_file_system", {}, "performance_mode", "generalPurpose", False),
        ("aws_lb_target_group", {"protocol": "HTTP"}, "protocol_version", "HTTP1", False),
        ("aws_lb_target_group", {"protocol": "TCP"}, "protocol_version", "", True),
        ("aws_acm_certificate", {}, "key_algorithm", "RSA_2048", False),
        ("aws_acm_certificate", {"private_key": "imported"}, "key_algorithm", "", True),
        (
            "aws_db_instance",
            {"engine": "mysql", "engine_version": "8.4.5"},
            "parameter_group_name",
            "default.mysql8.4",
            True,
        ),
        ("aws_instance", {"subnet_id": "subnet-1"}, "availability_zone", "eu-west-1b", True),
    ],
)
def test_a_default_is_a_guess_unless_it_is_the_same_everywhere(kind, given, attribute, expected, is_guess):
    made = invention(kind, attribute, given, optional=True)

    assert (made.attribute(attribute), bool(made.guessed)) == (expected, is_guess)


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "expected"),
    [
        ("aws_db_subnet_group", {"subnet_ids": ["subnet-1"]}, "vpc_id", "vpc-1"),
        ("aws_lb", {"subnet_mapping": [{"subnet_id": "subnet-1"}]}, "vpc_id", "vpc-1"),
        ("aws_default_security_group", {"vpc_id": "vpc-1"}, "id", "sg-1"),
        ("aws_db_cluster_snapshot", {"db_cluster_identifier": "main"}, "engine", "aurora-mysql"),
        ("aws_api_gateway_resource", {"parent_id": "a", "path_part": "{id}"}, "path", "/items/{id}"),
        ("aws_ecs_task_definition", {"family": "web"}, "revision", "3"),
        ("aws_ecs_task_definition", {"family": "worker"}, "revision", "1"),
        # What was made up for a lookup must not change once the stack has been applied.
        ("data.aws_ecs_task_definition", {"family": "web"}, "revision", "1"),
    ],
)
def test_an_attribute_agrees_with_the_object_that_it_tells_of(kind, given, attribute, expected):
    assert value(kind, attribute, given) == expected


def test_an_account_has_one_default_vpc():
    lookup = invention("data.aws_vpc", "id", {"default": True})
    default = lookup.attribute("id")

    assert value("aws_default_vpc", "id", seed=b"a") == value("aws_security_group", "vpc_id", optional=True) == default
    assert default not in (
        value("aws_vpc", "id"),
        value("data.aws_vpc", "id"),
        value("data.aws_security_group", "vpc_id"),
    )
    assert lookup.drawn == {("id",)}


@pytest.mark.parametrize(
    ("kind", "attribute", "off", "on"),
    [
        ("aws_dynamodb_table", "stream_label", {"stream_enabled": False}, {"stream_enabled": True}),
        ("aws_cognito_user_pool_client", "client_secret", {}, {"generate_secret": True}),
        ("aws_iam_access_key", "encrypted_secret", {}, {"pgp_key": "keybase:me"}),
        ("aws_instance", "public_ip", {"subnet_id": "subnet-1"}, {"subnet_id": "subnet-elsewhere"}),
        ("aws_s3_object", "version_id", {"bucket": "plain"}, {"bucket": "versioned"}),
    ],
)
def test_a_resource_lacks_the_attributes_of_a_feature_that_is_off(kind, attribute, off, on):
    assert value(kind, attribute, off) == ""
    assert value(kind, attribute, on)
    assert value(f"data.{kind}", attribute, off)


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "changes"),
    [
        ("aws_iam_role", {}, "create_date", True),
        ("aws_thing", {}, "token", True),
        ("aws_thing", {}, "storage_type", False),
        ("data.aws_thing", {}, "storage_type", True),
        ("aws_s3_bucket", {}, "hosted_zone_id", False),
        ("aws_nat_gateway", {"subnet_id": "subnet-elsewhere"}, "vpc_id", False),
    ],
)
def test_what_differs_between_two_objects_that_are_configured_alike(kind, given, attribute, changes):
    assert (value(kind, attribute, given, seed=b"a") != value(kind, attribute, given, seed=b"b")) == changes


@pytest.mark.parametrize(
    ("kind", "attribute", "before", "change", "chosen", "expected"),
    [
        ("aws_iam_group", "id", {"name": "old"}, {"name": "new"}, [], "new"),
        ("aws_iam_group", "id", {"name": "old", "id": "ruled"}, {"name": "new"}, ["id"], "ruled"),
        ("aws_s3_object", "etag", {"content": "a"}, {"content": "b"}, [], hashlib.md5(b"b").hexdigest()),
        ("aws_s3_object", "etag", {"content": "a", "etag": "given"}, {"content": "b"}, ["etag"], "given"),
    ],
)
def test_an_update_changes_what_its_plan_did_not_announce(kind, attribute, before, change, chosen, expected):
    prior = invention(kind, attribute, before, optional=True).whole()
    planned = invention(kind, "", prior | change, optional=True, updates=1)

    assert updating(planned, prior, chosen).attribute(attribute) == expected
