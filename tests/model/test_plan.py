from pytest_tfharness import Plan, Result
from pytest_tfharness.model.changes import describe
from pytest_tfharness.model.plan import drifted


def plan_with_drift(before, after, **marks):
    change = {"actions": ["update"], "before": before, "after": after, **marks}
    raw = {"resource_drift": [{"address": "a.b", "type": "a", "change": change}]}
    return Plan("stack", raw, Result(("plan",), 0, 0.0, 0.0))


def test_null_turning_into_an_empty_collection_is_not_drift():
    before = {"tags": None, "rules": [{"ports": None}]}
    assert plan_with_drift(before, {"tags": {}, "rules": [{"ports": []}]}).drift == {}


def test_other_falsy_values_are_drift():
    for before, after in [(None, ""), (None, 0), (None, False), (0, False), (None, {"a": None}), ([], [None])]:
        assert plan_with_drift({"it": before}, {"it": after}).drift == {"a.b": "update"}


def test_drift_names_the_attribute_and_hides_a_sensitive_one_however_short():
    before, after = {"tags": None, "size": [1], "pin": 1}, {"tags": {}, "size": [2], "pin": 2}
    plan = plan_with_drift(before, after, after_sensitive={"pin": True})
    assert describe(drifted(plan), only_real=True).split("\n")[1:] == [
        "  update   a.b",
        "           pin: (sensitive) -> (sensitive)",
        "           size[0]: 1 -> 2",
    ]
