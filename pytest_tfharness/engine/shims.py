"""A version manager's shim picks the engine by the folder that it runs in, and a copy is another folder."""

from __future__ import annotations

import functools
import os
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.discovery import ask_version, require_recent
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home, is_engine_binary, private_folder
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError

_SHELLS_OWN = {"PWD", "OLDPWD", "SHLVL", "_"}
_PATIENCE = 60.0


def engine_for(engine: Engine, folder: Path, home: Home) -> tuple[Engine, Mapping[str, str]]:
    """The engine that would run in the user's `folder`, and the variables that its shim would add."""
    if engine.image or is_engine_binary(engine.path):
        return engine, {}
    environment = frozenset(item for item in os.environ.items() if item[0] != "PYTEST_CURRENT_TEST")
    return _resolve(engine.path, folder, private_folder(home.runs), environment)


@functools.cache
def _resolve(shim: Path, folder: Path, elsewhere: Path, _environment: object) -> tuple[Engine, Mapping[str, str]]:
    """The environment is an argument only so that a change to it is not answered from the cache."""
    wanted = require_recent(ask_version(shim, folder))
    with swallowed(UsageError):
        if ask_version(shim, elsewhere) == wanted:
            return wanted, {}  # The folder makes no difference, so it may be a wrapper with work of its own to do.
    binary, added = _look_behind(shim, folder)
    return Engine(wanted.name, wanted.version, binary), added


def _look_behind(shim: Path, folder: Path) -> tuple[Path, dict[str, str]]:
    """The binary that the shim runs in `folder`, and the variables that it adds.

    `fmt -` touches nothing and waits for its input, which leaves time to see which program is running.
    """
    import psutil

    env, limit = engine_environment(os.environ, {}), time.monotonic() + _PATIENCE
    quiet = subprocess.DEVNULL
    with subprocess.Popen([shim, "fmt", "-"], cwd=folder, env=env, stdin=subprocess.PIPE, stdout=quiet) as child:
        while child.poll() is None and time.monotonic() < limit:
            with swallowed(psutil.Error):
                started = psutil.Process(child.pid)
                for process in (started, *started.children(recursive=True)):
                    # A shim may ask an engine for its version first, and in the middle of an exec there are no words.
                    if is_engine_binary(binary := Path(process.exe())) and "fmt" in process.cmdline():
                        added = process.environ().items() - env.items()
                        return binary, {name: value for name, value in added if name not in _SHELLS_OWN}
            time.sleep(0.005)
        child.kill()
    raise UsageError(
        f"{shim} picks its engine by the folder that it runs in, and we cannot see which it picks in {folder}."
        "\n  Give --tfh-engine the path of the engine itself, or a version such as terraform@1.5.7."
    )
