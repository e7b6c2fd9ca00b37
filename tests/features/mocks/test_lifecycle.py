"""Each kind of call gets a mock's answer, and the plugin's other features work on top of those."""

import json

import pytest

from pytest_tfharness import UNKNOWN, ProviderCrashed, TerraformError

QUEUE = """
variable "name" { default = "jobs" }
variable "delay" { default = 0 }
resource "aws_sqs_queue" "it" {
  name          = var.name
  delay_seconds = var.delay
}
output "arn" { value = aws_sqs_queue.it.arn }
"""


def test_an_object_is_created_updated_replaced_imported_and_deleted(tf):
    ws = tf.workspace(hcl=QUEUE, mock=["aws"])
    planned = ws.plan()["aws_sqs_queue.it"]
    assert planned.known("visibility_timeout_seconds") == 30
    assert planned.after["arn"] is UNKNOWN

    ws.apply()
    assert ws.outputs["arn"] == "arn:aws:sqs:us-east-1:123456789012:jobs"
    ws.assert_idempotent()
    ws.assert_no_drift()
    ws.assert_importable("aws_sqs_queue.it")

    update = ws.plan(vars={"delay": 5})
    before, after = update["aws_sqs_queue.it"].before, update["aws_sqs_queue.it"].after
    assert [name for name in before if before[name] != after[name]] == ["delay_seconds"]
    ws.apply(update)
    assert ws.plan(vars={"delay": 5}).empty

    replacement = ws.plan(vars={"name": "work"})
    assert replacement["aws_sqs_queue.it"].replace_paths == [["name"]]
    ws.apply(replacement)
    assert ws.outputs["arn"].endswith(":work")

    ws.destroy()
    assert list(ws.state) == []
    assert (ws.mocked, ws.provider("aws").approximated) == ({"aws"}, {})


@pytest.mark.parametrize(
    ("hcl", "error"),
    [
        ('resource "aws_sqs_queue" "it" {\n name = "jobs"\n fifo_queue = true\n}', "invalid queue name"),
        ('resource "aws_vpc" "it" { cidr_block = "10.0.0.0/40" }', "invalid CIDR address"),
    ],
    ids=["in its plan", "in its validation"],
)
def test_the_real_provider_refuses_a_mistake(one_tf, hcl, error):
    with pytest.raises(TerraformError, match=error):
        one_tf.workspace(hcl=hcl, mock="aws").plan()


def test_each_alias_has_its_own_region_and_tags(tf):
    hcl = """
    provider "aws" { region = "eu-west-1" }
    provider "aws" {
      alias  = "china"
      region = "cn-north-1"
      default_tags { tags = { Team = "shop" } }
    }
    resource "aws_sns_topic" "near" { name = "it" }
    resource "aws_sns_topic" "far" {
      provider = aws.china
      name     = "it"
    }
    data "aws_partition" "far" { provider = aws.china }
    """
    ws = tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    near, far = ws.state["aws_sns_topic.near"], ws.state["aws_sns_topic.far"]

    assert (near["arn"], near["tags_all"]) == ("arn:aws:sns:eu-west-1:123456789012:it", {})
    assert (far["arn"], far["tags_all"]) == ("arn:aws-cn:sns:cn-north-1:123456789012:it", {"Team": "shop"})
    assert ws.state["data.aws_partition.far"]["dns_suffix"] == "amazonaws.com.cn"
    ws.assert_idempotent()


def test_pure_data_sources_and_functions_run_for_real(tf):
    hcl = """
    terraform {
      required_providers { aws = { source = "hashicorp/aws" } }
    }
    data "aws_iam_policy_document" "it" {
      statement { actions = ["s3:GetObject"] }
    }
    output "policy" { value = data.aws_iam_policy_document.it.json }
    output "service" { value = provider::aws::arn_parse("arn:aws:sqs:eu-west-1:123456789012:jobs").service }
    """
    outputs = tf.workspace(hcl=hcl, mock="aws").plan().outputs
    assert json.loads(outputs["policy"])["Statement"] == [{"Effect": "Allow", "Action": "s3:GetObject"}]
    assert outputs["service"] == "sqs"


