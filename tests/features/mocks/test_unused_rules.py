"""A rule of `returns()` that is never chosen fails the test."""

import re

import pytest

from pytest_tfharness import UNKNOWN, Harness
from pytest_tfharness.features.mocks.rules import _holds
from tests import tools

STACK = 'data "aws_ami" "it" { owners = ["self"] }\nresource "aws_s3_bucket" "it" { bucket = "logs" }'


def test_each_rule_that_was_never_chosen_is_named():
    tf = Harness(engine=tools.TERRAFORM)
    ws = tf.workspace(hcl=STACK, mock="aws")
    aws = ws.provider("aws")
    aws.returns("aws_ami", {"id": "ami-1"})
    aws.returns("aws_s3_bucket", {"arn": "arn:aws:s3:::x"}, where={"bucket": "log"})
    aws.returns("data.aws_ami", {"id": "ami-overruled"})
    aws.returns("data.aws_ami", {"id": "ami-2"})
    ws.apply()
    with pytest.raises(AssertionError) as failed:
        tf.close()
    unused = re.findall(r'test_unused_rules\.py:\d+: the rule returns\("(.*)"\) was never', str(failed.value))
    assert unused == ["aws_ami", "aws_s3_bucket", "data.aws_ami"]


def test_an_unknown_part_meets_no_condition():
    known = {"tags": {"Name": "a", "Owner": UNKNOWN}, "ids": [UNKNOWN]}
    assert _holds(known, {"tags": {"Name": "a"}})
    assert not any(_holds(known, where) for where in ({"tags": {"Owner": "b"}}, {"ids": ["b"]}, {"ids": "b"}))
