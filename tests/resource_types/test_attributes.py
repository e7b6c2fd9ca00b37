import pytest

from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import filled, in_force, is_unknown_at, is_unset, text_at, without


@pytest.mark.parametrize(
    ("path", "text"),
    [("name", "a"), ("off", ""), ("missing", ""), ("key.1.path", "x"), ("key.2.path", ""), ("key.*.path", "x, y")],
)
def test_a_path_leads_to_text(path, text):
    assert text_at({"name": "a", "off": False, "key": [{"path": "y"}, {"path": "x"}]}, path) == text


def test_a_field_that_only_has_to_be_set_is_left_out_of_the_id():
    assert filled("{tag.0.key}/{on:.0}", {"tag.0.key": "a", "on": "True"}) == "a/"


@pytest.mark.parametrize(
    ("marks", "unknown"),
    [({"key": True}, True), ({"key": [{"path": True}]}, True), ({"key": [{"value": True}]}, False), (None, False)],
)
def test_a_part_of_an_unknown_value_is_unknown(marks, unknown):
    assert is_unknown_at(marks, "key.*.path", lambda mark: mark is True) == unknown


@pytest.mark.parametrize(
    ("kind", "found", "unset"),
    [
        ("aws_s3_bucket_versioning", {"versioning_configuration": []}, True),
        ("aws_s3_bucket_versioning", {"versioning_configuration": [{"status": "Disabled"}]}, True),
        ("aws_s3_bucket_versioning", {"versioning_configuration": [{"status": "Enabled"}]}, False),
        ("aws_s3_bucket_notification", {"eventbridge": False, "queue": [], "topic": None}, True),
        ("aws_s3_bucket_notification", {"eventbridge": False, "queue": [{"id": "a"}]}, False),
        ("aws_sns_topic", {}, False),
    ],
)
def test_an_object_that_nobody_has_set_counts_as_absent(kind, found, unset):
    assert is_unset(facts_of("aws").overwrites[kind], found) == unset


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("aws_s3_bucket", {"force_destroy": None}, {"force_destroy": True}),
        ("aws_kms_key", {"deletion_window_in_days": 30}, {"deletion_window_in_days": 7}),
        ("aws_cloudwatch_log_group", {"skip_destroy": True}, {"skip_destroy": False}),
        ("aws_cloudwatch_log_group", {"deletion_protection_enabled": None}, {"deletion_protection_enabled": None}),
        ("aws_cognito_user_pool", {"deletion_protection": "ACTIVE"}, {"deletion_protection": "INACTIVE"}),
        ("google_pubsub_topic", {"deletion_policy": "ABANDON"}, {"deletion_policy": "DELETE"}),
        ("google_pubsub_topic", {"name": "old version"}, {"name": "old version"}),
        (
            "google_sql_database_instance",
            {"deletion_protection": True, "settings": [{"deletion_protection_enabled": True, "tier": "a"}]},
            {"deletion_protection": False, "settings": [{"deletion_protection_enabled": False, "tier": "a"}]},
        ),
    ],
)
def test_only_the_protections_in_force_are_lifted(kind, before, after):
    protections = facts_of(kind.partition("_")[0]).protections[kind]

    assert without(in_force(protections, before), before) == after
