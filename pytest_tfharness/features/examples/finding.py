"""What `tfharness check` finds below a folder when it is not told."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.module import Module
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


def find_below(start: Path, top: Path, others: Collection[Path]) -> Found:
    """`top` is the repository's. `others` are the paths that are not its own, such as those that git ignores."""
    modules, test_files = [], []
    for parent, folders, names in os.walk(start, followlinks=True):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if _is_own(here / name, others) and _is_entered(here / name, top))
        test_files += [
            here / name
            for name in sorted(names)
            if name.endswith(testfiles.SUFFIXES) and _is_own(here / name, others) and here == here.resolve()
        ]
        if any(map(files.is_configuration, names)):
            modules.append(here)
    return Found(examples_among(modules, top, module_now), test_files, modules)


def examples_among(modules: Sequence[Path], top: Path, read: Callable[[Path], Module]) -> list[Path]:
    inside = dict.fromkeys(folder.resolve() for folder in modules if _is_among_examples(folder, top, read))
    candidates = [folder for folder in inside if _does_something(read(folder))]
    helpers = {helper for folder in candidates for helper in _helpers_of(folder, read)}
    return [folder for folder in candidates if folder not in helpers]


def _is_entered(folder: Path, top: Path) -> bool:
    """The only link that is followed is one that gives a folder of the repository the name of a folder of examples."""
    if not folder.is_symlink():
        return True
    target, is_first = folder.resolve(), folder.parent == folder.parent.resolve()
    return folder.name in EXAMPLE_FOLDERS and is_first and top in target.parents and not folder.is_relative_to(target)


def _is_own(path: Path, others: Collection[Path]) -> bool:
    is_repository = os.path.lexists(path / ".git")
    return not (path.name.startswith(".") or path in others or is_repository or is_tool_folder(str(path)))


def _is_among_examples(folder: Path, top: Path, read: Callable[[Path], Module]) -> bool:
    for path in (folder, *folder.parents):
        if path == top:
            # A module's repository can be cloned under any name.
            return top.name in EXAMPLE_FOLDERS and not read(top).documents
        if path.name in EXAMPLE_FOLDERS:
            return True
        # An example's own test files may have modules that set them up.
        if path.name in _TEST_FOLDERS and read(path.parent).documents:
            break
    return False


def _does_something(module: Module) -> bool:
    """False for a folder of settings that the examples link to."""
    return not module.documents or bool(module.all("module", "resource", "data", "output"))


def _helpers_of(example: Path, read: Callable[[Path], Module]) -> list[Path]:
    """The modules that it calls, unless one is an example too: one that is beside it, and can run alone."""
    called = filter(None, (target_of(call, example, {}) for call in read(example).calls()))
    return [folder for folder in called if example in folder.parents or required_variables(read(folder))]
