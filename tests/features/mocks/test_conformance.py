"""A mock does what the real provider does on moto. `python -m benchmarks.conformance` asks this of many more types."""

import os

import pytest

from benchmarks.conformance.aws import sides
from benchmarks.conformance.aws.moto_faults import CORRECTIONS, FIXED_WORDS
from benchmarks.conformance.comparison import Comparison, Topic
from benchmarks.conformance.corrections import Changes, Choice, Default, Form, Settles
from benchmarks.conformance.forms import form_of, has_form
from benchmarks.conformance.recording import UNKNOWN_TEXT, Step, errors

STACK = """
resource "aws_security_group" "it" {
  name = local.base
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = local.updated ? 444 : 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_ecr_repository" "it" {
  name                 = local.name
  image_tag_mutability = local.updated ? "IMMUTABLE" : null
}

resource "aws_iam_openid_connect_provider" "it" {
  url             = "https://${local.name}.example.com"
  client_id_list  = ["sts.amazonaws.com"]
  thumbprint_list = [sha1(local.note)]
}

resource "aws_cloudwatch_metric_alarm" "it" {
  count               = local.replaced ? 0 : 1
  alarm_name          = local.base
  alarm_description   = aws_security_group.it.arn
  namespace           = "shop"
  metric_name         = "errors"
  statistic           = "Sum"
  period              = 60
  evaluation_periods  = 1
  comparison_operator = "GreaterThanThreshold"
}
"""

DEFAULT_TAGS = """
provider "aws" {
  default_tags {
    tags = { Team = "shop" }
  }
}
"""


@pytest.mark.slow
def test_a_create_an_update_and_a_replacement_agree(tf, aws):
    stack = sides.stack("quick", {"main.tf": STACK, "override.tf": DEFAULT_TAGS})
    real = sides.on_moto(tf, stack, {"AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}, timeout=120)
    mock = sides.under_mock(tf, stack, timeout=120)
    assert errors(real) == errors(mock) == []
    assert mock["create"].planned == real["create"].planned
    assert mock["replace"].replace_paths == real["replace"].replace_paths
    assert real["replace"].replace_paths["aws_ecr_repository.it"] == [["name"]]
    actions = {action for step in real.values() for action in step.actions.values()}
    assert actions == {"create", "update", "replace", "delete", "no-op"}

    comparison = Comparison(CORRECTIONS, FIXED_WORDS)
    comparison.add(real, mock)
    assert [topic for topic in Topic if not comparison.subjects(topic)] == []
    assert [finding for finding in comparison.findings if not finding.agrees] == []


@pytest.mark.parametrize(
    ("real", "same_form", "other_form"),
    [
        ("vpc-0123456789abcdef0", "vpc-fedcba98", "vpc-fedcba987"),
        ("sg-0123456789abcdef0", "sg-fedcba9876543210f", "sgr-fedcba9876543210f"),
        ("toadorje", "a1b2c3d4", "A1B2C3D4"),
        ("sgrule-33137882", "sgrule-1234567890", "sgr-33137882"),
        ("key/bd35e356-1967-4552-a18b-67c24cf06aa6", "key/00000000-0000-4000-8000-00000000000a", "key/bd35e356"),
        ("123456789012:secret:app-ETmayP", "123456789012:secret:app-0a1b2c", "999999999999:secret:app-ETmayP"),
        ("app/web/c3498f2f9037f64d", "app/web/0000000000000001", "net/web/c3498f2f9037f64d"),
    ],
)
def test_a_form_frees_only_the_random_parts(real, same_form, other_form):
    form = form_of(real, {}, FIXED_WORDS)
    assert [has_form(value, form, {}) for value in (real, same_form, other_form)] == [True, True, False]


def life(action="replace", unsettled=None, **after):
    """A recording of one resource, whose last step gives it the values in `after`."""
    first = {"id": "vol-00000001", "arn": "arn:volume/vol-00000001", "type": "gp2", "key": ""}
    last = {**first, "id": "vol-00000002", "arn": "arn:volume/vol-00000002", **after}
    unknown = {"a.it": dict.fromkeys(first, UNKNOWN_TEXT)}
    again = {"a.it": {"action": "update", "before": {unsettled: 1}, "after": {unsettled: 2}}} if unsettled else {}
    return {
        "create": Step({"a.it": "create"}, unknown, {"a.it": first}),
        "update": Step({"a.it": "no-op"}, {"a.it": first}, {"a.it": first}),
        "replace": Step({"a.it": action}, unknown, {"a.it": last}, again),
    }


def compared(real, mock, *corrections):
    comparison = Comparison(corrections, [])
    comparison.add(real, mock)
    return {topic for topic in Topic if comparison.disagreements(topic)}, comparison.needless_corrections()


@pytest.mark.parametrize(
    ("mock", "topics"),
    [
        (life(), set()),
        (life("update"), {Topic.ACTIONS}),
        (life(unsettled="type"), {Topic.SETTLING}),
        (life(id="vol-00000001", arn="arn:volume/vol-00000001"), {Topic.CHANGES}),
        (life(type="gp3"), {Topic.DEFAULTS, Topic.CHANGES}),
        (life(key="made up"), {Topic.EMPTY}),
        (life(arn="arn:volume/vol-00000003"), {Topic.FORMS}),
    ],
)
def test_each_kind_of_disagreement_is_found(mock, topics):
    assert compared(life(), mock) == (topics, [])


@pytest.mark.parametrize(
    ("real", "correction", "topics", "needless"),
    [
        (life(), Default("a.type", "gp3", ""), {Topic.DEFAULTS}, []),
        (life(), Default("a.type", "gp2", ""), set(), ["a.type (Default)"]),
        (life(), Form("a.id", "volume-<[0-9]+>", ""), {Topic.FORMS}, []),
        (life(), Form("a.id", "vol-<[0-9]+>", ""), set(), ["a.id (Form)"]),
        (life(type="gp3"), Choice("a.type", "gp<[23]>", ""), set(), []),
        (life(), Changes("a.type", "replace", True, ""), {Topic.CHANGES}, []),
        (life(unsettled="type"), Settles("a.type", ""), set(), []),
        (life(unsettled="key"), Settles("a.type", ""), {Topic.SETTLING}, ["a.type (Settles)"]),
    ],
)
def test_the_mock_is_held_to_a_correction(real, correction, topics, needless):
    assert compared(real, life(), correction) == (topics, needless)
