"""A project whose "cloud" is a folder, and whose apply, test body and destroy can each be held at a known point."""

import contextlib
import json
import os
import re
import signal
import subprocess
import textwrap

import psutil

from tests.project import until

# The provider reads `source` in the middle of its create, and a read of a pipe takes no notice of a request to stop.
STACK = """
variable "cloud" {}
variable "gates" {}

resource "local_file" "first" {
  filename = "${var.cloud}/first"
  content  = "billed by the hour"
}

resource "local_file" "slow" {
  filename   = "${var.cloud}/late/slow"
  source     = "${var.gates}/apply"
  depends_on = [local_file.first]
}

resource "terraform_data" "last" {
  input      = var.gates
  depends_on = [local_file.slow]

  provisioner "local-exec" {
    when        = destroy
    working_dir = self.input
    command     = "echo >> destroys; cat destroy"
  }
}
"""

PRELUDE = """
import os, pathlib, sys, time
import pytest

ROOT = pathlib.Path(__file__).parent
VARS = {"cloud": str(ROOT / "cloud"), "gates": str(ROOT / "gates")}

def pause():
    (ROOT / "gates/paused").write_text(str(os.getpid()))
    while (ROOT / "gates/test").is_fifo():
        time.sleep(0.01)

"""

TEST = """
def test_it(tf):
    tf.workspace("stack", vars=VARS).apply()
    pause()
"""


class Scene:
    """A moment is "apply", "test" or "destroy"."""

    def __init__(self, project, test=TEST, *, hold=()):
        self.project = project
        self.cloud = project.folder / "cloud"
        self.gates = project.folder / "gates"
        self.vars = {"cloud": str(self.cloud), "gates": str(self.gates)}
        self._writers = {}
        project.write({"stack/main.tf": STACK, "gates/apply": "x", "gates/destroy": ""})
        project.write({"test_it.py": PRELUDE + textwrap.dedent(test)})
        for moment in [hold] if isinstance(hold, str) else hold:
            self.hold(moment)

    def hold(self, moment):
        (self.gates / moment).unlink(missing_ok=True)
        os.mkfifo(self.gates / moment)

    def start(self, *args, env=None, ignoring=(), module="pytest"):
        """Only `ignoring` is inherited as ignored, even if this suite runs under nohup or in the background."""
        numbers = (signal.SIGINT, signal.SIGHUP)
        wanted = {n: signal.SIG_IGN if n in ignoring else signal.default_int_handler for n in numbers}
        before = {number: signal.signal(number, handler) for number, handler in wanted.items()}
        try:
            self.pytest = self.project.start(module, *args, env=env)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        return self.pytest

    def finish(self):
        return self.project.finish(self.pytest)

    def reach(self, moment, alive=None):
        """Wait until the run is held there. `alive` is for a run that `start` did not start."""

        def reached():
            if alive:
                assert alive()
            else:
                assert self.pytest.poll() is None, self.pytest.log.read_text()
            if moment == "test":
                return (self.gates / "paused").exists() and (self.gates / "paused").read_text()
            # A pipe opens for writing only once it has a reader.
            with contextlib.suppress(OSError):
                self._writers[moment] = os.open(self.gates / moment, os.O_WRONLY | os.O_NONBLOCK)
            return moment in self._writers

        until(reached, f"the run to reach {moment}")
        assert self.resources()

    def release(self, moment):
        (self.gates / "open").write_text("x")
        (self.gates / "open").replace(self.gates / moment)
        if moment in self._writers:
            os.close(self._writers.pop(moment))

    def await_words(self, words):
        until(lambda: self.pytest.poll() is not None or words in self.pytest.log.read_text(), f"pytest to say {words}")
        assert words in self.pytest.log.read_text()

    def await_interrupt(self):
        """Wait until the engine has said that it was interrupted, and return the file in which it did."""

        def said():
            outputs = self.project.home.glob("runs/*/*/commands/*.out")
            return next((path for path in outputs if b"Interrupt received" in path.read_bytes()), None)

        return until(said, "the engine to be interrupted")

    def ctrl_c(self):
        """To the whole group, as a terminal sends it."""
        os.killpg(self.pytest.pid, signal.SIGINT)

    def supervisor(self):
        (found,) = (process for process in self.project.processes() if _is_supervisor(process))
        return found

    def kill_everything(self):
        """pytest is stopped first, so that neither of the two can act on the other's death."""
        supervisor = self.supervisor()
        self.pytest.send_signal(signal.SIGSTOP)
        supervisor.kill()
        self.pytest.kill()
        self.finish()
        until(lambda: "running" not in [row["status"] for row in self.listed()], "the supervisor to die")

    def abandon(self, *args, env=None):
        """Run up to the test's pause, and leave its resources with no process to answer for them."""
        self.hold("test")
        self.start(*args, env=env)
        self.reach("test")
        self.kill_everything()
        self.release("test")
        return self

    def listed(self):
        return json.loads(self.project.tfharness("list", "--json").stdout)

    def resources(self):
        return sorted(name for _, _, names in os.walk(self.cloud) for name in names)

    def run_printed(self, output, word, env=None):
        """Give a shell the first printed command with this word, as a user would paste it."""
        command = re.search(rf"TFH_HOME=.*tfharness {word}.*", output)[0]
        kept = {name: value for name, value in self.project.env.items() if not name.startswith("TFH_")}
        return subprocess.run(command, shell=True, env={**kept, **(env or {})}, capture_output=True, text=True)

    def assert_clean(self):
        said = self.pytest.log.read_text() + "".join(p.read_text() for p in self.project.home.glob("runs/*/*.log"))
        assert self.resources() == [], said
        assert self.project.workspaces() == [], said
        assert self.project.processes() == [], said

    def assert_clean_soon(self):
        until(lambda: not self.project.processes(), "the last process to end")
        self.assert_clean()


def _is_supervisor(process):
    with contextlib.suppress(psutil.Error):
        return os.getsid(process.pid) == process.pid and "run_supervisor" in " ".join(process.cmdline())
    return False
