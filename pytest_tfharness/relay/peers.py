"""Telling a command's engine from another that inherited its TF_REATTACH_PROVIDERS."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import psutil

from pytest_tfharness.debug import swallowed

_VARIABLE = "TF_REATTACH_PROVIDERS"


class EnginePids:
    def __init__(self) -> None:
        self.started: int | None = None
        self._engines: set[int] = set()

    def is_engine(self, pid: int) -> bool:
        # An engine loads schemas before it runs anything, so nothing it starts can be the first to connect.
        if not self._engines or pid == self.started or self._run_by_wrapper(pid):
            self._engines.add(pid)
        return pid in self._engines

    def _run_by_wrapper(self, pid: int) -> bool:
        if pid in self._engines:
            return False
        with swallowed(psutil.Error):
            ancestors = {parent.pid for parent in psutil.Process(pid).parents()}
            return self.started in ancestors and self._engines.isdisjoint(ancestors)
        return False


def surroundings(pid: int, sockets: Path) -> tuple[Path, dict[str, str]]:
    """The folder and environment that a process would give its providers had it not inherited the relay."""
    try:
        process = psutil.Process(pid)
        cwd, env = Path(process.cwd()), dict(process.environ())
    except psutil.Error as error:
        raise OSError(f"cannot inspect process {pid}: {error}") from None
    with swallowed(KeyError, ValueError, TypeError, AttributeError):
        entries: Mapping[str, Mapping[str, Mapping[str, str]]] = json.loads(env.pop(_VARIABLE))
        if own := {key: e for key, e in entries.items() if Path(e["Addr"]["String"]).parent != sockets}:
            env[_VARIABLE] = json.dumps(own)
    return cwd, env
