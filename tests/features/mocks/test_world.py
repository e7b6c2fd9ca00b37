"""What a mock makes up agrees with the provider block, with the test's rules, and with itself."""

import shutil

import pytest

from pytest_tfharness import Harness, TerraformError, UsageError
from pytest_tfharness.features.mocks.clouds.aws.accounts import LOGIN
from tests import tools

ACCOUNTS = """
provider "aws" { region = "eu-west-1" }
provider "aws" {
  alias  = "audit"
  region = "eusc-de-east-1"
  assume_role { role_arn = "arn:aws-eusc:iam::222222222222:role/deploy" }
}
data "aws_caller_identity" "me" {}
data "aws_caller_identity" "audit" { provider = aws.audit }
data "aws_partition" "audit" { provider = aws.audit }
resource "aws_sns_topic" "mine" { name = "alerts" }
resource "aws_ecr_repository" "audit" {
  provider = aws.audit
  name     = "app"
}
resource "aws_iam_user" "audit" {
  provider = aws.audit
  name     = "reader"
  path     = "/audit/"
}
data "aws_iam_user" "mine" {
  user_name  = "reader"
  depends_on = [aws_iam_user.audit]
}
"""
NETWORK = """
resource "aws_vpc" "it" { cidr_block = "10.9.0.0/16" }
resource "aws_subnet" "it" {
  for_each = { a = "private", b = "private", c = "public" }
  vpc_id   = aws_vpc.it.id
  tags     = { Tier = each.value }
}
data "aws_vpc" "it" {
  filter {
    name   = "vpc-id"
    values = [aws_vpc.it.id]
  }
}
data "aws_subnets" "it" {
  for_each = toset(["private", "database"])
  tags     = { Tier = each.key }
  filter {
    name   = "vpc-id"
    values = [aws_vpc.it.id]
  }
  depends_on = [aws_subnet.it]
}
data "aws_subnet" "ambiguous" {
  tags       = { Tier = "private" }
  depends_on = [aws_subnet.it]
}
"""
FUNCTION = """
variable "code" {}
resource "aws_lambda_function" "it" {
  function_name = "worker"
  role          = "arn:aws:iam::123456789012:role/worker"
  package_type  = "Image"
  image_uri     = var.code
  publish       = true
}
resource "aws_lambda_alias" "live" {
  name             = "live"
  function_name    = aws_lambda_function.it.function_name
  function_version = aws_lambda_function.it.version
}
resource "aws_lambda_permission" "it" {
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  function_name = aws_lambda_alias.live.arn
}
data "aws_eks_addon_version" "dns" {
  addon_name         = "coredns"
  kubernetes_version = "1.33"
}
resource "aws_eks_addon" "dns" {
  cluster_name  = "demo"
  addon_name    = "coredns"
  addon_version = data.aws_eks_addon_version.dns.version
}
"""


def role(account):
    return {"role_arn": f"arn:aws:iam::{account}:role/deploy"}


A, B = "111111111111", "222222222222"


@pytest.mark.parametrize(
    ("block", "ruled", "account"),
    [
        ({}, None, None),
        ({}, A, A),
        ({"allowed_account_ids": [B, A]}, None, A),
        ({"allowed_account_ids": [A, B]}, B, B),
        ({"assume_role": [role(A), role(B)]}, A, B),
        ({"assume_role_with_web_identity": [role(A)]}, None, A),
        ({"assume_role": [{"role_arn": None}]}, None, None),
    ],
)
def test_the_account_of_a_provider_block(block, ruled, account):
    assert LOGIN.choose(block, {"account": ruled} if ruled else {}).get("account") == account


@pytest.mark.parametrize("block", [{"allowed_account_ids": [A]}, {"forbidden_account_ids": [B]}])
def test_an_account_that_the_block_rules_out_is_refused(block):
    with pytest.raises(UsageError, match=f"not allowed: {B}"):
        LOGIN.choose({**block, "assume_role": [role(B)]}, {})


def test_each_alias_has_its_own_account_and_partition(tf):
    ws = tf.workspace(hcl=ACCOUNTS, mock="aws")
    ws.provider("aws").returns("data.aws_caller_identity", {"account_id": A})
    ws.apply()
    state = ws.state

    assert [state[f"data.aws_caller_identity.{name}"]["account_id"] for name in ("me", "audit")] == [A, B]
    assert state["aws_sns_topic.mine"]["arn"] == f"arn:aws:sns:eu-west-1:{A}:alerts"
    partition, repository = state["data.aws_partition.audit"], state["aws_ecr_repository.audit"]
    assert repository["arn"] == f"arn:{partition['partition']}:ecr:eusc-de-east-1:{B}:repository/app"
    assert repository["repository_url"] == f"{B}.dkr.ecr.eusc-de-east-1.{partition['dns_suffix']}/app"
    assert state["data.aws_iam_user.mine"]["path"] != "/audit/"


