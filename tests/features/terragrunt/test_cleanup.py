"""A unit is destroyed however its run ends, and whatever Terragrunt makes of that."""

import os
import signal

import pytest

from tests import tools
from tests.features.terragrunt.live import Live, dependency
from tests.project import passed, until

pytestmark = pytest.mark.slow

TEST = """
import os, threading

def test_it(tf):
    tf.apply_all(tf.terragrunt("live/second"))
    if os.environ.get("HOLD"):
        open("applied", "w").close()
        threading.Event().wait()
"""


@pytest.fixture
def live(one_project):
    one_project.write({"test_it.py": TEST})
    found = Live(one_project.folder)
    found.unit("first")
    return found


def second(live, rest="", terraform=""):
    inputs = "inputs = { content = dependency.first.outputs.content }\n"
    live.unit("second", dependency("first") + inputs + rest, terraform)


def test_a_sweep_has_terragrunt_give_the_inputs_and_run_the_hooks(one_project, live):
    second(live, "prevent_destroy = true", live.hook("before", "bye", "destroy"))
    passed(one_project.pytest("--tfh-keep=always"))
    kept = next(entry.parent.name for entry in one_project.workspaces() if '"name": "second"' in entry.read_text())
    assert "No changes" in one_project.tfharness("exec", kept, "--", "plan", "-no-color").stdout
    swept = one_project.tfharness("sweep", "--yes", *(entry.parent.name for entry in one_project.workspaces()))
    assert swept.returncode == 0, swept.stdout
    assert (live.made, live.logged, one_project.workspaces()) == ({}, ["bye destroy first second"], [])


def test_a_killed_pytest_leaves_nothing(one_project, live):
    second(live, terraform=live.hook("after", "bye", "destroy"))
    running = one_project.start("pytest", env={"HOLD": "1"})
    until(lambda: (one_project.folder / "applied").exists() or running.poll(), "the apply")
    os.kill(running.pid, signal.SIGKILL)
    one_project.finish(running)
    until(lambda: not one_project.processes(), "the supervisor to finish")
    assert (live.made, live.logged, one_project.workspaces()) == ({}, ["bye destroy first"], [])


def test_a_hook_that_fails_in_teardown_fails_the_run_and_leaves_nothing(one_project, live):
    second(live, terraform=live.hook("before", "guard", "destroy", then="exit 4"))
    result = one_project.pytest()
    assert "1 passed, 1 error" in result.stdout
    assert 'Terragrunt failed for unit "second"' in result.stdout
    assert 'Hook "guard"' in result.stdout
    assert "destroyed all the same" in result.stdout
    assert (live.made, one_project.workspaces()) == ({}, [])


def test_a_missing_terragrunt_is_named(one_project, live, tmp_path):
    second(live)
    env = {"TFH_HOME": str(tmp_path / "empty"), "PATH": "/nonexistent"}
    said = one_project.pytest(env=env).stdout
    assert 'unit "second" cannot be run: terragrunt is neither on PATH nor installed' in said
    assert "tfharness install terragrunt" in one_project.tfharness("doctor", env=env).stdout
    assert (
        f"terragrunt: {tools.TERRAGRUNT}"
        in one_project.tfharness("doctor", env={"PATH": str(tools.TERRAGRUNT.parent)}).stdout
    )
