"""Where in a workspace's copy each `Path` of the test's has led. A sweep, a later run and a borrower need the same."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically

_FILE = "given-paths.json"


def recorded(folder: Path) -> dict[str, str]:
    """`folder` is the workspace's. The keys come from `key_of`."""
    with swallowed(OSError, ValueError, LookupError):
        if (folder / _FILE).exists():
            return dict(json.loads((folder / _FILE).read_bytes())["paths"])
    return {}


def record(folder: Path, key: str, copy: str) -> None:
    if (paths := recorded(folder)).get(key) != copy:
        write_atomically(folder / _FILE, json.dumps({"version": 1, "paths": {**paths, key: copy}}).encode())


def key_of(path: str, variable: str = "") -> str:
    """`variable` names the environment variable that holds it, if one does: another may hold the same as text."""
    return f"{variable}={path}"


def as_commands_had_it(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with the copy's path in each variable that the test gave that value as a `Path`."""
    paths = recorded(folder)
    return {name: paths.get(key_of(value, name), value) for name, value in env.items()}