def test_equal_stacks_get_equal_values_and_equal_instances_get_their_own(one_tf):
    hcl = 'resource "aws_vpc" "it" { count = 2 }\noutput "ids" { value = toset(aws_vpc.it[*].id) }'

    def ids():
        with one_tf.workspace(hcl=hcl, mock="aws", name="twice") as ws:
            ws.apply()
            return ws.outputs["ids"]

    first = ids()
    assert (len(first), ids()) == (2, first)


def test_an_ephemeral_value_feeds_a_write_only_attribute_and_reaches_no_state(tf):
    hcl = """
    ephemeral "aws_secretsmanager_secret_version" "it" {
      secret_id = "database"
      lifecycle {
        postcondition {
          condition     = self.secret_string == "hunter2-hunter2"
          error_message = "The rule was not used."
        }
      }
    }
    resource "aws_ssm_parameter" "it" {
      name             = "password"
      type             = "SecureString"
      value_wo         = ephemeral.aws_secretsmanager_secret_version.it.secret_string
      value_wo_version = 1
    }
    """
    with tf.workspace(hcl=hcl, mock="aws") as ws:
        rule = {"secret_string": "hunter2-hunter2"}
        ws.provider("aws").returns("ephemeral.aws_secretsmanager_secret_version", rule)
        ws.apply()
        assert "hunter2" not in json.dumps(ws.state.raw)
        assert ws.state["aws_ssm_parameter.it"]["value_wo"] is None
        assert ws.plan().actions.get("aws_ssm_parameter.it") is None


@pytest.mark.parametrize("target", ['id = "old"', 'identity = { bucket = "old" }'], ids=["by id", "by identity"])
def test_an_import_of_what_no_mock_made_is_taken_to_match_its_configuration(one_tf, target):
    hcl = f'import {{\n to = aws_s3_bucket.it\n {target}\n}}\nresource "aws_s3_bucket" "it" {{ bucket = "old" }}'
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    change = ws.plan()["aws_s3_bucket.it"]
    assert change.importing
    assert (change.action, change.known("arn")) == ("update", "arn:aws:s3:::old")

    ws.apply()
    assert ws.state["aws_s3_bucket.it"]["arn"] == "arn:aws:s3:::old"
    assert "no mock has made" in ws.provider("aws").approximated["aws_s3_bucket"]
    ws.assert_idempotent()


def test_an_object_moves_to_another_name_and_to_another_type(tf):
    ws = tf.workspace(hcl='resource "null_resource" "old" {}\n' + QUEUE, mock=["aws", "null"])
    ws.apply()
    moved = """
    resource "terraform_data" "new" {}
    moved {
      from = null_resource.old
      to   = terraform_data.new
    }
    moved {
      from = aws_sqs_queue.it
      to   = aws_sqs_queue.renamed
    }
    """
    renamed = QUEUE.replace('"it"', '"renamed"').replace(".it.", ".renamed.")
    (ws.path / "main.tf").write_text(renamed + moved)
    plan = ws.plan()
    assert (plan.actions, len(plan.moved)) == ({}, 2)


def test_a_provider_is_mocked_on_protocol_6(tf):
    hcl = """
    variable "name" { default = "first" }
    resource "kubernetes_namespace_v1" "it" {
      metadata { name = var.name }
    }
    resource "kubernetes_validating_admission_policy_v1" "it" {
      metadata = { name = kubernetes_namespace_v1.it.metadata[0].uid }
      spec = {
        failure_policy    = "Fail"
        audit_annotations = []
        match_constraints = {
          resource_rules = [{ api_groups = [""], api_versions = ["v1"], operations = ["CREATE"], resources = ["pods"] }]
        }
      }
    }
    """
    ws = tf.workspace(hcl=hcl, mock="kubernetes")
    ws.apply()
    [namespace] = ws.state["kubernetes_namespace_v1.it"]["metadata"]
    policy = ws.state["kubernetes_validating_admission_policy_v1.it"]["metadata"]

    assert policy["name"] == namespace["uid"] != policy["uid"]
    ws.assert_idempotent()
    assert ws.plan(vars={"name": "second"})["kubernetes_namespace_v1.it"].replace_paths == [["metadata", 0, "name"]]


