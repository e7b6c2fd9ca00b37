"""A command means the same however it is spelt or started, and whatever ran before it."""

import gc

import pytest

from pytest_tfharness import Harness, OutputUnavailable, TerraformError, UsageError
from pytest_tfharness.model.state import empty_state, parse_state
from tests.config.folders import write
from tests.engine_turns import on_one_engine
from tests.stack_texts import FILE, PET, require_destroy

PETS = 'resource "random_pet" "a" {}\nresource "random_pet" "b" {}\noutput "b" { value = random_pet.b.id }\n'
DESTROYS = {
    "background": lambda ws: ws.start_destroy().wait(),
    "by hand": lambda ws: ws.run("destroy", "-auto-approve"),
    "a flag": lambda ws: ws.run("apply", "--destroy", "-auto-approve"),
    "saved plan": lambda ws: ws.apply(ws.plan(destroy=True)),
}


@pytest.mark.parametrize("how", DESTROYS)
def test_a_probe_follows_every_destroy(tf, how):
    ws = tf.workspace(hcl=PETS)
    ws.probe("random_pet", lambda resource: True)
    ws.apply()
    with pytest.raises(AssertionError, match="the probe still finds 2 resources"):
        DESTROYS[how](ws)


@pytest.mark.parametrize("how", ["two dashes", "environment", "saved plan"])
def test_a_targeted_apply_leaves_outputs_unavailable(tf, how):
    ws = tf.workspace(hcl=PETS, env={"TF_CLI_ARGS_apply": "-target=random_pet.a"} if how == "environment" else None)
    if how == "saved plan":
        ws.run("plan", "-out", "saved", "-target", "random_pet.a")
    ws.run("apply", "-auto-approve", *{"two dashes": ["--target=random_pet.a"], "saved plan": ["./saved"]}.get(how, []))
    with pytest.raises(OutputUnavailable, match="only part"):
        ws.outputs["b"]


def test_teardown_gets_a_variable_that_only_the_environments_flags_gave(tf, tmp_path):
    with tf.workspace(hcl=FILE, env={"TF_CLI_ARGS_apply": f"-var path={tmp_path}/made"}) as ws:
        ws.apply()
        assert (tmp_path / "made").exists()
    assert not (tmp_path / "made").exists()


@on_one_engine
def test_a_shared_stack_cannot_change_its_named_workspace(tf):
    with pytest.raises(UsageError, match="read-only"):
        tf.shared("fixed", hcl=PETS).run("workspace", "new", "other")


@on_one_engine
def test_a_shared_stack_has_one_definition(tf):
    tf.shared("defined", hcl=PETS)
    with pytest.raises(UsageError, match="different destroy_imported"):
        tf.shared("defined", hcl=PETS, destroy_imported=True)


@on_one_engine
def test_results_are_a_whole_mapping(tf):
    results = tf.apply_all(tf.workspace(hcl=PETS, name="net"))
    assert ("net" in results, "other" in results, results.get("net").ok, results.get("other")) == (
        True,
        False,
        True,
        None,
    )


def test_a_failed_command_is_false(tf):
    ws = tf.workspace(hcl='output "x" { value = nothing.here }')
    assert not ws.apply(check=False)
    assert not ws.plan(check=False)
    assert tf.workspace(hcl="locals {}").plan()


def test_a_plan_started_in_the_background_can_be_read_and_applied(tf):
    ws = tf.workspace(hcl=PET)
    plan = ws.start_plan(vars={"length": 3}).plan()
    assert plan.actions == {"random_pet.name": "create"}
    ws.apply(plan)
    assert ws.outputs["name"].count("-") == 2

    failing = ws.start_plan(vars={"length": "many"})
    assert not failing.plan(check=False)
    with pytest.raises(TerraformError, match="number"):
        failing.plan()


@on_one_engine
def test_a_harness_can_be_closed(tf, tmp_path):
    own = Harness(engine=tf.engine.path)
    own.workspace(hcl=FILE, vars={"path": tmp_path / "made"}).apply()
    own.close()
    assert not (tmp_path / "made").exists()
    with pytest.raises(UsageError, match="pytest opens and closes"):
        tf.close()


REFUSING = """
variable "engine" {
  validation {
    condition     = var.engine == "mysql"
    error_message = "Neither postgres nor ${var.engine} is supported."
  }
}
"""


def test_an_error_hides_only_the_secrets_that_its_stack_has(tf):
    secrets = {"passwords": ["postgres", "passed-on-by-hand"]}
    tf.workspace(hcl='variable "passwords" { sensitive = true }', vars=secrets).validate()
    with pytest.raises(TerraformError, match=r"Neither postgres nor \(sensitive\)"):
        tf.workspace(hcl=REFUSING, vars={"engine": "passed-on-by-hand"}).plan()


@pytest.mark.parametrize("step", ["assert_idempotent", "assert_no_drift", "destroy"])
def test_a_variable_that_an_upgrade_drops_is_not_taken_up_again(tf, tmp_path, step):
    write(tmp_path, {"v1/main.tf": 'variable "legacy" {}\n' + PETS, "v2/main.tf": PETS})
    ws = tf.workspace(tmp_path / "v1")
    ws.apply(vars={"legacy": True})
    ws.use_source(tmp_path / "v2")
    getattr(ws, step)()
    assert len(ws.state) == (0 if step == "destroy" else 2)
    require_destroy(ws)


@on_one_engine
def test_reading_states_in_many_threads_leaves_the_garbage_collector_on(tf):
    def read():
        for _ in range(2000):
            parse_state(empty_state(), "it")

    assert [outcome.error for outcome in tf.race(*[read] * 4)] == [None] * 4
    assert gc.isenabled()


@pytest.mark.tfharness(terraform=">=1.14", opentofu=False)
def test_an_events_action_is_text_or_none(tf):
    hcl = """
    action "local_command" "hello" {
      config { command = "true" }
    }
    resource "terraform_data" "it" {
      lifecycle {
        action_trigger {
          events  = [after_create]
          actions = [action.local_command.hello]
        }
      }
    }
    """
    events = tf.workspace(hcl=hcl).apply().events
    assert [event.action for event in events if event.type == "action_start"] == [None]
