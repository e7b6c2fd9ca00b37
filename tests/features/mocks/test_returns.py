"""`provider.returns`: what a test tells a mock to compute."""

import pytest

from pytest_tfharness import TerraformError, UsageError

STACK = """
data "aws_ami" "it" { owners = ["self"] }
resource "aws_vpc" "it" {
  for_each   = { a = "10.1.0.0/16", b = "10.2.0.0/16", c = "10.3.0.0/16" }
  cidr_block = each.value
  tags       = { Name = each.key, Image = data.aws_ami.it.id }
}
"""


@pytest.fixture
def ws(one_tf):
    with one_tf.workspace(hcl=STACK, mock="aws") as made:
        yield made


def test_the_last_rule_that_matches_wins(tf):
    ws = tf.workspace(hcl=STACK, mock="aws")
    aws = ws.provider("aws")
    aws.returns("data.aws_ami", {"id": "ami-0abc"})
    aws.returns("aws_vpc", lambda vpc: {"id": f"vpc-{vpc['tags']['Name']}"})
    aws.returns("aws_vpc", {"id": "vpc-tagged"}, where={"tags": {"Name": "b"}})
    aws.returns("aws_vpc", {"id": "vpc-third"}, where=lambda vpc: vpc["cidr_block"].startswith("10.3."))
    ws.apply()

    vpcs = ws.state.select("aws_vpc.it").values()
    assert [vpc["id"] for vpc in vpcs] == ["vpc-a", "vpc-tagged", "vpc-third"]
    assert {vpc["tags"]["Image"] for vpc in vpcs} == {"ami-0abc"}
    assert ws.state['aws_vpc.it["a"]']["arn"].endswith(":vpc/vpc-a")
    ws.assert_idempotent()


def test_a_new_rule_changes_a_data_source_and_leaves_what_exists(ws):
    ws.apply()
    ws.provider("aws").returns("data.aws_ami", {"id": "ami-new"})
    ws.provider("aws").returns("aws_vpc", {"owner_id": "999999999999"})
    ws.apply()
    vpc = ws.state['aws_vpc.it["a"]']
    assert (vpc["tags"]["Image"], vpc["owner_id"]) == ("ami-new", "123456789012")


@pytest.mark.parametrize(
    ("arguments", "where", "error"),
    [
        (("aws_vcp", {}), None, 'no type "aws_vcp".*"aws_vpc"'),
        (("data.aws_amii", {}), None, 'no type "data.aws_amii".*"data.aws_ami"'),
        (("aws_vpc.it", {}), None, 'no type "aws_vpc.it".*"aws_vpc"'),
        (("", {}), None, 'no type ""'),
        (("aws_vpc", {"ownerid": "1"}), None, 'no attribute "ownerid".*"owner_id"'),
        (("aws_vpc", {}), {"cidr_blok": "x"}, 'no attribute "cidr_blok".*"cidr_block"'),
        (("aws_vpc", {"id": 7}), None, '"id" takes a string, not a value of type int'),
        (("data.aws_subnets", {"ids": "subnet-1"}), None, '"ids" takes a list of strings, not text'),
        (("aws_ssm_parameter", {"value_wo": "x"}), None, '"value_wo" is write-only'),
        (("aws_vpc", ["id"]), None, "values must map attributes to values"),
    ],
)
def test_a_bad_rule_is_refused_at_once(ws, arguments, where, error):
    with pytest.raises(UsageError, match=f"(?s){error}"):
        ws.provider("aws").returns(*arguments, where=where)


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"cidr_block": "10.9.0.0/16"}, '"cidr_block" another value than the configuration does'),
        (lambda vpc: {"ownerid": "1"}, 'no attribute "ownerid".*"owner_id"'),
        (lambda vpc: vpc["id"], 'has no attribute "id".*test_returns.py'),
    ],
    ids=["contradiction", "misspelt by a function", "exception"],
)
def test_a_rule_that_goes_wrong_later_fails_the_command_by_name(ws, values, error):
    ws.provider("aws").returns("aws_vpc", values)
    with pytest.raises(TerraformError, match=f'(?s)returns\\("aws_vpc"\\).*{error}'):
        ws.apply()


def test_a_real_provider_takes_no_rule(one_tf):
    ws = one_tf.workspace(hcl='resource "random_pet" "it" {}')
    with pytest.raises(UsageError, match="needs a mock"):
        ws.provider("random").returns("random_pet", {"id": "rex"})


def test_a_sensitive_attribute_that_a_function_repeats_is_masked(one_tf):
    hcl = 'resource "aws_ssm_parameter" "it" {\n name = "it"\n type = "SecureString"\n value = file("password")\n}'
    ws = one_tf.workspace(hcl=hcl, files={"password": "correct-horse"}, mock="aws")
    ws.provider("aws").returns("aws_ssm_parameter", lambda parameter: int(parameter["value"]))
    with pytest.raises(TerraformError, match="invalid literal") as failure:
        ws.apply()
    assert "correct-horse" not in str(failure.value)


def test_a_rule_sets_an_optional_attribute_that_the_configuration_leaves_out(tf):
    hcl = """
    resource "aws_vpc" "it" {
      for_each = toset(["ruled", "other"])
      tags     = { Name = each.key }
    }
    resource "terraform_data" "uses" { input = { for key, vpc in aws_vpc.it : key => vpc.instance_tenancy } }
    data "aws_ami" "it" { owners = ["self"] }
    """
    ws = tf.workspace(hcl=hcl, mock="aws")
    ws.provider("aws").returns("aws_vpc", {"instance_tenancy": "dedicated"}, where={"tags": {"Name": "ruled"}})
    ws.provider("aws").returns("data.aws_ami", {"name_regex": "^base"})
    ws.apply()

    assert ws.state["terraform_data.uses"]["output"] == {"ruled": "dedicated", "other": "default"}
    assert ws.state["data.aws_ami.it"]["name_regex"] == "^base"
    ws.assert_idempotent()
