"""However pytest ends, and whatever it was doing, the resources go and no process stays."""

import os
import signal

import psutil
import pytest

from tests.scene import Scene

pytestmark = [pytest.mark.slow, pytest.mark.alternate]

MOMENTS = ["apply", "test", "destroy"]
STOPPING = "stopping and cleaning up"


def let_go(scene, moment):
    """Let a held engine go on. An apply must first have been interrupted, or nothing would be in flight."""
    if moment == "apply":
        scene.await_interrupt()
    if moment != "test":
        scene.release(moment)


def assert_nothing_was_cut_short(scene, moment):
    # The provider makes this folder as it finishes the held create, so that was recorded and then destroyed.
    assert (scene.cloud / "late").is_dir()
    if moment != "apply":
        assert (scene.gates / "destroys").read_text() == "\n"


def stop_politely(project, number, moment, *args, whole_group):
    scene = Scene(project, hold=moment)
    process = scene.start(*args)
    scene.reach(moment)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    if moment != "test":
        scene.await_words(STOPPING)
    let_go(scene, moment)
    result = scene.finish()
    scene.assert_clean()
    assert result.returncode == pytest.ExitCode.INTERRUPTED, result.stdout
    assert "INTERNALERROR" not in result.stdout
    assert "Traceback" not in result.stdout
    assert_nothing_was_cut_short(scene, moment)


def kill(project, send, moment, *args):
    scene = Scene(project, hold=moment)
    process = scene.start(*args)
    scene.reach(moment)
    send(process.pid, signal.SIGKILL)
    assert scene.finish().returncode == -signal.SIGKILL
    let_go(scene, moment)
    scene.assert_clean_soon()
    assert_nothing_was_cut_short(scene, moment)


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_is_cleaned_up_after_before_pytest_exits(project, name, moment):
    stop_politely(project, signal.Signals[name], moment, whole_group=name != "SIGTERM")


@pytest.mark.parametrize(
    ("name", "moment", "whole_group"),
    [
        ("SIGTERM", "apply", False),
        ("SIGTERM", "destroy", False),
        ("SIGHUP", "test", False),
        ("SIGINT", "apply", False),
        ("SIGINT", "destroy", True),
        ("SIGTERM", "test", True),
    ],
)
def test_the_xdist_controller_waits_for_its_workers_to_clean_up(one_project, name, moment, whole_group):
    stop_politely(one_project, signal.Signals[name], moment, "-n2", whole_group=whole_group)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_second_ctrl_c_returns_the_prompt_while_cleanup_goes_on(project, moment):
    held = "apply" if moment == "apply" else "destroy"
    scene = Scene(project, hold={moment, held})
    scene.start()
    scene.reach(moment)
    scene.ctrl_c()
    scene.await_words(STOPPING)
    if moment == "test":
        scene.reach("destroy")
    scene.ctrl_c()
    result = scene.finish()

    assert result.returncode == pytest.ExitCode.INTERRUPTED, result.stdout
    assert "cleanup goes on in the background" in result.stdout
    assert scene.resources()
    let_go(scene, held)
    scene.assert_clean_soon()
    assert_nothing_was_cut_short(scene, moment)


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["pid", "group"])
def test_the_supervisor_cleans_up_after_sigkill(project, send, moment):
    kill(project, send, moment)


def test_native_providers_finish_their_create_after_sigkill(project):
    kill(project, os.killpg, "apply", "--tfh-providers=native")


def test_native_providers_finish_their_create_after_ctrl_c(project):
    stop_politely(project, signal.SIGINT, "apply", "--tfh-providers=native", whole_group=True)


def test_workers_clean_up_when_the_xdist_controller_is_killed(one_project):
    kill(one_project, os.kill, "apply", "-n1")


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_crashed_worker_is_cleaned_up_after_before_the_controller_exits(project, moment):
    scene = Scene(project, hold=moment)
    scene.start("-n1", "--max-worker-restart=0")
    scene.reach(moment)
    (worker,) = psutil.Process(scene.pytest.pid).children()
    worker.kill()
    let_go(scene, moment)
    result = scene.finish()

    assert result.returncode == 1, result.stdout
    assert "crashed" in result.stdout
    assert not scene.resources()
    scene.assert_clean_soon()
    assert_nothing_was_cut_short(scene, moment)


