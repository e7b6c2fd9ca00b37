"""A user's project in a temporary folder, with real pytest and tfharness processes run in it."""

import contextlib
import itertools
import os
import subprocess
import sys
import textwrap
import time

import psutil

from tests import tools

# Not in the ini file, which a test may replace.
_NEEDED_PLUGINS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p tfharness -p timeout"}
# As a run's `env`, this has it find all the plugins that are installed, as a user's does.
# pytest-terraform would stop any run that has no terraform on its PATH.
EVERY_PLUGIN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": None, "PYTEST_ADDOPTS": "-p no:terraform"}


class Project:
    """Has a TFH_HOME of its own, which shares only the outer run's caches."""

    def __init__(self, folder, engine, forks=None):
        self.folder = folder / "project"
        self.home = folder / "home"
        self.folder.mkdir()
        self.home.mkdir()
        (self.home / "cache").symlink_to(tools.HOME.cache)
        inherited = {
            name: value
            for name, value in tools.plain_environment().items()
            if not name.startswith(("PYTEST_", "TFH_", "CI_JOB_"))
        }
        self.env = {**inherited, "TFH_HOME": str(self.home), "TFH_MIRROR": str(tools.MIRROR), "TFH_ENGINE": str(engine)}
        self.env.update(_NEEDED_PLUGINS, TFH_RETRY_PAUSE="0")
        self.write({"pytest.ini": "[pytest]\naddopts = -p no:cacheprovider\n"})
        self._forks, self._started = forks, []
        self._logs = (folder / f"output-{number}.log" for number in itertools.count())

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text), "utf-8")

    def start(self, module, *args, env=None):
        """`python -m MODULE` in a process group of its own. `finish` waits for it."""
        log = next(self._logs)
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *_words(module, args)],
                cwd=self.folder,
                env=self._environment(env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
        process.log = log
        self._started.append(process)
        return process

    def finish(self, process):
        """The result's `stdout` holds both streams."""
        process.wait()
        return subprocess.CompletedProcess(process.args, process.returncode, process.log.read_text("utf-8", "replace"))

    def pytest(self, *args, env=None):
        return self._run("pytest", args, env)

    def tfharness(self, *args, env=None):
        return self._run("pytest_tfharness", args, env)

    def _run(self, module, args, env):
        """A run that finds every plugin, or sets what Python reads as it starts, gets a new interpreter."""
        whole = self._environment(env)
        if not (self._forks and self._forks.can_have(whole) and "PYTEST_DISABLE_PLUGIN_AUTOLOAD" in whole):
            return self.finish(self.start(module, *args, env=env))
        words, log = _words(module, args), next(self._logs)
        code = self._forks.run(module, words, self.folder, whole, log)
        return subprocess.CompletedProcess([module, *words], code, log.read_text("utf-8", "replace"))

    def _environment(self, changes):
        return {name: value for name, value in {**self.env, **(changes or {})}.items() if value is not None}

    def processes(self):
        """Every live process that descends from one started here: each inherits this TFH_HOME."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("TFH_HOME") == str(self.home) and process.pid != os.getpid():
                    found.append(process)
        return found

    def workspaces(self):
        """The journal entries that are on disk."""
        return sorted(self.home.glob("runs/*/*/entry.json"))

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        for process in self._started:
            process.wait()


def _words(module, args):
    words = [str(arg) for arg in args]
    has_workers = module == "pytest" and any(word.startswith(("-n", "--tx")) for word in words)
    return ["-p", "xdist", *words] if has_workers else words


def until(condition, what, timeout=120):
    """Wait for an event that shows only in a file or in the process table."""
    limit = time.monotonic() + timeout
    began = time.thread_time()
    while not (value := condition()):
        assert time.monotonic() < limit, f"gave up waiting for {what}"
        # Going through the process table is costly, and must leave the cores to what is waited for.
        time.sleep(0.01 + 5 * (time.thread_time() - began))
        began = time.thread_time()
    return value


def passed(result, number=1):
    assert result.returncode == 0, result.stdout
    assert f"{number} passed" in result.stdout, result.stdout
