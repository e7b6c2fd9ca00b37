"""A mock plans what the real provider plans against moto."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

import pytest

from pytest_tfharness import UNKNOWN

CHOSEN = r"\b(?:vpc|subnet|rtb|rtbassoc|sg|sgr)-[0-9a-f]{8,17}\b"

STACK = """
variable "changed" { default = false }

provider "aws" {
  region = "eu-west-1"
  default_tags {
    tags = { Team = "shop" }
  }
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.changed ? "new" : "old" }
}

resource "aws_subnet" "moved" {
  vpc_id     = aws_vpc.main.id
  cidr_block = var.changed ? "10.0.2.0/24" : "10.0.1.0/24"
}

resource "aws_subnet" "added" {
  count      = var.changed ? 1 : 0
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.3.0/24"
}

resource "aws_route_table" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table_association" "moved" {
  subnet_id      = aws_subnet.moved.id
  route_table_id = aws_route_table.main.id
}

resource "aws_security_group" "web" {
  name   = "web"
  vpc_id = aws_vpc.main.id
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = var.changed ? 444 : 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_security_group" "database" {
  name   = "database"
  vpc_id = aws_vpc.main.id
}

# Written with the plugin framework, where most of the others use the older SDK.
resource "aws_vpc_security_group_ingress_rule" "postgres" {
  security_group_id = aws_security_group.database.id
  cidr_ipv4         = "10.0.0.0/16"
  ip_protocol       = "tcp"
  from_port         = 5432
  to_port           = 5432
  description       = var.changed ? "new" : "old"
}

resource "aws_s3_bucket" "uploads" {
  bucket = var.changed ? "uploads-new" : "uploads-old"
}

resource "aws_dynamodb_table" "carts" {
  name         = "carts"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = var.changed ? "session" : "customer"
  attribute {
    name = var.changed ? "session" : "customer"
    type = "S"
  }
}

data "aws_iam_policy_document" "trust" {
  statement {
    actions = ["sts:AssumeRole"]
    principals {
      type        = "Service"
      identifiers = ["ec2.amazonaws.com"]
    }
  }
}

resource "aws_iam_role" "web" {
  name                 = "web"
  assume_role_policy   = data.aws_iam_policy_document.trust.json
  max_session_duration = var.changed ? 7200 : null
}

resource "aws_iam_policy" "web" {
  name = "web"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = var.changed ? "ec2:*" : "ec2:CreateTags"
      Resource = aws_vpc.main.arn
    }]
  })
}

resource "aws_iam_role_policy_attachment" "web" {
  role       = aws_iam_role.web.name
  policy_arn = aws_iam_policy.web.arn
}

resource "aws_sns_topic" "alerts" {
  name         = "alerts"
  display_name = var.changed ? "new" : "old"
}

resource "aws_cloudwatch_log_group" "web" {
  name              = "web"
  retention_in_days = var.changed ? 90 : 30
}

resource "aws_ecr_repository" "web" {
  name                 = "web"
  image_tag_mutability = var.changed ? "IMMUTABLE" : null
}

resource "aws_ssm_parameter" "network" {
  name  = "network"
  type  = "String"
  value = var.changed ? aws_route_table.main.id : aws_vpc.main.id
}

resource "aws_ssm_parameter" "removed" {
  count = var.changed ? 0 : 1
  name  = "removed"
  type  = "String"
  value = "soon"
}
"""


class Change(NamedTuple):
    """`before` and `after` map the path of each known value to it."""

    action: str
    replace_paths: list
    before: dict
    after: dict

    def without(self, paths):
        return self.action, self.replace_paths, {at: value for at, value in self.after.items() if at not in paths}


def from_the_cloud(real, mock, create):
    """Paths whose value no plan chose: the cloud filled them in after the create, and neither plan changes them."""
    chosen = {at for at, value in create.after.items() if value not in (None, [])} if create else set()
    differing = {at for at in real.before | mock.before if real.before.get(at, ...) != mock.before.get(at, ...)}
    return {at for at in differing - chosen if all(c.before.get(at, ...) == c.after.get(at, ...) for c in (real, mock))}


def known_parts(value, path=()):
    """Each value that a plan knows, by its path."""
    if isinstance(value, Mapping | list) and value:
        steps = value.items() if isinstance(value, Mapping) else enumerate(value)
        return {at: leaf for step, part in steps for at, leaf in known_parts(part, (*path, step)).items()}
    return {} if value is UNKNOWN else {path: value}


def planned(ws, **variables):
    """A plan, with each id that the cloud or the mock chose spelt as the address of its object."""
    plan = ws.plan(vars=variables)
    names = {found["id"]: address for address, found in plan.prior.items() if re.fullmatch(CHOSEN, found["id"])}

    def spelt(value):
        return re.sub(CHOSEN, lambda found: names.get(found[0], found[0]), value) if isinstance(value, str) else value

    def side(attributes):
        return {at: spelt(value) for at, value in known_parts(attributes).items()}

    return {
        address: Change(change.action, sorted(change.replace_paths), side(change.before), side(change.after))
        for address, change in plan.select().items()
    }


@pytest.mark.slow
def test_the_plans_agree_for_a_create_and_for_a_change(tf, aws):
    # For a bucket's tags, the provider puts the account before the host. Only a proxy is sent such a request.
    real = tf.workspace(hcl=STACK, env={"HTTP_PROXY": os.environ["AWS_ENDPOINT_URL"]})
    mock = tf.workspace(hcl=STACK, mock="aws")
    created = planned(real)
    assert planned(mock) == created

    tf.apply_all(real, mock)
    expected, got = planned(real, changed=True), planned(mock, changed=True)
    assert {change.action for change in expected.values()} == {"create", "update", "replace", "delete", "no-op"}
    assert got.keys() == expected.keys()
    for address, change in expected.items():
        left_out = from_the_cloud(change, got[address], created.get(address))
        assert (address, got[address].without(left_out)) == (address, change.without(left_out))
