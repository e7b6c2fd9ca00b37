"""The list of what a copy will hold, made before anything is copied."""

from __future__ import annotations

import functools
import marshal
import os
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.staging import git
from pytest_tfharness.staging.exclusions import Exclusions
from pytest_tfharness.staging.places import Places, ancestors, within
from pytest_tfharness.staging.project import is_common, is_tool_folder, repository_of

# The stamp of an entry that must always be copied afresh.
UNTRUSTED = 0
_MOST_LINKS = 40
_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# A file that changed within one tick of its file system's clock can change again and look the same.
_FINE_TICK = 20_000_000
_COARSE_TICK = 2_000_000_000


def stamp(status: os.stat_result) -> int:
    """A number that changes whenever the file does: no program can set a change time back."""
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))


def has_settled(changed: int, now: int) -> bool:
    """Whether a stamp taken after `now` can be trusted, for a file with that change time. Both are in nanoseconds."""
    return changed < now - (_FINE_TICK if changed % 10**9 else _COARSE_TICK)


def pack(value: Any) -> bytes:
    # Unlike JSON and MessagePack, this takes names that are not UTF-8. In version 2, equal values give equal bytes.
    return marshal.dumps(value, 2)


@dataclass(frozen=True)
class Size:
    entries: int
    bytes: int


class TooLarge(Exception):
    """The listing has passed its limit, and is incomplete."""


@dataclass
class Folder:
    source: str
    status: os.stat_result | None
    """None if there is no original."""
    entries: dict[str, int] = field(default_factory=dict)
    """The stamp of each entry that is no folder, by name."""
    links: dict[str, str] = field(default_factory=dict)
    """The target of each entry that becomes a link."""
    pipes: set[str] = field(default_factory=set)
    count: int = 0
    """The number of its entries, with subfolders. Unlike `entries`, it is known before they are looked at."""
    size: int = 0
    is_whole: bool = False
    is_readable: bool = True

    @functools.cached_property
    def packed(self) -> bytes:
        """`entries`, once the listing is complete."""
        return pack(self.entries)


