"""Who wrote each file in a reused copy: its source, the test or the stack.

The copy is listed before and after each command. What differs after one is the stack's work, and what differs before
one is the test's. Files are compared by content. A stamp only saves reading again a file that nothing has touched.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from pytest_tfharness.config.files import LOCK_FILE, OUR_OVERRIDE, is_state
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.stored import Format
from pytest_tfharness.staging.listing import UNTRUSTED, has_settled, stamp
from pytest_tfharness.staging.staged import Staged

Author = Literal["source", "test", "stack"]

LISTING_FILE = ".tfharness-authors"
# What release 0.1.0 kept in its place: the names that came from the source, by folder.
PLACED_FILE = ".tfharness-placed"
FOLDER, LINK = "folder", "->"


class Listed(NamedTuple):
    """`given` is its content as its author left it, and `content` as it is now: a digest, a link's text or FOLDER."""

    author: Author
    given: str
    content: str
    stamp: int = UNTRUSTED
    # Whether it was given only after the stack's first apply had begun.
    late: bool = False


@dataclass
class Authors:
    """`files` has each entry by its place in the tree."""

    files: dict[str, Listed] = field(default_factory=dict)
    # How many commands have begun and not ended. After a kill, those that never did.
    running: int = 0
    applied: bool = False

    @property
    def writer(self) -> Author:
        """Whose work a change is, if it turns up now."""
        return "stack" if self.running else "test"


class _Placed(TypedDict):
    placed: dict[str, list[str]]


LISTING = Format(1, Authors)
PLACED = Format(1, _Placed)


def listed(tree: Path, root: Path) -> Authors:
    """The copy as it is now. `root` is its root module."""
    if stored := LISTING.read(tree / LISTING_FILE):
        writer = stored.writer
        _update(stored, tree, root, lambda _: writer)
        return stored
    # An earlier release did not say who wrote the rest. To lose a file of the stack's could strand a resource.
    old = PLACED.read(tree / PLACED_FILE)
    placed = {place: set(names) for place, names in old["placed"].items()} if old else {}
    known = Staged(tree, root, None, placed=placed)
    _update(authors := Authors(), tree, root, lambda place: "source" if known.was_placed(place) else "stack")
    return authors


def last_listed(tree: Path) -> Authors:
    return LISTING.read(tree / LISTING_FILE) or Authors()


def list_new_copy(staged: Staged) -> None:
    """All that is in it counts as its source, with what Terragrunt has generated."""
    with _listing(staged.tree) as authors:
        _update(authors, staged.tree, staged.root, lambda _: "source")


def list_carried_over(staged: Staged) -> None:
    with _listing(staged.tree) as authors:
        _update(authors, staged.tree, staged.root, lambda _: "stack")


class AuthorsWatcher:
    """Keeps the listing true while the copy changes in the same run."""

    def widened(self, staged: Staged) -> None:
        with _listing(staged.tree) as authors:
            known = set(authors.files)

            def author(place: str) -> Author:
                return "source" if place not in known and staged.was_placed(place) else authors.writer

            _update(authors, staged.tree, staged.root, author)

    def swapped(self, old: Staged, new: Staged) -> None:
        earlier = listed(old.tree, old.root)

        def author(place: str) -> Author:
            if new.was_placed(place):
                return "source"
            was = earlier.files.get(same_place(place, new, old))
            return "stack" if was and was.author == "stack" else "test"

        with _listing(new.tree) as authors:
            _update(authors, new.tree, new.root, author)
            authors.applied = earlier.applied


def same_place(place: str, one: Staged, other: Staged) -> str:
    """The place in `other` that is reached from its root as `place` is in `one`. It is empty if that is outside."""
    path = os.path.normpath(other.root / os.path.relpath(f"{one.tree}{place}", one.root))
    return path.removeprefix(str(other.tree)) if path.startswith(f"{other.tree}/") else ""


@contextlib.contextmanager
def command_running(tree: Path, root: Path, *, applies: bool) -> Iterator[None]:
    with _listing(tree) as authors:
        _update(authors, tree, root, lambda _: authors.writer)
        authors.running += 1
    try:
        yield
    finally:
        # On a full disk the command stays open, as after a kill. Its own outcome matters more.
        with swallowed(OSError), _listing(tree) as authors:
            _update(authors, tree, root, lambda _: "stack")
            authors.running, authors.applied = max(authors.running - 1, 0), authors.applied or applies


def list_folder(folder: Path) -> dict[str, Listed]:
    """One that is no part of the listing, such as a downloaded module. Its places are from the folder itself."""
    _update(authors := Authors(), folder, folder, lambda _: "source")
    return authors.files


@contextlib.contextmanager
def _listing(tree: Path) -> Iterator[Authors]:
    """Commands can overlap, and pytest's process can widen the copy meanwhile."""
    descriptor = os.open(tree, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield (authors := last_listed(tree))
        LISTING.rewrite(tree / LISTING_FILE, vars(authors))
    finally:
        os.close(descriptor)


def _update(authors: Authors, tree: Path, root: Path, writer: Callable[[str], Author]) -> None:
    before, now, pending = authors.files, dict[str, Listed](), [""]
    root_place, started = str(root).removeprefix(str(tree)), time.time_ns()
    while pending:
        folder = pending.pop()
        for name, status in _entries(f"{tree}{folder}").items():
            if (not folder and name.startswith((".tfharness-", "..tfharness-"))) or (
                folder == root_place and (is_state(name) or name == LOCK_FILE or name.endswith(OUR_OVERRIDE))
            ):
                continue
            place, mark = f"{folder}/{name}", stamp(status)
            if not (found := before.get(place)) or found.stamp != mark:
                content = _content(f"{tree}{place}", status)
                if not found or found.content != content:
                    found = _written(found, content, writer(place), late=authors.applied)
                trusted = mark if has_settled(status.st_ctime_ns, started) else UNTRUSTED
                found = Listed(found.author, found.given, content, trusted, found.late)
            now[place] = found
            # Parts of one repository's history would only damage another's.
            if found.content == FOLDER and not (name == ".git" and (found.author == "source" or not folder)):
                pending.append(place)
    authors.files = now


def _written(was: Listed | None, content: str, writer: Author, *, late: bool) -> Listed:
    """A file of the stack's stays so whatever the test does to it, and the stack takes over no file of another's."""
    if was and (was.author == "stack") != (writer == "stack"):
        return was._replace(content=content)
    return Listed(writer, content, content, late=late)


def _entries(folder: str) -> Mapping[str, os.stat_result]:
    found = {}
    with swallowed(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                found[entry.name] = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue  # A command that is still running has deleted it.
    return found


def _content(path: str, status: os.stat_result) -> str:
    """Empty for a pipe or the like, and for what cannot be read."""
    if stat.S_ISDIR(status.st_mode):
        return FOLDER
    with swallowed(OSError):
        if stat.S_ISLNK(status.st_mode):
            return LINK + os.readlink(path)
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb", buffering=0) as file:
                digest = hashlib.sha256()
                while chunk := file.read(min(status.st_size + 1, 1 << 20)):
                    digest.update(chunk)
            return digest.hexdigest()[:20]
    return ""
