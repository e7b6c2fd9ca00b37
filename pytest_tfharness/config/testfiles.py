"""The engines' own test files, which `init` and `validate` read too: which there are, and their runs."""

from __future__ import annotations

from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.model.errors import UsageError

DEFAULT_FOLDER = "tests"
_TOFU_SUFFIXES = (".tofutest.hcl", ".tofutest.json")
SUFFIXES = (".tftest.hcl", ".tftest.json", *_TOFU_SUFFIXES)


def names_read(folder: Path, *, tofu: bool) -> list[str]:
    """The test files in `folder` that the engine reads. For OpenTofu, a `tofutest` file hides its `tftest` twin."""
    found = {name for name in files.names_in(folder) if name.endswith(SUFFIXES) and not name.startswith(".")}
    for_tofu = {name for name in found if name.endswith(_TOFU_SUFFIXES)}
    hidden = {".tftest.".join(name.rsplit(".tofutest.", 1)) for name in for_tofu} if tofu else for_tofu
    return sorted(found - hidden)


def runs_in(data: bytes, shown: Path) -> dict[str, Block]:
    """By name, in the file's order."""
    runs: dict[str, Block] = {}
    for run in files.parse(data, shown).body.children("run"):
        if len(run.labels) != 1:
            raise UsageError(f'{shown}:{run.line}: a run block takes one name, as in run "first".')
        if first := runs.get(run.labels[0]):
            raise UsageError(f'{shown}:{run.line}: there is already a run "{run.labels[0]}", at line {first.line}.')
        runs[run.labels[0]] = run
    return runs
