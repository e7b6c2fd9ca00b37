"""Where in a workspace's copy each `Path` of the test's has led. A sweep, a later run and a borrower need the same."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.journal.formats import GIVEN_PATHS

_FILE = "given-paths.json"


def recorded(folder: Path) -> dict[str, str]:
    """Maps each key from `key_of` to the path in the copy. `folder` is the workspace's."""
    found = GIVEN_PATHS.read_if_whole(folder / _FILE)
    return found["paths"] if found else {}


def record(folder: Path, key: str, copy: str) -> None:
    if (paths := recorded(folder)).get(key) != copy:
        GIVEN_PATHS.write(folder / _FILE, {"paths": {**paths, key: copy}})


def key_of(path: str, variable: str = "") -> str:
    """`variable` names the environment variable that holds it, if one does: another may hold the same as text."""
    return f"{variable}={path}"


def as_commands_had_it(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, with the copy's path in each variable that the test gave that value as a `Path`."""
    paths = recorded(folder)
    return {name: paths.get(key_of(value, name), value) for name, value in env.items()}
