"""Finding the module of a test file, and rewriting the file so that it stops early or only plans."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.config.syntax import Block, Span, edited
from pytest_tfharness.config.testfiles import DEFAULT_FOLDER, runs_in
from pytest_tfharness.model.errors import UsageError


def module_of(file: Path, top: Path) -> Path:
    """The folder in which the engine would be run for a test file. The search for it ends at `top`."""
    folder = file.parent
    if folder.name == DEFAULT_FOLDER:
        candidates = [folder.parent, folder]
    else:
        candidates = [folder, *(parent for parent in folder.parents if parent.is_relative_to(top))]
    return next(filter(has_configuration, candidates), candidates[0])


def ending_with(last: str, data: bytes, shown: Path) -> bytes:
    """The file without the runs after `last`, since the engines can select only files. Each line keeps its number."""
    runs = runs_in(data, shown)
    later = list(runs)[list(runs).index(last) + 1 :]
    # In JSON, null stands for no block.
    edits = {runs[name].span: b"null" if shown.suffix == ".json" else b"" for name in later}
    edits.update(dict.fromkeys(_needing(files.parse(data, shown).body, {f"run.{name}" for name in later}), b"null"))
    return edited(data, edits)


def only_planning(data: bytes, shown: Path) -> bytes:
    """The file with runs that change nothing. It asserts nothing either, since a plan lacks the values for that."""
    is_json, edits = shown.suffix == ".json", {}
    for run in files.parse(data, shown).body.children("run"):
        edits.update({block.span: b"null" if is_json else b"" for block in run.children("assert")})
        if command := run.attributes.get("command"):
            edits[command.span] = b'"plan"' if is_json else b"plan"
        elif is_json:
            start = data.index(b"{", run.span[0]) + 1
            edits[start, start] = b'"command": "plan"' + (b"" if data[start:].lstrip().startswith(b"}") else b",")
        else:
            start, end = data.index(b"{", run.span[0]) + 1, run.span[1] - 1
            # The block may be on one line.
            edits[end, end] = b"\n"
            edits[start, start] = b"\ncommand = plan\n"
    planning = edited(data, edits)
    if any(run.reference("command") != "plan" for run in files.parse(planning, shown).body.children("run")):
        raise UsageError(f"the runs of {shown} cannot be turned into plans.")
    return planning


def _needing(body: Block, gone: set[str]) -> Iterator[Span]:
    """The values outside any run that refer to what is `gone`. Terraform evaluates them even if no run uses them."""
    left = [
        (f"var.{name}" if outer.type == "variables" else "", attribute)
        for outer in body.children("variables", "provider")
        for block in outer.walk()
        for name, attribute in block.attributes.items()
    ]
    while found := [pair for pair in left if gone & set(re.findall(r"\b(?:run|var)\.[\w-]+", pair[1].text))]:
        yield from (attribute.span for _, attribute in found)
        gone = {name for name, _ in found}
        left = [pair for pair in left if pair not in found]


def folder_flag(names: list[str]) -> str | None:
    """The `-test-directory` that these files need, if any. They are named from the root module."""
    folders = {os.path.dirname(name) for name in names} - {""}
    if len(folders) > 1:
        raise UsageError(
            f"the engine reads the test files of one folder at a time, not of {' and '.join(sorted(folders))}."
            "\n  Call test() once for each."
        )
    return next(iter(folders - {DEFAULT_FOLDER}), None)
