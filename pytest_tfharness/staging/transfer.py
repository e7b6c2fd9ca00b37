"""Duplicating a copy, and carrying what a stack wrote from one copy to another."""

from __future__ import annotations

import dataclasses
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from pytest_tfharness.config.files import LOCK_FILE, ONE_COMMANDS_OVERRIDE, OUR_OVERRIDE, is_state
from pytest_tfharness.config.writing import is_inside, make_folder, opened
from pytest_tfharness.staging import copying, git
from pytest_tfharness.staging.listing import UNTRUSTED, Folder
from pytest_tfharness.staging.spares import RECORDS_FILE
from pytest_tfharness.staging.staged import Staged


def duplicate(staged: Staged, tree: Path) -> Staged:
    """Copy the copy, as it is now, into the new folder `tree`: without the state, and without what points at it."""
    old, new = str(staged.tree), str(tree)
    with_state = (str(staged.root), str(staged.root / ".terraform"))
    folders = []
    pending = [""]
    while pending:
        place = pending.pop()
        folder = Folder(old + place, os.stat(old + place), is_whole=True)
        folders.append((folder, new + place))
        os.mkdir(new + place, stat.S_IRWXU)
        folder.is_readable = _is_readable(folder.source)
        for entry in _entries(folder.source):
            is_its_own = entry.name in (RECORDS_FILE, ONE_COMMANDS_OVERRIDE)
            if is_its_own or (folder.source in with_state and _leads_to_state(entry.name)):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{place}/{entry.name}")
            else:
                _add_entry(folder, entry)
        copying.copy_entries(folder, new + place, folder.entries)
    for folder, path in reversed(folders):
        copying.finish_folder(folder, path)
    git.stop_search_at(new)
    return dataclasses.replace(staged, tree=tree, root=tree / staged.root.relative_to(staged.tree))


def _is_readable(folder: str) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    return list(os.scandir(folder)) if _is_readable(folder) else []


def _add_entry(folder: Folder, entry: os.DirEntry[str]) -> None:
    """A socket or a device is left out."""
    if entry.is_symlink():
        folder.links[entry.name] = os.readlink(entry)
    elif not entry.is_file():
        if not Path(entry).is_fifo():
            return
        folder.pipes.add(entry.name)
    folder.entries[entry.name] = UNTRUSTED


def _leads_to_state(name: str) -> bool:
    if name.startswith("terraform.tfstate") or name.endswith(OUR_OVERRIDE):
        return True
    return is_state(name) and name != ".terraform"


def carry_over(old: Staged, new: Staged) -> None:
    """Copy what the stack wrote in `old` to the same place, seen from the root, in `new`.

    A file that `new` already has is left as it is.
    """
    carry(_written(old), old, new)


def carry(paths: Iterable[Path], old: Staged, new: Staged) -> None:
    """Copy these paths of `old` to the same place, seen from the root, in `new`."""
    for path in paths:
        target = Path(os.path.normpath(new.root / os.path.relpath(path, old.root)))
        if not is_inside(target, new.tree) or os.path.lexists(target):
            continue
        try:
            make_folder(target.parent, new.tree)
        except (FileExistsError, NotADirectoryError):
            continue  # The new version has a file where the old one had a folder.
        with opened(target.parent):
            if path.is_symlink() or path.is_file():
                shutil.copy2(path, target, follow_symlinks=False)
            elif path.is_dir():
                target.mkdir(stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)


def _written(staged: Staged) -> Iterator[Path]:
    tree, root = str(staged.tree), str(staged.root)
    pending = ["/"]
    while pending:
        place = pending.pop()
        folder, placed = os.path.normpath(tree + place), staged.placed.get(place, ())
        for entry in _entries(folder):
            name = entry.name
            if name in placed or (place == "/" and (name == ".git" or name.startswith(".tfharness-"))):
                continue
            if folder == root and (is_state(name) or name == LOCK_FILE or name.endswith(OUR_OVERRIDE)):
                continue
            inner = os.path.join(place, name)
            if inner not in staged.placed:
                yield Path(entry.path)
            # Parts of one repository's history would only damage another's.
            if entry.is_dir(follow_symlinks=False) and not (name == ".git" and inner in staged.placed):
                pending.append(inner)
