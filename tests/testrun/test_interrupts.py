"""Ctrl-C at awkward moments, ignored signals, forks, and harnesses outside pytest."""

import os
import signal

import pytest

from tests.project import passed, until
from tests.scene import PRELUDE, Scene

STOPPING = "stopping and cleaning up"


def test_the_engine_gets_one_interrupt_however_many_we_get(project):
    scene = Scene(project, hold="apply")
    process = scene.start()
    scene.reach("apply")
    supervisor = scene.supervisor()

    scene.ctrl_c()
    scene.await_words(STOPPING)
    with scene.await_interrupt().open() as output:
        until(lambda: process.poll() is not None or scene.ctrl_c(), "pytest to exit")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            supervisor.send_signal(number)
        scene.release("apply")
        scene.assert_clean_soon()
        said = output.read()

    assert said.count("Interrupt received") == 1
    assert "Two interrupts" not in said
    assert 'waiting for apply of "stack"' in process.log.read_text()
    assert "local_file.slow. Press Ctrl-C again" in process.log.read_text()


def test_the_engine_is_interrupted_although_pytest_ignores_sigint_and_sighup(project):
    scene = Scene(project, hold="apply")
    process = scene.start(ignoring=(signal.SIGINT, signal.SIGHUP))
    scene.reach("apply")
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        process.send_signal(number)
    scene.await_interrupt()
    scene.release("apply")

    assert "KeyboardInterrupt: SIGTERM" in scene.finish().stdout
    scene.assert_clean()


def test_a_second_sigterm_does_not_cut_cleanup_short(one_project):
    scene = Scene(one_project, hold=("test", "destroy"))
    process = scene.start()
    scene.reach("test")
    process.terminate()
    scene.reach("destroy")
    process.terminate()
    process.send_signal(signal.SIGHUP)
    scene.release("destroy")

    assert scene.finish().returncode == pytest.ExitCode.INTERRUPTED
    scene.assert_clean()


FIXTURES = """
@pytest.fixture(scope="session")
def emulator():
    yield
    (ROOT / "left-at-shutdown").write_text(repr([p.name for p in (ROOT / "cloud").rglob("*") if p.is_file()]))

@pytest.fixture(scope="module")
def stack(tf, emulator):
    tf.workspace("stack", vars=VARS).apply()
    {setup}
    yield
    {teardown}

def test_it(stack):
    pass
"""


@pytest.mark.parametrize(
    ("name", "phase", "moment"),
    [
        ("SIGINT", "setup", "apply"),
        ("SIGINT", "setup", "test"),
        ("SIGINT", "teardown", "test"),
        ("SIGINT", "teardown", "destroy"),
        ("SIGTERM", "setup", "test"),
    ],
)
def test_an_interrupted_fixture_is_destroyed_before_those_it_depends_on(one_project, name, phase, moment):
    scene = Scene(one_project, FIXTURES.format(**{"setup": "", "teardown": "", phase: "pause()"}), hold=moment)
    scene.start()
    scene.reach(moment)
    os.killpg(scene.pytest.pid, signal.Signals[name])
    if moment != "test":
        scene.await_words(STOPPING)
        scene.release(moment)
    result = scene.finish()

    assert result.returncode == pytest.ExitCode.INTERRUPTED, result.stdout
    assert (one_project.folder / "left-at-shutdown").read_text() == "[]"
    scene.assert_clean()


def test_ctrl_c_during_a_teardown_starts_no_further_test(one_project):
    test = """
    def test_it(tf):
        tf.workspace("stack", vars=VARS).apply()

    def test_next():
        (ROOT / "ran").touch()
    """
    scene = Scene(one_project, test, hold="destroy")
    scene.start()
    scene.reach("destroy")
    scene.ctrl_c()
    scene.await_words('waiting for destroy of "stack"')
    scene.release("destroy")

    assert scene.finish().returncode == pytest.ExitCode.INTERRUPTED
    assert not (one_project.folder / "ran").exists()
    scene.assert_clean()


def test_a_forked_child_that_outlives_pytest_does_not_hold_up_cleanup(one_project):
    test = """
    def test_it(tf):
        tf.workspace("stack", vars=VARS).apply()
        if not os.fork():
            time.sleep(600)
        pause()
    """
    scene = Scene(one_project, test, hold="test")
    scene.start()
    scene.reach("test")
    scene.pytest.kill()
    scene.finish()

    until(lambda: len(one_project.processes()) == 1, "all but the child to end")
    assert scene.resources() == []
    assert one_project.workspaces() == []


def test_a_forked_child_that_ends_leaves_its_parents_work_alone(one_project):
    test = """
    import multiprocessing, signal
    from pytest_tfharness import UsageError

    def leave(ws):
        with ws, pytest.raises(UsageError, match="forked"):
            ws.plan()

    def test_it(tf):
        ws = tf.workspace("stack", vars=VARS)
        with ws.provider("local").hold("create") as held:
            apply = ws.start_apply()
            held.wait()
            fork = multiprocessing.get_context("fork")
            sleeper, leaver = fork.Process(target=time.sleep, args=[600]), fork.Process(target=leave, args=[ws])
            sleeper.start()
            sleeper.terminate()
            leaver.start()
            sleeper.join()
            leaver.join()
            assert (sleeper.exitcode, leaver.exitcode) == (-signal.SIGTERM, 0)
        assert apply.wait().ok
    """
    scene = Scene(one_project, test)
    scene.start()

    passed(scene.finish())
    scene.assert_clean()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_plain_script_is_cleaned_up_after(one_project, name):
    script = "from pytest_tfharness import Harness\nwith Harness() as tf:\n    tf.workspace('stack', vars=VARS).apply()"
    scene = Scene(one_project, hold="apply")
    one_project.write({"script.py": PRELUDE + script})
    scene.start(module="script")
    scene.reach("apply")
    os.killpg(scene.pytest.pid, signal.Signals[name])
    scene.await_interrupt()
    scene.release("apply")

    assert scene.finish().returncode == -signal.Signals[name]
    (scene.assert_clean if name == "SIGINT" else scene.assert_clean_soon)()
    assert (scene.cloud / "late").is_dir()
