"""A plan or an error that hangs on a made-up value says so, and names the value to give."""

import re

import pytest

from pytest_tfharness import TerraformError
from pytest_tfharness.features.mocks.made_up import rule_for
from pytest_tfharness.model.changes import Change
from pytest_tfharness.model.doubts import Doubt, in_doubt

SUBNETS = """
variable "zone" { default = null }
resource "aws_subnet" "it" {
  for_each          = { guessed = "10.0.1.0/24", given = "10.0.2.0/24" }
  vpc_id            = "vpc-0123456789abcdef0"
  cidr_block        = each.value
  availability_zone = var.zone
}
resource "aws_ebs_volume" "it" {
  availability_zone = "us-east-1a"
  size              = 10
  lifecycle { ignore_changes = [type, encrypted, snapshot_id] }
}
"""
IMPORT = """
import {
  to = aws_vpc.it
  id = "vpc-0123456789abcdef0"
}
variable "range" { default = "10.0.0.0/16" }
resource "aws_vpc" "it" { cidr_block = var.range }
"""


def failure_of(assertion):
    with pytest.raises(AssertionError) as failure:
        assertion()
    return str(failure.value)


def test_setting_what_the_mock_guessed_fails_a_lifecycle_assertion_whatever_is_planned(tf):
    ws = tf.workspace(hcl=SUBNETS, mock="aws")
    aws = ws.provider("aws")
    aws.returns("aws_subnet", {"availability_zone": "us-east-1a"}, where={"cidr_block": "10.0.2.0/24"})
    ws.apply()
    ws.assert_idempotent()
    assert aws.approximated == {}

    as_guessed = ws.plan(vars={"zone": "us-east-1a"})
    said = failure_of(as_guessed.assert_no_replacements)
    assert as_guessed.actions == {}
    assert 'aws_subnet.it["guessed"]: the mock guessed what the cloud chose for "availability_zone"' in said
    assert 'ws.provider("aws").returns("aws_subnet", {"availability_zone": ...})' in said
    assert '"given"' not in said
    assert list(aws.approximated) == ["aws_subnet"]

    said = failure_of(ws.plan(vars={"zone": "us-east-1b"}).assert_no_destroys)
    assert "would destroy 2 resources" in said
    assert said.partition("hangs on a guess")[2].count("aws_subnet.it[") == 1

    # Whatever the cloud had chosen, an apply would have made it so.
    ws.apply(as_guessed)
    ws.assert_idempotent()


