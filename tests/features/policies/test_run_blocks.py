"""The plans that stand for what the engine's `test` does not show."""

import pytest

from pytest_tfharness.features.policies.run_blocks import plan_between, with_planned_values


def state(values):
    resource = {"address": "module.m.a.b", "mode": "managed", "type": "a", "name": "b", "values": values}
    return {"root_module": {"child_modules": [{"address": "module.m", "resources": [resource]}]}} if values else {}


@pytest.mark.parametrize(
    ("before", "after", "actions"),
    [
        (None, {"id": 1}, ["create"]),
        ({"id": 1}, None, ["delete"]),
        ({"id": 1}, {"id": 1}, ["no-op"]),
        ({"id": 1}, {"id": 1, "size": 2}, ["update"]),
        ({"id": 1}, {"id": 2}, ["delete", "create"]),
    ],
)
def test_the_action_follows_from_the_two_states(before, after, actions):
    (found,) = plan_between(state(before), state(after))["resource_changes"]
    assert (found["module_address"], found["change"]["actions"], found["change"]["after"]) == (
        "module.m",
        actions,
        after,
    )


def test_planned_values_nest_as_the_modules_do():
    inner = 'module.a["x.module.y"].module.b'
    changes = [{"name": "kept", "module_address": inner, "change": {"after": {"n": 1}}}, {"change": {"after": None}}]
    (outer,) = with_planned_values({"resource_changes": changes})["planned_values"]["root_module"]["child_modules"]
    assert outer == {
        "address": 'module.a["x.module.y"]',
        "child_modules": [
            {"address": inner, "resources": [{"name": "kept", "values": {"n": 1}, "sensitive_values": None}]}
        ],
    }
