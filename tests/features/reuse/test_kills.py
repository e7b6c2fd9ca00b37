"""However a `--tfh-reuse` run ends, the next one goes on from there, and a sweep leaves nothing."""

import pytest

from tests.project import passed, until
from tests.scene import Scene

pytestmark = pytest.mark.slow


def swept_clean(scene, *args):
    result = scene.project.tfharness("sweep", "--yes", *args)
    assert result.returncode == 0, result.stdout
    scene.assert_clean_soon()


@pytest.mark.alternate
@pytest.mark.parametrize("victim", ["pytest", "engine", "everything"])
def test_a_run_that_is_killed_in_an_apply_is_continued(project, victim):
    scene = Scene(project, hold="apply")
    scene.start("--tfh-reuse")
    scene.reach("apply")
    if victim == "everything":
        scene.kill_everything()
    elif victim == "pytest":
        scene.pytest.kill()
    else:
        next(process for process in project.processes() if process.cmdline()[1:2] == ["apply"]).kill()
    scene.release("apply")
    scene.finish()
    until(lambda: [row["status"] for row in scene.listed()] == ["reusable"], "the workspace to be given back")

    passed(result := project.pytest("--tfh-reuse"))

    assert scene.resources() == ["first", "slow"]
    assert not (scene.gates / "destroys").exists()
    # The relay died with the supervisor, so nobody heard how that create ended.
    assert ("perhaps also local_file.slow" in result.stdout) == (victim == "everything")
    swept_clean(scene, *(["--forget-unrecorded"] if victim == "everything" else []))
    assert (scene.gates / "destroys").read_text() == "\n"


def test_a_kill_while_the_copy_is_being_replaced_loses_nothing(one_project):
    scene = Scene(one_project)
    passed(one_project.finish(scene.start("--tfh-reuse")))
    # Nothing outside the plugin can hold a run at that moment.
    one_project.write(
        {
            "conftest.py": """
            import os, signal
            from pytest_tfharness.features.reuse import taking_up

            taking_up.carry_over_from_disk = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            """
        }
    )
    for _ in range(2):
        assert one_project.pytest("--tfh-reuse").returncode == -9
        until(lambda: not one_project.processes(), "the supervisor to end")
    assert scene.resources() == ["first", "slow"]
    swept_clean(scene)


def test_a_crashed_workers_test_is_taken_up_by_the_next_run(one_project):
    test = """
    def test_it(tf):
        ws = tf.workspace("stack", vars=VARS)
        if not ws.plan().empty:
            ws.apply()
            os._exit(1)
    """
    scene = Scene(one_project, test)
    assert "crashed" in one_project.finish(scene.start("--tfh-reuse", "-n1")).stdout
    passed(one_project.pytest("--tfh-reuse", "-n1"))
    swept_clean(scene)
