"""A disk with no room for the journal or the state."""

import os
import subprocess
import sys

from tests.scene import Scene

TEST = """
import contextlib, shutil
from pytest_tfharness import HarnessError

RUNS = pathlib.Path(os.environ["TFH_HOME"], "runs")

@contextlib.contextmanager
def full():
    with open(RUNS / "ballast", "wb", buffering=0) as ballast, contextlib.suppress(OSError):
        while ballast.write(bytes(4096)):
            pass
    yield
    (RUNS / "ballast").unlink()

def test_no_command_starts(tf):
    ws = tf.workspace("stack", vars=VARS)
    ws.plan()
    with full():
        with pytest.raises(HarnessError, match="is full"):
            ws.apply()
        with pytest.raises(HarnessError, match="is full|No space left"):
            ws.apply(vars={"cloud": "elsewhere"})
        with pytest.raises(HarnessError, match="is full|No space left"):
            tf.workspace("stack", vars=VARS).apply()
    assert not (ROOT / "cloud").exists()

def test_teardown_keeps_the_state(tf):
    ws = tf.workspace("stack", vars=VARS)
    ws.apply()
    with full(), pytest.raises(HarnessError, match="(?s)local_file.first.*(is full|No space left).*sweep --yes"), ws:
        pass
"""
SCRIPT = """
mount -t tmpfs -o size=8m none "$TFH_HOME/runs" &&
"$0" -m pytest --tb=short && test -e cloud/first && "$0" -m pytest_tfharness sweep --yes
"""


def test_a_full_disk_stops_commands_before_they_start_and_loses_no_state(one_project):
    scene = Scene(one_project, TEST)
    os.mkdir(one_project.home / "runs")

    result = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", SCRIPT, sys.executable],
        cwd=one_project.folder,
        env=one_project.env,
        capture_output=True,
        text=True,
    )

    assert result.returncode == 0, result.stdout + result.stderr
    assert scene.resources() == []
