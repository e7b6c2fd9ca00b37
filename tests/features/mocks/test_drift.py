"""`ws.drift` and `ws.vanish` change a mocked object behind the engine's back."""

import re

import pytest

from pytest_tfharness import Harness, UsageError
from tests import tools

STACK = """
resource "aws_sqs_queue" "it" {
  name = "jobs"
  tags = { Team = "shop" }
}
resource "aws_sns_topic" "it" { name = "alerts" }
data "aws_region" "it" {}
resource "terraform_data" "real" {}
"""


def test_a_refresh_finds_the_drift_and_an_apply_mends_it(tf):
    ws = tf.workspace(hcl=STACK, mock="aws")
    ws.apply()
    ws.drift("aws_sqs_queue.it", {"tags": {"Team": "bank"}})
    ws.drift("aws_sqs_queue.it", {"visibility_timeout_seconds": 60})
    ws.vanish("aws_sns_topic.it")
    assert ws.plan(refresh=False).empty

    plan = ws.plan()
    assert plan.drift == {"aws_sqs_queue.it": "update", "aws_sns_topic.it": "delete"}
    assert plan.actions == {"aws_sqs_queue.it": "update", "aws_sns_topic.it": "create"}
    change = plan["aws_sqs_queue.it"]
    assert {name: (old, change.after[name]) for name, old in change.before.items() if old != change.after[name]} == {
        "tags": ({"Team": "bank"}, {"Team": "shop"}),
        "tags_all": ({"Team": "bank"}, {"Team": "shop"}),
        "visibility_timeout_seconds": (60, 30),
    }

    ws.apply(plan)
    settled = ws.plan()
    assert (settled.empty, settled.drift) == (True, {})


@pytest.fixture(scope="module")
def applied(one_tf):
    with one_tf.workspace(hcl=STACK, mock="aws") as ws:
        ws.apply()
        yield ws


@pytest.mark.parametrize(
    ("address", "values", "error"),
    [
        ("aws_sqs_queue.its", {"name": "a"}, 'no resource aws_sqs_queue.its.*"aws_sqs_queue.it"'),
        ("aws_sqs_queue.it", {"delay_second": 5}, 'no attribute "delay_second".*"delay_seconds"'),
        ("aws_sqs_queue.it", {"delay_seconds": "5"}, "takes a number"),
        ("aws_sqs_queue.it", {"name": "jobs"}, "has those values already"),
        ("aws_sqs_queue.it", ["name"], "must map attributes to values"),
        ("data.aws_region.it", {"name": "a"}, "is a data source"),
        ("terraform_data.real", {"id": "a"}, "needs a mock"),
    ],
)
def test_a_drift_that_no_refresh_could_find_is_refused(applied, address, values, error):
    with pytest.raises((UsageError, KeyError), match=f"(?s){error}"):
        applied.drift(address, values)


def test_a_change_that_only_teardown_saw_fails_the_test():
    tf = Harness(engine=tools.TERRAFORM)
    # With a condition, teardown runs the engine.
    checked = 'output "it" {\n value = 1\n precondition {\n condition = path.root != ""\n error_message = "No."\n}\n}'
    with tf.workspace(hcl=STACK + checked, mock="aws") as ws:
        ws.apply()
        ws.drift("aws_sqs_queue.it", {"delay_seconds": 1})
        ws.vanish("aws_sns_topic.it")
        ws.plan(targets="aws_sqs_queue.it")
        ws.drift("aws_sqs_queue.it", {"delay_seconds": 2})
    with pytest.raises(AssertionError) as failed:
        tf.close()
    unseen = re.findall(r"test_drift\.py:\d+: no command saw the (\S+ of \S+)", str(failed.value))
    assert unseen == ["vanish() of aws_sns_topic.it", "drift() of aws_sqs_queue.it"]
