"""A CI job reaches its time limit in the middle of an apply on `http` state."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

STACK = Path(__file__).parent / "stack"


def test_a_kill_loses_finished_work_and_leaves_the_lock(job):
    server = job.state_server()
    ws = job.workspace(STACK, backend=server)
    apply = ws.start_apply()
    apply.wait_for("apply_start", "time_sleep.slow")

    lost = apply.kill().unrecorded
    assert "random_pet.finished" in lost
    assert "random_pet.finished" not in ws.state
    assert server.lock
    # A pet and a sleep leave nothing behind. Without this, teardown would report them as leaked.
    ws.forget_unrecorded(*lost)


def test_an_interrupt_keeps_it_and_frees_the_lock(job):
    server = job.state_server()
    ws = job.workspace(STACK, backend=server)
    apply = ws.start_apply()
    apply.wait_for("apply_start", "time_sleep.slow")

    assert apply.interrupt().interrupted
    assert "random_pet.finished" in ws.state
    assert not server.lock


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["TERM", "KILL"])
def test_tfharness_run_makes_any_stop_an_interrupt(tf, plain_env, stop):
    server = tf.state_server()
    ws = tf.workspace(STACK, backend=server)
    ws.init()
    supervised = [sys.executable, "-m", "pytest_tfharness", "run", "--timeout", "1h45m", "--grace", "10m", "--"]
    command = [*supervised, tf.engine.path, "apply", "-auto-approve", "-no-color"]

    with subprocess.Popen(command, cwd=ws.path, env=plain_env, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("time_sleep.slow: Creating"))
        run.send_signal(stop)
        assert "Interrupt received" in run.stdout.read()

    assert "random_pet.finished" in ws.state
    assert not server.lock
