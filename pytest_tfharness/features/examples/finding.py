"""What `tfharness check` finds below a folder when it is not told."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.features.examples.example import EXAMPLE_FOLDERS, target_of
from pytest_tfharness.features.examples.repository import module_now
from pytest_tfharness.features.examples.variables import required_variables
from pytest_tfharness.staging.project import is_tool_folder

_TEST_FOLDERS = {"test", "tests"}


@dataclass(frozen=True)
class Found:
    examples: list[Path]
    test_files: list[Path]
    # Every folder with a configuration.
    modules: list[Path]


def find_below(start: Path, others: Collection[Path]) -> Found:
    """`others` are the files and folders that are not the repository's own, such as those that git ignores."""
    modules, test_files = [], []
    for parent, folders, names in os.walk(start):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if _is_own(here / name, others))
        test_files += [
            here / name for name in sorted(names) if name.endswith(testfiles.SUFFIXES) and _is_own(here / name, others)
        ]
        if any(map(files.is_configuration, names)):
            modules.append(here)
    candidates = [folder for folder in modules if _is_among_examples(folder, start) and _does_something(folder)]
    helpers = {helper for folder in candidates for helper in _helpers_of(folder)}
    return Found([folder for folder in candidates if folder not in helpers], test_files, modules)


def _is_own(path: Path, others: Collection[Path]) -> bool:
    is_repository = os.path.lexists(path / ".git")
    return not (path.name.startswith(".") or path in others or is_repository or is_tool_folder(str(path)))


def _is_among_examples(folder: Path, start: Path) -> bool:
    """An example's own test files may have modules that set them up."""
    names = [name for name in folder.relative_to(start.parent).parts if name in (*EXAMPLE_FOLDERS, *_TEST_FOLDERS)]
    return bool(names) and names[-1] in EXAMPLE_FOLDERS


def _does_something(folder: Path) -> bool:
    """False for a folder of settings that the examples link to."""
    module = module_now(folder)
    return not module.documents or bool(module.all("module", "resource", "data", "output"))


def _helpers_of(example: Path) -> list[Path]:
    """The modules that it calls, unless one is an example too: one that is beside it, and can run alone."""
    called = filter(None, (target_of(call, example, {}) for call in module_now(example).calls()))
    return [folder for folder in called if example in folder.parents or required_variables(module_now(folder))]
