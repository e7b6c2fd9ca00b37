"""Which tests a set of changes can affect, and why."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_tfharness.config import files
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.features.changed.git_changes import Changes
from pytest_tfharness.features.changed.inputs import is_read_unasked
from pytest_tfharness.features.changed.item_inputs import ItemInputs
from pytest_tfharness.features.changed.unit_inputs import UNIT_FILE
from pytest_tfharness.staging.places import ancestors, within

_SETTINGS = re.compile(
    r"\.?pytest\.(?:ini|toml)|pyproject\.toml|tox\.ini|setup\.(?:cfg|py)|.*(?:requirements|constraints).*\.(?:txt|in)"
    r"|(?:uv|poetry|pdm|Pipfile)\.lock|Pipfile|\.[\w-]+-versions?|\.?mise\.toml|\.env(?:rc|\..*)?|\.gitattributes"
)
_FOR_PEOPLE = re.compile(
    r".*\.(?:md|markdown|rst|adoc|png|jpe?g|gif|svg|drawio)"
    r"|(?:README|LICEN[CS]E|NOTICE|AUTHORS|CODEOWNERS|CHANGELOG|CONTRIBUTING)(?:\.txt)?",
    re.IGNORECASE,
)
# With these, a Python file acts on tests that neither import it nor lie below it.
_ACTS_ON_ALL = re.compile(
    r"^\s*(?:def pytest_(?!generate_tests)|pytest_plugins\b)|\benviron(?:\[.*\]\s*=[^=]|\.(?:update|setdefault|pop)\b)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Project:
    root: str
    ini: str | None
    test_files: Sequence[str]
    """pytest's `python_files`."""


def reasons_to_run(tests: Sequence[ItemInputs], changes: Changes, project: Project) -> list[str]:
    """One for each test. It is empty if the test cannot be affected."""
    if not changes.paths:
        return [""] * len(tests)
    reasons, for_all = [""] * len(tests), ""
    for path, came_or_went in changes.paths.items():
        changed = f"{changes.shown(path)} has changed"
        readers = [at for at, test in enumerate(tests) if test.inputs.include(path, came_or_went=came_or_went)]
        if _bears_on_all(path, changes, project):
            for_all = for_all or f"{changed}, which bears on every test"
        elif not _is_named(path, tests, project) and not _matters_only_if_read(path, project):
            if module := _module_around(path, changes, project):
                readers += [at for at, test in enumerate(tests) if module in test.inputs.modules]
            else:
                for_all = for_all or f"{changed}, and nothing shows what that is for"
        for at in readers:
            reasons[at] = reasons[at] or changed
    reasons = [
        reason or for_all or (test.doubt and f"in doubt: {test.doubt}")
        for reason, test in zip(reasons, tests, strict=True)
    ]
    while joined := list(_joined(tests, reasons)):
        for at in joined:
            reasons[at] = "it shares a workspace with a test that runs, and one of them changes it"
    return reasons


def _joined(tests: Sequence[ItemInputs], reasons: Sequence[str]) -> Iterator[int]:
    running = [test for test, reason in zip(tests, reasons, strict=True) if reason]
    borrowed = {key for test in running for key in test.borrows}
    changed = {key for test in running for key in test.changes}
    return (
        at for at, test in enumerate(tests) if not reasons[at] and (test.changes & borrowed or test.borrows & changed)
    )


def _bears_on_all(path: str, changes: Changes, project: Project) -> bool:
    name = os.path.basename(path)
    if path == project.ini or (_SETTINGS.fullmatch(name) and not _module_around(path, changes, project)):
        return True
    return name.endswith(".py") and any(
        map(_ACTS_ON_ALL.search, (files.small_text(path), *changes.earlier_texts(path)))
    )


def _is_named(path: str, tests: Sequence[ItemInputs], project: Project) -> bool:
    """A test that takes in the whole project says nothing of what each file there is for."""
    upwards = [each for each in (path, *ancestors(path)) if not within(project.root, each)]
    return any(path in test.inputs.files or not test.inputs.trees.isdisjoint(upwards) for test in tests)


def _matters_only_if_read(path: str, project: Project) -> bool:
    """Whether it is of a kind that takes effect in no way but those that are followed."""
    name = os.path.basename(path)
    is_test = any(fnmatch.fnmatch(path, f"*/{pattern}") for pattern in (*project.test_files, "conftest.py"))
    return is_test or is_read_unasked(name) or name == UNIT_FILE or bool(_FOR_PEOPLE.fullmatch(name))


def _module_around(path: str, changes: Changes, project: Project) -> str | None:
    """The nearest folder that is or was a module, unless it holds the whole project."""
    for folder in (path, *ancestors(path)):
        if within(project.root, folder) or not within(folder, changes.top):
            break
        gone = (other for other in changes.paths if os.path.dirname(other) == folder)
        if has_configuration(folder) or any(files.is_configuration(os.path.basename(other)) for other in gone):
            return folder
    return None