@pytest.mark.parametrize("moment", ["apply", "test"])
def test_a_failed_assertion_is_cleaned_up_after(project, moment):
    test = f"""
    def test_it(tf):
        apply = tf.workspace("stack", vars=VARS).start_apply()
        {"apply.wait()" * (moment == "test")}
        pause()
        assert 1 == 2
    """
    scene = Scene(project, test, hold={moment, "test"})
    scene.start()
    scene.reach(moment)
    scene.release("test")
    let_go(scene, moment)
    result = scene.finish()

    assert "1 failed in" in result.stdout
    scene.assert_clean()
    assert_nothing_was_cut_short(scene, moment)


def test_an_apply_that_fails_halfway_is_cleaned_up_after(project):
    scene = Scene(project)
    (scene.gates / "apply").unlink()
    scene.start()
    result = scene.finish()

    assert "1 failed in" in result.stdout
    assert "local_file.slow" in result.stdout
    assert scene.cloud.is_dir()
    scene.assert_clean()


@pytest.mark.parametrize("moment", ["test", "destroy"])
def test_sweep_cleans_up_when_the_supervisor_is_killed_too(project, moment):
    scene = Scene(project, hold=moment)
    scene.start()
    scene.reach(moment)
    scene.kill_everything()
    (scene.gates / moment).unlink()
    (scene.gates / moment).touch()
    assert scene.resources() == ["first", "slow"]

    swept = project.tfharness("sweep", "--yes")

    assert swept.returncode == 0, swept.stdout
    scene.assert_clean_soon()
    assert list(project.home.glob("runs/[0-9]*")) == []


def test_sweep_lets_an_orphaned_engine_record_its_create(project):
    scene = Scene(project, hold="apply")
    scene.start("--tfh-providers=native")
    scene.reach("apply")
    scene.kill_everything()

    sweep = project.start("pytest_tfharness", "sweep", "--yes")
    let_go(scene, "apply")

    assert project.finish(sweep).returncode == 0, sweep.log.read_text()
    scene.assert_clean()
    assert_nothing_was_cut_short(scene, "apply")


def test_sweep_stops_processes_that_the_supervisor_had_no_time_to_record(one_project):
    scene = Scene(one_project, hold="apply")
    scene.start()
    scene.reach("apply")
    scene.kill_everything()
    for record in one_project.home.glob("runs/*/processes/*"):
        record.unlink()
    assert one_project.processes()

    one_project.tfharness("sweep", "--yes")

    assert one_project.processes() == []
    assert scene.resources() == []


def test_sweep_reports_the_create_that_died_with_the_relay(project):
    scene = Scene(project, hold="apply")
    scene.start()
    scene.reach("apply")
    scene.kill_everything()

    swept = project.tfharness("sweep", "--yes")

    assert swept.returncode == 1, swept.stdout
    assert "local_file.slow: its creation started" in swept.stdout
    assert scene.resources() == []
    assert scene.run_printed(swept.stdout, "sweep --yes --forget-unrecorded").returncode == 0
    scene.assert_clean_soon()


def test_a_supervisor_that_is_told_to_stop_cleans_up_first(one_project):
    scene = Scene(one_project, hold="apply")
    scene.start()
    scene.reach("apply")
    scene.supervisor().terminate()
    let_go(scene, "apply")

    assert scene.finish().returncode == 1
    scene.assert_clean_soon()


def test_pytest_fails_with_the_sweep_command_when_its_supervisor_is_killed(one_project):
    scene = Scene(one_project, hold="test")
    scene.start()
    scene.reach("test")
    scene.supervisor().kill()
    scene.release("test")
    result = scene.finish()

    assert result.returncode == 1, result.stdout
    assert scene.run_printed(result.stdout, "sweep --yes").returncode == 0
    scene.assert_clean_soon()
