"""`tfharness check`: pytest, on the examples and test files that it finds, with everything mocked."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pytest_tfharness.cli.project_options import ini_file
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.project import repository_of


def check(target: str, baseline: str | None, engine: str | None, more: Sequence[str]) -> NoReturn:
    """`target` is a folder, or one of a folder's tests. pytest takes this process over, and so gets its signals."""
    given, separator, test = target.partition("::")
    if not (folder := Path(given).resolve()).is_dir():
        raise UsageError(f"check takes the folder of a module or of a repository, and {given} is not a folder.")
    words = ["-p", "tfharness", f"--tfh-check={folder}", "--tfh-mock=all", "--tfh-tftest", "-rfEsx"]
    words += [f"--tfh-{name}={value}" for name, value in (("baseline", baseline), ("engine", engine)) if value]
    if ini := ini_file(folder):
        # Or a path among the other arguments could lead pytest to another.
        words.append(f"--config-file={ini}")
    else:
        # pytest reads no conftest.py above its rootdir, and the repository's policies may be there.
        words.append(f"--rootdir={repository_of(str(folder)) or _without_git(folder)}")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pytest", *words, f"{folder}{separator}{test}", *more])


def _without_git(folder: Path) -> Path:
    """The top of a project that is in no repository: the current folder, if that holds `folder` and a module."""
    here = Path.cwd()
    is_project = (here / "conftest.py").exists() or has_configuration(here)
    return here if is_project and folder.is_relative_to(here) else folder