class Listing:
    """`folders` is keyed by place, parents first. Every other path here is the user's."""

    def __init__(self, places: Places, exclusions: Exclusions, limit: Size) -> None:
        self.places = places
        self.folders: dict[str, Folder] = {}
        self.altered: set[str] = set()
        """What is left out, and the links whose copies will have another target."""
        self.programs: set[str] = set()
        """The only files outside the tree that links in it will lead to."""
        self.repositories: list[str] = []
        self.pointers: list[git.Pointer] = []
        self.hard_links: dict[tuple[int, int], list[str]] = {}
        self.entries = 0
        self.bytes = 0
        self._exclusions = exclusions
        self._limit = limit
        self._started = time.time_ns()
        self._links: list[str] = []

    @functools.cached_property
    def _project(self) -> str:
        return repository_of(self._exclusions.root) or self._exclusions.root

    def add(self, paths: Iterable[str], *, tools: bool = True) -> None:
        """Add each path, all below it, and all that links there lead to. Without `tools`, skip tools' own folders."""
        for path in paths:
            if real := self.add_route(path):
                self._add_whole(real, tools)
        self._follow_links(tools)
        if self.bytes > self._limit.bytes:
            raise TooLarge

    def add_files(self, folder: str) -> None:
        """Add the files that lie directly in a folder."""
        with swallowed(OSError), os.scandir(folder) as entries:
            paths = [entry.path for entry in islice(entries, self._limit.entries + 1) if not entry.is_dir()]
            self.add(paths)

    def add_route(self, path: str) -> str | None:
        """Add the folders and links on the way to `path`. Returns where it leads, if that exists and is kept."""
        pending, current, followed = path.split("/")[::-1], "/", 0
        self.add_folder(current)
        while pending:
            name = pending.pop()
            if name in ("", ".", ".."):
                current = os.path.normpath(os.path.join(current, name))
                continue
            entry = os.path.join(current, name)
            # The stack itself may lie in what is left out, as a checkout among the workspaces does.
            is_left_out = not within(self._exclusions.root, entry) and self._exclusions.leaves_out(entry)
            if is_left_out or not os.path.lexists(entry):
                return None
            if os.path.islink(entry):
                self._add_link(entry, self._text_of_copy(entry))
                if (followed := followed + 1) > _MOST_LINKS:
                    return None
                text = os.readlink(entry)
                pending += text.split("/")[::-1]
                current = "/" if os.path.isabs(text) else current
            elif os.path.isdir(entry):
                current = entry
                self.add_folder(current)
            else:
                return None if any(pending) else entry
        return current

    def add_folder(self, path: str) -> Folder:
        """Add the folder and those above it, without their entries. They need not exist."""
        place = self.places.place(path)
        if place not in self.folders:
            missing = takewhile(lambda above: above not in self.folders, ancestors(place))
            for new in [place, *missing][::-1]:
                source = self.places.source(new)
                self.folders[new] = Folder(source, os.stat(source) if os.path.isdir(source) else None)
        return self.folders[place]

    def add_alias(self, place: str, text: str) -> None:
        """Add a link that has no original."""
        parent, name = os.path.split(place)
        self.folders[parent].entries[name] = UNTRUSTED
        self.folders[parent].links[name] = text

    def _add_whole(self, path: str, tools: bool) -> None:
        if not os.path.isdir(path):
            parent, name = os.path.split(path)
            if name not in (folder := self.add_folder(parent)).entries:
                self._count(folder, 1)
                self._add_entries(folder, [name])
            return
        pending = [path]
        while pending:
            folder = self.add_folder(pending.pop())
            if not folder.is_whole:
                inner = self._read(folder, tools)
                pending += inner if tools else [path for path in inner if not is_tool_folder(path)]

    def _read(self, folder: Folder, tools: bool) -> list[str]:
        folder.is_whole = True
        try:
            names = os.listdir(folder.source)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            folder.is_readable = False
            return []
        left_out = self._exclusions.among(folder.source, names)
        self.altered.update(os.path.join(folder.source, name) for name in left_out)
        if not tools:
            left_out.add(".git")
        kept = set(names) - left_out
        new = sorted(kept - folder.entries.keys())
        self._count(folder, len(new))
        inner = self._add_entries(folder, new)
        if ".git" in kept:
            self.repositories.append(folder.source)
        for pointer in git.pointers_in(folder.source, kept):
            self.pointers.append(pointer)
            if pointer.is_needed:
                inner += [path for path in pointer.targets() if os.path.isdir(path) and not is_common(path)]
        return inner

    def _add_entries(self, folder: Folder, names: Iterable[str]) -> list[str]:
        """Returns the subfolders among them. Most of the time that a large copy takes to reuse is spent here."""
        inner, entries, size = [], folder.entries, 0
        prefix, settled = os.path.join(folder.source, ""), self._started - _COARSE_TICK
        try:
            descriptor = os.open(folder.source, os.O_RDONLY)
        except OSError:
            folder.is_readable = not folder.is_whole
            return []
        try:
            for name in names:
                try:
                    status = os.lstat(name, dir_fd=descriptor)
                except (FileNotFoundError, PermissionError):
                    continue
                mode = status.st_mode
                if stat.S_ISREG(mode):
                    size += status.st_size
                    is_settled = status.st_ctime_ns < settled or has_settled(status.st_ctime_ns, self._started)
                    entries[name] = stamp(status) if is_settled else UNTRUSTED
                    if status.st_nlink > 1:
                        self.hard_links.setdefault((status.st_dev, status.st_ino), []).append(prefix + name)
                elif stat.S_ISDIR(mode):
                    inner.append(prefix + name)
                elif stat.S_ISLNK(mode):
                    self._links.append(prefix + name)
                elif stat.S_ISFIFO(mode):
                    entries[name] = UNTRUSTED
                    folder.pipes.add(name)
                else:
                    self._add_link_to_original(prefix + name)
        finally:
            os.close(descriptor)
        folder.size += size
        self.bytes += size
        return inner

    def _count(self, folder: Folder, entries: int) -> None:
        folder.count += entries
        self.entries += entries
        if self.entries > self._limit.entries:
            raise TooLarge

    def _follow_links(self, tools: bool) -> None:
        while self._links:
            link = self._links.pop()
            with swallowed(FileNotFoundError):
                if self._must_lead_out(link):
                    self._add_link_to_original(link)
                elif (real := self.add_route(link)) and not (os.path.isdir(real) and is_common(real)):
                    self._add_whole(real, tools)

    def _must_lead_out(self, link: str) -> bool:
        target = os.path.realpath(link)
        return not within(target, self._project) and _cannot_move(target)

    def _add_link_to_original(self, path: str) -> None:
        target = os.path.realpath(path)
        if os.path.isfile(target):
            self.programs.add(target)
        is_absolute_link = os.path.islink(path) and os.path.isabs(os.readlink(path))
        self._add_link(path, os.readlink(path) if is_absolute_link else target)

    def _add_link(self, path: str, text: str) -> None:
        parent, name = os.path.split(path)
        folder = self.add_folder(parent)
        folder.entries[name] = hash((stamp(os.lstat(path)), *os.fsencode(text)))
        folder.links[name] = text
        if not os.path.islink(path) or os.readlink(path) != text:
            self.altered.add(path)

    def _text_of_copy(self, link: str) -> str:
        """The target for the link's copy: the same text, if that is sure to lead to the copy of its target."""
        text, folder = os.readlink(link), os.path.dirname(link)
        parts = [part for part in text.split("/") if part not in ("", ".")]
        steps, place = parts.count(".."), self.places.place(folder)
        if ".." in parts[steps:]:
            return self.places.route(folder, os.path.realpath(link))
        target = "/" + os.path.normpath(os.path.join(folder, text)).lstrip("/")
        stays_inside = not os.path.isabs(text) and steps <= place.rstrip("/").count("/")
        if stays_inside and os.path.normpath(os.path.join(place, text)) == self.places.place(target):
            return text
        return self.places.route(folder, target)


def _cannot_move(path: str) -> bool:
    """A device or a socket, or a compiled program, such as an interpreter, which finds its libraries by its path."""
    with swallowed(OSError):
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode) and mode & 0o111:
            with open(path, "rb") as file:
                return file.read(4) in _PROGRAMS
        return stat.S_ISSOCK(mode) or stat.S_ISCHR(mode) or stat.S_ISBLK(mode)
    return False