def test_what_is_planned_without_the_provider_says_so(one_tf):
    hcl = """
    resource "aws_sfn_state_machine" "it" {
      name       = "it"
      role_arn   = "arn:aws:iam::123456789012:role/it"
      definition = jsonencode({ StartAt = "End", States = { End = { Type = "Succeed" } } })
    }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    assert '"definition"' in ws.provider("aws").approximated["aws_sfn_state_machine"]
    assert ws.state["aws_sfn_state_machine.it"]["type"] == "STANDARD"
    ws.assert_idempotent()


def test_faults_meet_a_mock_and_a_crash_spares_other_workspaces(tf):
    ws, other = (tf.workspace(hcl=QUEUE, mock="aws") for _ in range(2))
    ws.provider("aws").fail("create", message="over quota")
    with ws.expect_failure("over quota", address="aws_sqs_queue.it"):
        ws.apply()

    with other.provider("aws").hold("create") as held:
        waiting = other.start_apply()
        held.wait()
        ws.provider("aws").crash("create")
        with pytest.raises(ProviderCrashed):
            ws.apply()
    assert waiting.wait().ok
    assert ws.apply().ok


def test_a_killed_apply_leaves_nothing_to_report(tf):
    with tf.workspace(hcl=QUEUE + 'resource "aws_sns_topic" "it" { name = aws_sqs_queue.it.name }', mock="aws") as ws:
        held = ws.provider("aws").hold("create", "aws_sns_topic")
        apply = ws.start_apply()
        held.wait()
        assert apply.kill().killed
    assert not ws.path.exists()


def test_a_stack_finds_what_a_shared_stack_made(tf):
    network = tf.shared(
        "mocked-network",
        hcl='resource "aws_vpc" "it" { cidr_block = "10.7.0.0/16" }\noutput "id" { value = aws_vpc.it.id }',
        mock="aws",
    )
    hcl = """
    variable "vpc" {}
    data "aws_vpc" "it" { id = var.vpc }
    resource "aws_subnet" "it" {
      vpc_id     = var.vpc
      cidr_block = cidrsubnet(data.aws_vpc.it.cidr_block, 8, 1)
    }
    """
    app = tf.workspace(hcl=hcl, vars={"vpc": network.ref("id")}, mock="aws")
    tf.apply_all(app)
    subnet = app.state["aws_subnet.it"]
    assert (subnet["vpc_id"], subnet["cidr_block"]) == (network.outputs["id"], "10.7.1.0/24")


def test_a_provider_that_is_not_named_stays_real(one_tf, tmp_path):
    hcl = f'resource "local_file" "it" {{\n filename = "{tmp_path}/arn"\n content = aws_sqs_queue.it.arn\n}}'
    with one_tf.workspace(hcl=QUEUE + hcl, mock="hashicorp/aws") as ws:
        ws.apply()
        assert ((tmp_path / "arn").read_text(), ws.mocked) == (ws.outputs["arn"], {"aws"})
    assert not (tmp_path / "arn").exists()


def test_an_error_of_the_provider_counts_though_it_also_calls_the_cloud(one_tf):
    hcl = """
    variable "attributes" { default = ["id"] }
    resource "aws_dynamodb_table" "it" {
      name         = "carts"
      billing_mode = "PAY_PER_REQUEST"
      hash_key     = "id"
      dynamic "attribute" {
        for_each = var.attributes
        content {
          name = attribute.value
          type = "S"
        }
      }
    }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    with ws.expect_failure("all attributes must be indexed"):
        ws.plan(vars={"attributes": ["id", "unused"]})


def test_a_version_goes_up_with_an_update(one_tf):
    hcl = 'variable "size" {}\nresource "aws_launch_template" "it" { instance_type = var.size }'
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    for version, size in enumerate(["t3.micro", "t3.large"], 1):
        ws.apply(vars={"size": size})
        assert ws.state["aws_launch_template.it"]["latest_version"] == version
