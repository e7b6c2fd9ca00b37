"""Commands in the background, and stopping them."""

import contextlib
import os
import time

import psutil
import pytest

from pytest_tfharness import CleanupFailed, CommandTimeout, Harness, TerraformError
from tests.project import until
from tests.scene import Scene

pytestmark = pytest.mark.alternate

PETS = """
resource "random_pet" "first" {}
resource "random_pet" "second" { prefix = random_pet.first.id }
"""
CHILDREN = """
variable "pid" {}
resource "terraform_data" "script" {
  provisioner "local-exec" {
    command     = "sleep 600 >/dev/null 2>&1 & echo $! > \\"$PID.new\\"; mv \\"$PID.new\\" \\"$PID\\"; wait"
    environment = { PID = var.pid }
  }
}
"""


@pytest.fixture
def stuck(project):
    """Its create of local_file.slow ends only when the test says so."""
    return Scene(project, hold="apply")


def gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def test_wait_for_sees_past_events_and_fails_once_the_command_has_ended(tf):
    apply = tf.workspace(hcl=PETS).start_apply()
    result = apply.wait()

    assert result.ok
    assert not apply.running
    assert apply.wait_for("apply_complete", "random_pet.first").action == "create"
    with pytest.raises(
        TerraformError, match=r"(?s)apply succeeded before any apply_start for random_pet.x.*pet.second"
    ):
        apply.wait_for("apply_start", "random_pet.x")
    assert apply.interrupt() is result
    assert apply.kill() is result


def test_wait_for_gives_the_error_of_a_command_that_fails_first(tf):
    plan = tf.workspace(hcl='output "x" { value = file("absent.txt") }').start_plan()

    with pytest.raises(TerraformError, match=r"absent\.txt"):
        plan.wait_for("planned_change")
    assert plan.wait().exit_code == 1


def test_interrupt_keeps_finished_resources(tf):
    ws = tf.workspace(hcl=PETS)
    held = ws.provider("random").hold("create", nth=2)
    apply = ws.start_apply()
    held.wait()
    with pytest.raises(AssertionError, match=r"no apply_complete for random_pet\.second in"):
        apply.wait_for("apply_complete", "random_pet.second", timeout=0.05)

    result = apply.interrupt()

    assert (result.ok, result.interrupted, result.killed) == (False, True, False)
    assert "random_pet.first" in ws.state


def test_a_command_stopped_as_it_starts_never_looks_successful(tf):
    ws = tf.workspace(hcl=PETS)
    with ws.provider("random").hold("create") as held:
        assert not ws.start_apply().interrupt().ok
        # The hold only keeps the apply from finishing first, and the interrupt usually comes before it is needed.
        print("held:", held.sprung)

    assert ws.apply().ok


def test_teardown_fails_for_a_create_that_outlasts_the_kill_and_the_grace(stuck, monkeypatch):
    monkeypatch.setenv("TFH_HOME", str(stuck.project.home))

    def kill_an_apply():
        with Harness(engine=stuck.project.env["TFH_ENGINE"], grace=1) as own:
            apply = own.workspace(stuck.project.folder / "stack", vars=stuck.vars).start_apply()
            stuck.reach("apply", alive=lambda: apply.running)
            result = apply.kill()
            assert (result.ok, result.killed) == (False, True)
            assert "local_file.slow" in result.unrecorded

    with pytest.raises(CleanupFailed, match=r"local_file\.slow: its creation started"):
        kill_an_apply()
    assert len(stuck.project.workspaces()) == 1
    assert stuck.project.processes() == []


def test_a_killed_command_leaves_no_lock_in_the_way_of_teardown(tf):
    server = tf.state_server()
    with tf.workspace(hcl=PETS, backend=server) as ws:
        ws.apply()
        held = ws.provider("random").hold("delete")
        destroy = ws.start_destroy()
        held.wait()
        assert destroy.kill().killed
        assert server.lock

    assert not server.snapshots[-1]


def test_an_interrupt_that_overtakes_a_create_still_stops_it(tf):
    """No order can be forced between two goroutines of a provider. Under this load about one try in ten overtakes."""

    def interrupt_at_once():
        for _ in range(3):
            apply = tf.workspace(hcl='resource "time_sleep" "slow" { create_duration = "1h" }').start_apply()
            while apply.running and not any(event.type == "apply_start" for event in apply.events):
                pass
            result = apply.interrupt()
            assert (result.interrupted, result.killed) == (True, False)

    assert [outcome.error for outcome in tf.race(*[interrupt_at_once] * 4)] == [None] * 4


def test_a_timeout_names_what_was_in_progress_and_sweeps_the_children(tf, tmp_path):
    ws = tf.workspace(hcl=CHILDREN, vars={"pid": tmp_path / "pid"})
    # On a slow machine, the time may run out before the provisioner has started.
    for seconds in (1.5, 5, 30):
        with pytest.raises(CommandTimeout, match="timed out after") as caught:
            ws.apply(timeout=seconds)
        if (tmp_path / "pid").exists():
            break

    assert caught.value.in_progress == ["terraform_data.script"]
    assert "In progress: terraform_data.script" in str(caught.value)
    until(lambda: gone(int((tmp_path / "pid").read_text())), "the provisioner's child to end")


def test_an_engine_that_outstays_its_grace_is_killed_and_its_state_is_restored(stuck, monkeypatch):
    monkeypatch.setenv("TFH_HOME", str(stuck.project.home))
    with Harness(engine=stuck.project.env["TFH_ENGINE"], grace=2) as own:
        ws = own.workspace(stuck.project.folder / "stack", vars=stuck.vars)
        ws.apply(targets="local_file.first")
        apply = ws.start_apply()
        stuck.reach("apply", alive=lambda: apply.running)
        # A stopped engine neither heeds the interrupt nor mends the file, as if it hung in the middle of a write.
        (engine,) = (p for p in stuck.project.processes() if p.exe() == os.path.realpath(own.engine.path))
        engine.suspend()
        until(lambda: engine.status() == psutil.STATUS_STOPPED, "the engine to stop")
        (ws.path / "terraform.tfstate").write_bytes(b"")
        started = time.monotonic()

        result = apply.interrupt()

        assert time.monotonic() - started >= 2
        assert (result.interrupted, result.killed, result.unrecorded) == (True, True, ["local_file.slow"])
        assert list(ws.state) == ["local_file.first"]
        ws.forget_unrecorded("local_file.slow")

    assert stuck.resources() == []
    assert stuck.project.processes() == []
