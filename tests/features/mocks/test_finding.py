"""Data sources and imports find what mocks have made."""

import pytest

from pytest_tfharness.features.mocks.descriptions import Description

OBJECTS = [
    {"id": name, "name": name, "state": "up", "tags": {"Name": name}, "metadata": [{"name": name}], "is_on": True}
    for name in ("first", "second")
]


def filters(**given):
    return {"filter": [{"name": name.replace("_", "-"), "values": values} for name, values in given.items()]}


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        ({"id": "second", "state": None}, ["second"]),
        ({"tags": {"Name": "second"}}, ["second"]),
        ({"metadata": [{"name": "second", "uid": None}], "timeouts": {"read": "1m"}}, ["second"]),
        ({"tags": {"Name": "second", "Team": "shop"}}, []),
        ({"id": "second", "state": "down"}, []),
        ({"state": "up"}, []),
        (filters(**{"tag:Name": ["second"]}), ["second"]),
        (filters(**{"tag:Name": ["fir?t", "*cond"]}), ["first", "second"]),
        (filters(**{"tag:Name": ["f.*"]}), []),
        (filters(**{"tag:Team": ["*"]}), []),
        (filters(tag_key=["Name"]), ["first", "second"]),
        (filters(group_id=["first"], isOn=["true"]), ["first"]),
        (filters(group_name=["first"], state=["down"]), []),
        (filters(state=["up"]), []),
        (filters(vpc_id=["first"]), []),
    ],
)
def test_an_object_must_be_identified_and_agree_in_the_rest(wanted, ids):
    assert [found["id"] for found in OBJECTS if Description(wanted).fits("acme_group", found)] == ids


def test_a_list_takes_what_agrees_although_nothing_identifies_it():
    assert Description(filters(state=["up"]), is_for_all=True).fits("acme_group", OBJECTS[0])
    assert not Description({}, is_for_all=True).fits("acme_group", OBJECTS[0])


def test_a_filter_that_no_attribute_answers_is_noted():
    description = Description(filters(group_id=["first"], colour=["red"]))
    assert (description.fits("acme_group", OBJECTS[0]), description.passed_over) == (True, {"colour"})


def test_each_region_has_its_own_object_of_one_name(one_tf):
    hcl = """
    provider "aws" { region = "eu-west-1" }
    resource "aws_cloudwatch_log_group" "it" {
      for_each          = { eu-west-1 = 1, ap-south-1 = 3, us-west-2 = 5 }
      name              = "logs"
      region            = each.key
      retention_in_days = each.value
    }
    data "aws_cloudwatch_log_group" "it" {
      for_each   = { here = null, far = "us-west-2" }
      name       = "logs"
      region     = each.value
      depends_on = [aws_cloudwatch_log_group.it]
    }
    output "days" { value = { for key, found in data.aws_cloudwatch_log_group.it : key => found.retention_in_days } }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    assert ws.outputs["days"] == {"here": 1, "far": 5}


def test_a_lookup_that_came_before_its_own_stack_made_the_object_keeps_its_answer(one_tf):
    hcl = """
    resource "aws_vpc" "it" { tags = { Name = "shop" } }
    data "aws_vpc" "early" { tags = { Name = "shop" } }
    resource "aws_subnet" "it" { vpc_id = data.aws_vpc.early.id }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    ws.assert_idempotent()


def test_a_lookup_that_misses_its_object_because_of_an_earlier_one_says_so(one_tf):
    hcl = """
    resource "aws_vpc" "it" { tags = { Name = "shop" } }
    data "aws_vpc" "early" { tags = { Name = "shop" } }
    data "aws_vpc" "late" {
      tags       = { Name = "shop" }
      depends_on = [aws_vpc.it]
    }
    data "aws_subnet" "elsewhere" { tags = { Name = "shop" } }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    assert ws.state["data.aws_vpc.late"]["id"] == ws.state["data.aws_vpc.early"]["id"] != ws.state["aws_vpc.it"]["id"]
    ((name, why),) = ws.provider("aws").approximated.items()
    assert name == "data.aws_vpc"
    assert "a data source with the same arguments was read before" in why


def test_the_real_provider_reads_the_id_of_an_import(one_tf):
    hcl = """
    resource "aws_iam_role_policy_attachment" "it" {
      role       = "web"
      policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
    }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    ws.assert_importable("aws_iam_role_policy_attachment.it", "web/arn:aws:iam::aws:policy/ReadOnlyAccess")
    with pytest.raises(AssertionError, match="unexpected format"):
        ws.assert_importable("aws_iam_role_policy_attachment.it", "web")
