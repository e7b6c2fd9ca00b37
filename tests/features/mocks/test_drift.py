"""`ws.drift` and `ws.vanish` change a mocked object behind the engine's back."""

import pytest

from pytest_tfharness import UsageError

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
