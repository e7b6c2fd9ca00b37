"""Data sources and imports find what mocks have made."""

import pytest

from pytest_tfharness.features.mocks.finding import described_by
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.world import MockObject

OBJECTS = [
    MockObject({"id": name, "state": "up", "tags": {"Name": name}, "metadata": [{"name": name}]}, Mark())
    for name in ("first", "second")
]


@pytest.mark.parametrize(
    ("wanted", "id"),
    [
        ({"id": "second", "state": None}, "second"),
        ({"tags": {"Name": "second"}}, "second"),
        ({"metadata": [{"name": "second", "uid": None}], "timeouts": {"read": "1m"}}, "second"),
        ({"tags": {"Name": "second", "Team": "shop"}}, None),
        ({"id": "second", "state": "down"}, None),
        ({"state": "up"}, None),
        ({"filter": [{"name": "tag:Name", "values": ["second"]}]}, None),
    ],
)
def test_an_object_must_be_identified_and_agree_in_the_rest(wanted, id):
    found = described_by(OBJECTS, wanted)
    assert (found and found.value["id"]) == id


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
