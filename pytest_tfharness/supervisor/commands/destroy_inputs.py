"""Recording what a command ran with, and bringing the copy back to that for its teardown."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.files import is_state
from pytest_tfharness.config.overrides import restore, snapshot
from pytest_tfharness.config.writing import make_folder
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.fingerprint import CurrentSettings, mentioned_in
from pytest_tfharness.journal.ledger import DestroyInputs
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.readers import readers_in
from pytest_tfharness.protocol.requests import RunCommand

_READS_FILES = re.compile(r"\b(?:template)?file\w*\(")


def record_inputs(entry: Entry, folder: Path, command: RunCommand, configuration: Configuration) -> DestroyInputs:
    """`folder` is the workspace's."""
    context, name, text = command.context, None, ""
    if not entry.borrowed:
        tree = folder / context.root.relative_to(folder).parts[0]
        text = json.dumps(snapshot(configuration, tree))
        name = f"configuration-{digest(text)[:16]}.json"
        if not (folder / name).exists():
            write_atomically(folder / name, text.encode())
        if command.spec.provisions and (_READS_FILES.search(text) or configuration.has_remote_modules):
            given = "".join((folder / file).read_text("utf-8", "replace") for file in context.var_files)
            _keep_data_files(configuration, tree, text + given, _kept_folder(folder, entry.generation))
    chosen = {*command.chosen, *mentioned_in(text)}
    env = context.original_env
    marks = CurrentSettings(env, entry.id, readers_in(entry), chosen=chosen).fingerprint
    # The engine finds a destroy-time provisioner by the object's address, which an earlier configuration may lack.
    has_applied = command.spec.provisions or (
        command.spec.name == "state mv" and bool(configuration.destroy_provisioners)
    )
    tests = command.spec.value("test-directory")
    var_files, states = list(context.var_files), dict(context.remote_states)
    return DestroyInputs(
        entry.generation, entry.root, name, var_files, marks, has_applied, tests, dict(context.attachments), states
    )


def restore_inputs(entry: Entry, folder: Path, inputs: DestroyInputs) -> None:
    """Undo the edits to the copy since. Only once, so that a user can then mend it by hand before a sweep."""
    tree, kept = folder / "tree", _kept_folder(folder, inputs.generation)
    if inputs.snapshot and entry.restored != inputs.snapshot:
        restore(json.loads((folder / inputs.snapshot).read_bytes()), tree)
        entry.restored = inputs.snapshot
    for parent, _, names in os.walk(kept):
        for name in names:
            if not os.path.lexists(path := tree / Path(parent, name).relative_to(kept)):
                with swallowed(OSError):
                    make_folder(path.parent, tree)
                    os.link(Path(parent, name), path)


def _kept_folder(folder: Path, generation: int) -> Path:
    return folder / f"kept-files-{generation}"


def _keep_data_files(configuration: Configuration, tree: Path, text: str, kept: Path) -> None:
    """A destroy evaluates `file()` again, by a path that may be computed. A hard link outlives a `make clean`."""
    names = set(re.findall(r"[\w.@+-]+", text)) - {".git", configuration.data.name, "terraform.tfstate.d"}
    for path in _data_files(tree, set(configuration.folders), names, named=False):
        link = kept / path.relative_to(tree)
        with swallowed(OSError):
            if not link.exists() or not link.samefile(path):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                os.link(path, link)


def _data_files(folder: Path, modules: set[Path], names: set[str], *, named: bool) -> Iterator[Path]:
    """Those in a module's folder, those that the text names, and all below a folder that it names."""
    with swallowed(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                path = Path(entry.path)
                on_the_way = any(module.is_relative_to(path) for module in modules)
                if on_the_way or named or entry.name in names:
                    yield from _data_files(path, modules, names, named=not on_the_way)
            elif files.is_engine_input(entry.name) or is_state(entry.name):
                continue
            elif (named or folder in modules or entry.name in names) and entry.is_file(follow_symlinks=False):
                yield Path(entry.path)