def test_filters_find_the_stacks_own_objects(one_tf):
    ws = one_tf.workspace(hcl=NETWORK, mock="aws")
    ws.apply()
    state = ws.state

    assert state["data.aws_vpc.it"]["cidr_block"] == "10.9.0.0/16"
    private = sorted(state[f'aws_subnet.it["{key}"]']["id"] for key in "ab")
    assert [state[f'data.aws_subnets.it["{tier}"]']["ids"] for tier in ("private", "database")] == [private, []]
    assert list(ws.provider("aws").approximated) == ["data.aws_subnet"]
    ws.assert_idempotent()


def test_an_update_publishes_a_version_and_what_is_derived_follows(one_tf):
    ws = one_tf.workspace(hcl=FUNCTION, mock="aws")
    times = set()
    for version in "123":
        ws.apply(vars={"code": f"image:{version}"})
        function, alias = ws.state["aws_lambda_function.it"], ws.state["aws_lambda_alias.live"]
        assert (alias["function_version"], function["qualified_arn"]) == (version, f"{function['arn']}:{version}")
        times.add(function["last_modified"])
    assert len(times) == 3
    assert alias["arn"].endswith(":function:worker:live")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ('assume_role { role_arn = "deploy" }', "invalid ARN"),
        (f'allowed_account_ids = ["{A}"]\nforbidden_account_ids = ["{B}"]', "(?i)conflict"),
    ],
)
def test_the_real_provider_judges_its_block(one_tf, settings, error):
    hcl = f'provider "aws" {{\n{settings}\n}}\nresource "aws_sns_topic" "it" {{}}'
    with pytest.raises(TerraformError, match=error):
        one_tf.workspace(hcl=hcl, mock="aws").plan()


def test_the_real_provider_rules_on_an_import(one_tf):
    hcl = """
    resource "aws_iam_policy_attachment" "it" {
      name       = "it"
      roles      = ["web"]
      policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
    }
    resource "aws_s3tables_table_bucket" "it" { name = "tables" }
    """
    ws = one_tf.workspace(hcl=hcl, mock="aws")
    ws.apply()
    with pytest.raises(AssertionError, match="doesn't support import"):
        ws.assert_importable("aws_iam_policy_attachment.it")
    arn = ws.state["aws_s3tables_table_bucket.it"]["arn"]
    ws.assert_importable("aws_s3tables_table_bucket.it", arn)
    with pytest.raises(AssertionError, match="does not match"):
        ws.assert_importable("aws_s3tables_table_bucket.it", arn.replace("123456789012", B))


def test_an_import_can_generate_its_configuration(tf):
    hcl = 'provider "aws" {}\nimport {\n to = aws_sns_topic.it\n id = "arn:aws:sns:us-east-1:123456789012:jobs"\n}'
    ws = tf.workspace(hcl=hcl, mock="aws")
    ws.run("plan", "-generate-config-out=generated.tf", check=False)
    assert 'resource "aws_sns_topic" "it"' in (ws.path / "generated.tf").read_text()


def test_a_data_source_of_any_provider_is_real_if_it_needs_no_service(tmp_path):
    """Under another name, kubectl is a provider of which no table knows anything."""
    build = next(tools.MIRROR.glob("registry.terraform.io/hashicorp/kubectl/*/*/terraform-provider-*"))
    (folder := tmp_path / "registry.terraform.io/acme/other/1.0.0" / build.parent.name).mkdir(parents=True)
    shutil.copy(build, folder / "terraform-provider-other")
    hcl = """
    terraform {
      required_providers { kubectl = { source = "acme/other" } }
    }
    data "kubectl_server_version" "remote" {}
    data "kubectl_filename_list" "listed" { pattern = "*.txt" }
    data "kubectl_file_documents" "unclear" { content = "a: [" }
    """
    with Harness(engine=tools.TERRAFORM, mirror=tmp_path) as tf:
        ws = tf.workspace(hcl=hcl, files={"a.txt": ""}, mock="all")
        ws.apply()
        assert ws.state["data.kubectl_filename_list.listed"]["matches"] == ["a.txt"]
        assert ws.state["data.kubectl_server_version.remote"]["git_commit"].startswith("mock-")
        assert list(ws.provider("kubectl").approximated) == ["data.kubectl_file_documents"]
