"""Runs `python -m MODULE` in a fork of a process that has already imported pytest and the package.

Those imports are a third of the work of a short run, and the suite has hundreds of runs. A fork is a process like any
other, with its own folder, environment and process group, and it ends through Python's usual exit.
"""

import collections
import contextlib
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys

# No plugin's own module, since pytest warns of one that it did not import itself.
PRELOADED = [
    *("email.parser", "pdb", "pytest", "tree_sitter", "unittest", "xml.etree.ElementTree"),
    "pytest_tfharness.api.harness",
    "pytest_tfharness.cli.workspaces",
    "pytest_tfharness.testrun.runtime",
    "pytest_tfharness.testrun.startup",
]


def read_at_startup(env):
    """The variables that a fork is too late for."""
    names = [name for name in env if name.startswith(("PYTHON", "LC_", "LANG")) and name != "PYTHONDONTWRITEBYTECODE"]
    return {name: env[name] for name in names}


class Forks:
    """Two parents take turns, so that one run and the next differ in their hash seeds, as real ones do."""

    def __init__(self):
        self._python, self._env = sys.executable, dict(os.environ)
        self._parents = collections.deque()

    def can_have(self, env):
        return sys.executable == self._python and read_at_startup(env) == read_at_startup(self._env)

    def run(self, module, args, cwd, env, log):
        """Returns the exit code."""
        parent = self._parents.popleft() if len(self._parents) == 2 else self._start_parent()
        request = {"module": module, "args": args, "cwd": str(cwd), "env": env, "log": str(log)}
        print(json.dumps(request, default=os.fspath), file=parent.stdin, flush=True)
        try:
            code = int(parent.stdout.readline())
        except BaseException:
            parent.terminate()
            parent.communicate()
            raise
        self._parents.append(parent)
        return code

    def close(self):
        for parent in self._parents:
            parent.communicate()

    def _start_parent(self):
        command = [self._python, "-P", __file__]
        return subprocess.Popen(command, env=self._env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def serve():
    """Answer each request with an exit code. In a fork, this returns the request."""
    while line := sys.stdin.readline():
        if not (pid := os.fork()):
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            return json.loads(line)
        signal.signal(signal.SIGTERM, lambda *_: abandon(pid))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    sys.exit()


def abandon(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    sys.exit(1)


def become(module, args, cwd, env, log):
    os.setpgid(0, 0)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with open(os.devnull) as nothing, open(log, "wb") as output:
        for number, file in enumerate([nothing, output, output]):
            os.dup2(file.fileno(), number)
    sys.dont_write_bytecode = bool(env.get("PYTHONDONTWRITEBYTECODE"))
    sys.path.insert(0, cwd)
    sys.argv[1:] = args
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    for name in PRELOADED:
        importlib.import_module(name)
    # Otherwise each fork's collector would touch, and so copy, every page of these.
    gc.freeze()
    become(**serve())
