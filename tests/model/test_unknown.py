"""No check of a value that is not known until apply can pass."""

import operator
from unittest.mock import ANY

import pytest

from pytest_tfharness import UNKNOWN, Plan, Result
from pytest_tfharness.model.changes import differences, is_real

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("compare", COMPARISONS)
def test_every_comparison_raises_from_either_side(compare):
    for other in ("0.0.0.0/0", 22, None, [], UNKNOWN):
        for sides in ((UNKNOWN, other), (other, UNKNOWN)):
            with pytest.raises(TypeError, match="not known until apply"):
                compare(*sides)


@pytest.mark.parametrize(
    "check",
    [
        lambda: "0.0.0.0/0" not in ["10.0.0.0/8", UNKNOWN],
        lambda: "0.0.0.0/0" not in UNKNOWN,
        lambda: UNKNOWN not in ("0.0.0.0/0", "::/0"),
        lambda: UNKNOWN not in {"0.0.0.0/0", "::/0"},
        lambda: {"0.0.0.0/0"}.isdisjoint([UNKNOWN]),
        lambda: {"cidr": UNKNOWN} != {"cidr": "0.0.0.0/0"},
    ],
)
def test_a_container_hides_nothing(check):
    with pytest.raises(TypeError, match="not known until apply"):
        check()


def test_a_whole_value_can_still_be_spelt_out():
    after = {"id": UNKNOWN, "size": 2}
    assert after == {"id": UNKNOWN, "size": 2} == {"id": ANY, "size": 2}


def test_a_plan_with_an_unknown_in_a_security_rule_fails_its_check(tf):
    stack = """
        resource "terraform_data" "office" { input = "0.0.0.0/0" }
        resource "terraform_data" "rule" { input = [terraform_data.office.output] }
    """
    after = tf.workspace(hcl=stack).plan()["terraform_data.rule"].after
    with pytest.raises(TypeError, match="cannot be compared"):
        assert "0.0.0.0/0" not in after["input"]
    with pytest.raises(AssertionError) as failed:
        assert {"size": 1, "id": after["id"]} == {"size": 2, "id": "x"}
    assert "{'id': (known after apply)} != {'id': 'x'}" in str(failed.value)


def test_our_own_comparisons_take_it_for_a_difference():
    before, after = {"a": 1, "b": [1], "c": [1], "d": None}, {"a": UNKNOWN, "b": [UNKNOWN], "c": [UNKNOWN, 2]}
    found = list(differences(before, {**after, "d": UNKNOWN}))
    assert [at for at, old, new in found if is_real(old, new)] == [("a",), ("b", 0), ("c",), ("d",)]

    change = {"actions": ["update"], "before": before, "after": {"c": [None, 2]}}
    change["after_unknown"] = {"a": True, "c": [True, False]}
    raw = {"resource_changes": [{"address": "a.b", "type": "a", "change": change}]}
    plan = Plan("stack", raw, Result(("plan",), 0, 0.0, 0.0))
    assert plan.snapshot()["resources"]["a.b"]["after"] == {"a": str(UNKNOWN), "c": [str(UNKNOWN), 2]}
    assert "c: [1] -> [(known after apply), 2]" in str(plan)