def test_a_change_of_lookup_may_find_the_same_object(one_tf):
    hcl = """
    variable "name" { default = "main" }
    data "aws_vpc" "it" { tags = { Name = var.name } }
    resource "aws_security_group" "it" { vpc_id = data.aws_vpc.it.id }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    said = failure_of(ws.plan(vars={"name": "other"}).assert_no_replacements)
    assert '"vpc_id" changes with a made-up value, the id of data.aws_vpc' in said
    assert 'returns("data.aws_vpc", {"id": ...})' in said


OVERRIDES = """
variable "zone" { default = null }
data "aws_subnets" "all" {}
resource "aws_subnet" "it" { vpc_id = "vpc-0123456789abcdef0" }
resource "aws_ebs_volume" "overridden" {
  size              = 1
  availability_zone = coalesce(var.zone, aws_subnet.it.availability_zone)
}
resource "aws_ebs_volume" "untouched" {
  size              = 2
  availability_zone = aws_subnet.it.availability_zone
}
locals { number = %s }
resource "aws_eip" "counted" { count = local.number }
resource "aws_ecr_repository" "spelt_out" {
  name = "app"
  %s
}
resource "aws_sqs_queue" "really_changed" { %s }
"""


def test_a_guess_is_found_where_the_provider_sees_no_change_or_its_schema_no_default(one_tf):
    ws = one_tf.workspace(hcl=OVERRIDES % ("length(data.aws_subnets.all.ids)", "", ""), mock="aws")
    ws.apply()
    encryption = 'encryption_configuration { encryption_type = "AES256" }'
    (ws.path / "main.tf").write_text(OVERRIDES % (3, encryption, 'kms_master_key_id = "key"'))

    said = failure_of(ws.plan(vars={"zone": "us-east-1a"}).assert_no_destroys).partition("hangs on a guess")[2]
    assert set(re.findall(r"^  aws_\w+\.(\w+)", said, re.MULTILINE)) == {"overridden", "counted", "spelt_out"}
    assert 'returns("data.aws_subnets", {"ids": ...})' in said
    assert "aws_sqs_queue" not in ws.provider("aws").approximated


def test_the_rule_for_a_nested_value_shows_its_place():
    rule = rule_for("hashicorp/aws", "aws_instance", [("disk", 1, "size"), ("disk", 1, "type"), ("ami",)])
    assert rule.endswith('{"disk": [{}, {"size": ..., "type": ...}], "ami": ...})')


def test_an_import_proves_nothing_until_a_rule_says_what_is_there(one_tf):
    ws = one_tf.workspace(hcl=IMPORT, mock="aws")
    assert 'returns("aws_vpc", {"cidr_block": ...' in failure_of(ws.plan().assert_no_replacements)

    ws.provider("aws").returns("aws_vpc", {"cidr_block": "10.0.0.0/16", "instance_tenancy": "default"})
    ws.plan().assert_no_replacements()
    assert ws.plan(vars={"range": "10.1.0.0/16"}).actions == {"aws_vpc.it": "replace"}


@pytest.mark.parametrize(
    ("could_be", "asked", "reason", "is_open"),
    [
        ({"no-op", "replace"}, {"replace"}, None, True),
        ({"no-op", "update"}, {"replace"}, None, False),
        ({"no-op", "update"}, {"update", "replace"}, None, True),
        ({"update", "replace"}, {"update", "replace"}, None, False),
        ({"no-op", "replace"}, {"replace"}, "replace_by_request", False),
    ],
)
def test_a_guess_counts_only_if_it_could_change_the_verdict(could_be, asked, reason, is_open):
    changes = [Change(f"acme_disk.{id}", "no-op", {"id": id}, {}, reason=reason, type="acme_disk") for id in "ab"]
    doubt = Doubt("acme_disk", {"id": "b"}, frozenset(could_be), "why", "cure")
    assert in_doubt(changes, [doubt], asked) == ("\n  acme_disk.b: why.\n    cure" if is_open else "")


@pytest.mark.alternate
@pytest.mark.parametrize(
    ("files", "name", "attribute"),
    [
        pytest.param(
            {
                "main.tf": """
                data "aws_secretsmanager_secret_version" "it" { secret_id = "database" }
                locals { secret = jsondecode(data.aws_secretsmanager_secret_version.it.secret_string) }
                output "user" { value = nonsensitive(local.secret["user"]) }
                """
            },
            "data.aws_secretsmanager_secret_version",
            "secret_string",
            id="the engine's, through a local value",
        ),
        pytest.param(
            {
                "main.tf": """
                data "aws_ssm_parameter" "range" { name = "range" }
                module "network" {
                  source = "./network"
                  range  = data.aws_ssm_parameter.range.insecure_value
                }
                """,
                "network/main.tf": 'variable "range" {}\nresource "aws_vpc" "it" { cidr_block = var.range }',
            },
            "data.aws_ssm_parameter",
            "insecure_value",
            id="the provider's, through a module",
        ),
    ],
)
def test_an_error_names_the_made_up_value_behind_it(tf, files, name, attribute):
    with pytest.raises(TerraformError) as failure:
        tf.workspace(files=files, mock="aws").plan()
    assert f'ws.provider("aws").returns("{name}", {{"{attribute}": ...}})' in str(failure.value)


def test_an_error_of_the_stacks_own_blames_no_mock(one_tf):
    hcl = 'data "aws_vpc" "it" {}\nresource "aws_subnet" "it" {\n vpc_id = data.aws_vpc.it.id\n cidr_block = "10/40"\n}'
    with pytest.raises(TerraformError, match="CIDR") as failure:
        one_tf.workspace(hcl=hcl, mock="aws").plan()
    assert "returns" not in str(failure.value)


def test_commands_that_overlap_on_twins_keep_their_own_doubts(one_tf):
    # So the subnets have been planned by the time that the volume is held.
    hcl = SUBNETS.replace("  lifecycle {", "  depends_on = [aws_subnet.it]\n  lifecycle {")
    with one_tf.workspace(hcl=hcl, mock="aws", env={"TF_CLI_ARGS_plan": "-lock=false"}) as ws:
        ws.apply()
        twin = ws.twin()
        held = ws.provider("aws").hold("read", "aws_ebs_volume")
        doubtful = ws.start_plan(vars={"zone": "us-east-1a"})
        held.wait()
        twin.plan().assert_no_replacements()
        held.release()
        assert failure_of(doubtful.plan().assert_no_replacements).count("the mock guessed") == 2
