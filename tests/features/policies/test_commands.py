"""No route to an apply passes the policies by, and an apply that they allow is as any other."""

import threading

import pytest

from pytest_tfharness import Harness, TerraformError, UsageError
from tests.engine_turns import on_one_engine
from tests.features.policies.rules import STACK, no_bad_plan, no_bad_state

REFUSED = r'(?s)the plan for ".*" breaks the policy no_bad_plan at .*rules.py:\d+:.*a bad value is planned'


def test_the_plan_that_was_seen_is_the_one_applied(tf, policy, tmp_path):
    (source := tmp_path / "value").write_text("seen")
    seen = []

    def plan(workspace, plan):
        seen.append((workspace, plan["terraform_data.it"].after["input"], list(workspace.state)))
        source.write_text("changed since")

    policy(plan=plan, state=lambda workspace, state: seen.append((workspace, state["terraform_data.it"]["output"])))
    ws = tf.workspace(
        hcl='variable "file" {}\n'
        'resource "terraform_data" "it" { input = data.local_file.it.content }\n'
        'data "local_file" "it" { filename = var.file }',
        vars={"file": str(source)},
    )
    ws.apply()
    assert seen == [(ws, "seen", []), (ws, "seen")]


def test_an_apply_gives_the_result_that_it_would_without_a_policy(tf, policy):
    check = 'check "c" {\n assert {\n condition = terraform_data.it.output == ""\n error_message = "No."\n }\n}'

    def apply():
        ws = tf.workspace(hcl=STACK + check, env={"TF_VAR_value": "overridden"})
        result = ws.apply(targets=["terraform_data.it"], vars={"value": "x"}), ws.apply(replace="terraform_data.it")
        return [([w for w in r.command if "-var-file" not in w], sorted(e.type for e in r.events)) for r in result]

    plain, actions = apply(), []
    policy(plan=lambda plan: actions.append(plan.actions["terraform_data.it"]))
    assert apply() == plain
    assert actions == ["create", "replace"]


def apply_a_plan_file(tf, ws):
    with pytest.raises(AssertionError, match=REFUSED):
        ws.run("plan", "-out=saved")
    ws.run("apply", "saved")


def expect_failure(tf, ws):
    with ws.expect_failure():
        ws.start_apply().wait_for("apply_start")


def race(tf, ws):
    raise tf.race(ws.apply)[0].error


ROUTES = {
    "apply": lambda tf, ws: ws.apply(check=False, retry=".*"),
    "plan": lambda tf, ws: ws.plan(check=False),
    "start_apply": lambda tf, ws: ws.start_apply().wait(),
    "start_plan": lambda tf, ws: ws.start_plan().plan(check=False),
    "run apply": lambda tf, ws: ws.run("apply", "-auto-approve", "-var", "value=bad"),
    "run plan": lambda tf, ws: ws.run("plan", "-detailed-exitcode", check=False),
    "twin": lambda tf, ws: ws.twin().apply(),
    "plan file": apply_a_plan_file,
    "expect_failure": expect_failure,
    "race": race,
}


@pytest.mark.alternate
@pytest.mark.parametrize("route", ROUTES)
def test_a_refused_plan_fails_the_test_and_creates_nothing(tf, policy, route):
    policy(plan=no_bad_plan)
    ws = tf.workspace(hcl=STACK, vars={"value": "bad"})
    with pytest.raises(AssertionError, match=REFUSED):
        ROUTES[route](tf, ws)
    assert not ws.state


@on_one_engine
def test_each_plan_is_seen_once_and_no_destroy_is(tf, policy):
    plans, states = [], []
    policy(plan=lambda plan: plans.append(plan), state=lambda state: states.append(len(state)))
    with tf.workspace(hcl=STACK) as ws:
        ws.apply(plan := ws.plan())
        ws.destroy()
    assert (plans, states) == ([plan], [1])


@on_one_engine
def test_a_policy_does_not_approve_in_place_of_the_user(tf, policy):
    policy(plan=no_bad_plan)
    ws = tf.workspace(hcl=STACK)
    assert not ws.run("apply", check=False).ok
    assert not ws.state


@on_one_engine
def test_a_plan_that_fails_is_the_engines_failure(tf, policy):
    policy(plan=no_bad_plan)
    ws = tf.workspace(hcl='variable "n" { type = number }', vars={"n": "text"})
    with pytest.raises(TerraformError, match=r"^apply of stack"):
        ws.apply()


@on_one_engine
def test_the_state_of_a_failed_apply_is_judged(tf, policy):
    policy(state=no_bad_state)
    failing = 'resource "terraform_data" "b" { input = tonumber(terraform_data.it.id) }'
    ws = tf.workspace(hcl=STACK + failing, vars={"value": "bad"})
    with pytest.raises(AssertionError, match=r"(?s)the state of .* is stored.*Besides, the apply"), ws.expect_failure():
        ws.apply()


@on_one_engine
def test_an_apply_that_waits_for_a_policy_can_be_interrupted(tf, policy):
    asked, released = threading.Event(), threading.Event()

    def plan():
        asked.set()
        released.wait(60)

    policy(plan=plan)
    ws = tf.workspace(hcl=STACK)
    operation = ws.start_apply()
    assert asked.wait(60)
    assert operation.interrupt().interrupted
    released.set()
    assert not ws.state


async def never_awaited():
    raise AssertionError


@on_one_engine
@pytest.mark.parametrize(
    ("hook", "why"),
    [(lambda plan: plan["typo.it"], "no resource typo.it"), (lambda: False, "a bool"), (never_awaited, "coroutine")],
)
def test_a_broken_policy_gives_no_verdict(tf, policy, hook, why):
    policy(plan=hook)
    ws = tf.workspace(hcl=STACK)
    with pytest.raises(UsageError, match=f"(?s)could not judge the plan.*{why}"):
        ws.apply()
    assert not ws.state


@on_one_engine
def test_a_policy_does_not_see_its_own_commands_or_those_that_set_the_scene(tf, policy):
    seen = []
    policy(plan=lambda workspace: seen.append(workspace.plan().ok))
    ws = tf.workspace(hcl=STACK)
    ws._runner.under_test = False
    ws.apply()
    assert not seen
    ws._runner.under_test = True
    ws.plan()
    assert seen == [True]


@on_one_engine
def test_a_harness_of_the_tests_own_is_judged(tf, policy):
    policy(plan=no_bad_plan)
    with Harness(engine=tf.engine.path) as own, pytest.raises(AssertionError, match=REFUSED):
        own.workspace(hcl=STACK, vars={"value": "bad"}).apply()
