"""The secrets that a stack was given. Nothing in its own configuration or state need mark them, so a sweep is told."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.model import values

_FOLDER = "passed-on"


def record(folder: Path, secrets: Collection[str]) -> None:
    """`folder` is the workspace's. The file is named by its content, since twins share that folder."""
    text = values.dumps({"version": 1, "secrets": sorted(secrets)})
    if secrets and not (path := folder / _FOLDER / f"{values.digest(text)[:16]}.json").exists():
        private_folder(path.parent)
        write_atomically(path, text.encode())


def recorded(folder: Path) -> list[str]:
    secrets = []
    for path in folder.glob(f"{_FOLDER}/*.json"):
        with swallowed(OSError, ValueError, LookupError):
            secrets += values.loads(path.read_bytes())["secrets"]
    return secrets
