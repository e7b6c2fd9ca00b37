"""The secrets that a stack was given. Nothing in its own configuration or state need mark them, so a sweep is told."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.journal.formats import PASSED_ON
from pytest_tfharness.model import values

_FOLDER = "passed-on"


def record(folder: Path, secrets: Collection[str]) -> None:
    """`folder` is the workspace's. The file is named by its content, since twins share that folder."""
    if secrets and not (path := folder / _FOLDER / f"{values.digest(sorted(secrets))[:16]}.json").exists():
        private_folder(path.parent)
        PASSED_ON.write(path, {"secrets": sorted(secrets)})


def recorded(folder: Path) -> list[str]:
    records = map(PASSED_ON.read_if_whole, folder.glob(f"{_FOLDER}/*.json"))
    return [secret for found in records if found for secret in found["secrets"]]
