"""A state that an older provider wrote, or a real one, is planned as it would really be."""

import json

import pytest

PROVIDER = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "%s" }
  }
}
provider "aws" { region = "eu-west-1" }
"""
STACK = """
data "aws_vpc" "default" { default = true }
data "aws_caller_identity" "me" {}
variable "name" { default = "web" }
resource "aws_vpc" "it" { cidr_block = "10.0.0.0/16" }
resource "aws_security_group" "it" {
  name   = var.name
  vpc_id = data.aws_vpc.default.id
  tags   = { Account = data.aws_caller_identity.me.account_id }
}
"""
# Version 6 of the provider changed the default of `publicly_accessible`, and stores `user_data` itself, not a hash.
WAREHOUSE = """
resource "aws_redshift_cluster" "it" {
  cluster_identifier = "warehouse"
  node_type          = "ra3.large"
}
resource "aws_instance" "it" {
  ami                         = "ami-0123456789abcdef0"
  instance_type               = "t3.micro"
  user_data                   = "echo hello"
  user_data_replace_on_change = true
}
"""


def stack(version, more=""):
    return {"main.tf": STACK + more, "versions.tf": PROVIDER % version}


def test_an_upgrade_plans_only_what_the_new_provider_changes(tf):
    ws = tf.workspace(files=stack("5.100.0", WAREHOUSE), mock="aws")
    ws.apply()
    (ws.path / "versions.tf").write_text(PROVIDER % "6.46.0")

    plan = ws.plan()
    assert plan.actions == {"aws_redshift_cluster.it": "update"}
    change = plan["aws_redshift_cluster.it"]
    assert (change.before["publicly_accessible"], change.known("publicly_accessible")) == (True, False)
    assert plan["aws_vpc.it"].known("region") == "eu-west-1"
    plan.assert_no_replacements()


@pytest.mark.slow
def test_a_copy_of_a_real_state_is_planned_against_offline(tf, aws):
    real = tf.workspace(files=stack("5.100.0"))
    real.apply()
    copy = {"terraform.tfstate": json.dumps(real.state.raw)}

    with tf.workspace(files=stack("6.46.0") | copy, mock="all") as ws:
        assert ws.plan().actions == {}
        assert ws.plan(vars={"name": "new"}).actions == {"aws_security_group.it": "replace"}
        ws.drift("aws_vpc.it", {"enable_dns_support": False})
        assert ws.plan().actions == {"aws_vpc.it": "update"}
        assert ws.provider("aws").approximated == {}
    assert aws("ec2", "eu-west-1").describe_vpcs(VpcIds=[real.state["aws_vpc.it"]["id"]])["Vpcs"]
