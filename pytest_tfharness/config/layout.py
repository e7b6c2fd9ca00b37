"""Deciding what a staged tree holds: which of the user's files are copied, and which are linked.

Paths are strings with their links resolved; `Path` objects cost too much in folders of 50,000 entries.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from pytest_tfharness.config import files
from pytest_tfharness.config.discovery import Stack

# Levels mirrored beyond the configuration's reach when no repository marks where the project ends.
_MARGIN = 3
# Past this many entries, a folder above the stack is staged in part. Outside the project, much sooner.
_CROWD = 1000
_CROWD_OUTSIDE = 64
# What one folder may spend on subfolders that the configuration never mentions. A module at the top of a
# repository has the whole project below it, and gets less.
_COPIED_ENTRIES = 5000
_COPIED_ENTRIES_AT_TOP = 400
_COPIED_BYTES = 32 * 1024 * 1024

_REPOSITORIES = (".git", ".hg", ".svn", ".jj")
_TOOL_FOLDERS = {
    *("node_modules", "__pycache__", ".venv", ".tox", ".nox", ".direnv", ".terragrunt-cache"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
}
_STATE = re.compile(
    r"\.terraform|terraform\.tfstate(\.d)?|errored\.tfstate|.*\.tfstate(\.\d+)?\.backup|\..*\.lock\.info"
)


@dataclass(frozen=True)
class Layout:
    """What to make in the tree, each thing named by the path of its original."""

    top: str
    folders: set[str] = field(default_factory=set)
    copies: dict[str, str] = field(default_factory=dict)
    """To the file that has the content."""
    links: set[str] = field(default_factory=set)
    """Links out of the tree, each to its original."""
    inner_links: dict[str, str] = field(default_factory=dict)
    """To the original of their target in the tree."""


def is_state(name: str) -> bool:
    """Whether the engine itself keeps state or working data under this name in a root module."""
    return bool(_STATE.fullmatch(name))


def plan_layout(stack: Stack, tree: str, added: Iterable[str]) -> Layout:
    """`added` are the paths of files that will be written over the copy."""
    return _Planner(stack, tree).plan(list(added))


def _ancestors(path: str) -> Iterator[str]:
    while path != "/":
        path = os.path.dirname(path)
        yield path


def _above(path: str, levels: int) -> str:
    return [path, *islice(_ancestors(path), levels)][-1]


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            return list(found)
    except OSError:
        return []


def _weigh(folder: str, most: int) -> tuple[int, int]:
    """Its entries and bytes, counted only as far as is needed to see that they are too many."""
    count = 1
    found: list[os.DirEntry[str]] = []
    queue = [folder]
    try:
        while queue and count <= most:
            with os.scandir(queue.pop()) as entries:
                for entry in islice(entries, most):
                    count += 1
                    if not entry.is_dir(follow_symlinks=False):
                        found.append(entry)
                    elif entry.name not in (*_TOOL_FOLDERS, *_REPOSITORIES, ".terraform"):
                        queue.append(entry.path)
        if count > most:
            return count, 0
        return count, sum(entry.stat(follow_symlinks=False).st_size for entry in found)
    except OSError:
        return count, 0


class _Planner:
    def __init__(self, stack: Stack, tree: str) -> None:
        self._stack = stack
        self._mentions = stack.mentions
        self._tree = tree
        self._holders = set(_ancestors(tree))
        self._to_root = set(_ancestors(stack.root))
        self._to_modules = {path for module in stack.modules for path in _ancestors(module)}
        self._own_states = {
            os.path.normpath(os.path.join(stack.root, files.as_file_name(backend.reference("path"))))
            for backend in stack.modules[stack.root].settings("backend")
            if backend.labels == ("local",) and backend.reference("path")
        }
        self._copied: set[str] = set()
        self._copies: dict[str, str] = {}
        self._links: set[str] = set()
        self._inner_links: dict[str, str] = {}
        self._opened: set[str] = set()

    def plan(self, added: list[str]) -> Layout:
        stack = self._stack
        for module in stack.modules:
            self._copy(module, whole=False)
        self._copy_siblings()
        for link in stack.links:
            self._inner_links[link] = os.path.realpath(link)
            self._opened.add(os.path.dirname(link))
        self._opened.update(os.path.dirname(path) for path in added)
        self._opened.update(filter(os.path.isdir, self._inner_links.values()))
        repository = next(filter(_is_repository, (stack.root, *_ancestors(stack.root))), None)
        reached = [_above(module, self._mentions.climb) for module in stack.modules]
        project = os.path.commonpath([repository or os.path.dirname(stack.root), *reached])
        margin = [] if repository else [_above(folder, _MARGIN) for folder in reached]
        real = self._copied | self._opened
        top = os.path.commonpath([project, *real, *margin])
        folders = {top, *real, *(path for inner in real for path in _ancestors(inner) if _within(path, top))}
        for folder in folders - self._copied - {"/"}:
            if not self._is_working_data(folder):
                self._link_entries(folder, _CROWD if _within(folder, project) else _CROWD_OUTSIDE, folders)
        for link, target in list(self._inner_links.items()):
            if os.path.isfile(target) and (target not in self._copies or files.is_engine_input(os.path.basename(link))):
                self._copies[link] = self._inner_links.pop(link)
        links = self._links - folders - self._inner_links.keys() - self._copies.keys()
        return Layout(top, folders, self._copies, links, self._inner_links)

    def _link_entries(self, folder: str, crowd: int, folders: set[str]) -> None:
        for entry in self._thinned(_entries(folder), crowd):
            if entry.is_symlink() and (target := os.path.realpath(entry.path)) in folders:
                self._inner_links[entry.path] = target
            elif entry.path != self._tree:
                self._links.add(entry.path)

    def _thinned(self, entries: list[os.DirEntry[str]], crowd: int) -> list[os.DirEntry[str]]:
        """Of a crowded folder, what the stack could want: a link each would take most of a second."""
        if len(entries) <= crowd or self._mentions.computed:
            return entries
        names = self._mentions.names
        wanted = [
            entry
            for entry in entries
            if (name := entry.name) in names or name in _REPOSITORIES or name.endswith(files.SUFFIXES)
        ]
        folders = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
        return list({*wanted, *folders}) if len(folders) <= crowd else wanted

    def _copy(self, folder: str, *, whole: bool) -> None:
        """Copy its files and, unless `whole`, only the subfolders that are mentioned or cheap."""
        if folder in self._copied:
            return
        self._copied.add(folder)
        entries = _entries(folder)
        if folder in self._to_root and not (folder in self._stack.modules and self._mentions.uses_own_folder):
            entries = self._thinned(entries, _CROWD)
        optional = []
        for entry in entries:
            if self._is_left_out(folder, entry):
                continue
            if entry.is_file(follow_symlinks=False):
                self._copies[entry.path] = entry.path
                continue
            target = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if entry.is_dir(follow_symlinks=False) or os.path.isdir(target):
                if self._place_folder(entry, target, whole):
                    optional.append((entry.path, target))
            elif os.path.isfile(target):
                self._inner_links[entry.path] = target
            elif os.path.exists(target):
                self._links.add(entry.path)
            else:
                self._place_dangling(entry.path, target)
        at_top = optional and (folder in self._to_root or _is_repository(folder))
        self._copy_cheapest(optional, _COPIED_ENTRIES_AT_TOP if at_top else _COPIED_ENTRIES)

    def _copy_siblings(self) -> None:
        """What the stack names through `../`, so that it can be destroyed when the source has changed or gone."""
        above = {path for module in self._stack.modules for path in islice(_ancestors(module), self._mentions.climb)}
        folders = []
        for path in (os.path.join(folder, name) for folder in above - {"/"} for name in self._mentions.siblings):
            settled = path in self._copied | self._to_modules | self._holders or os.path.dirname(path) in self._copied
            if settled or os.path.islink(path) or path == self._tree or os.path.basename(path) in _REPOSITORIES:
                continue
            if os.path.isdir(path):
                folders.append((path, path))
            elif os.path.isfile(path) and os.path.getsize(path) <= _COPIED_BYTES:
                self._copies[path] = path
                self._opened.add(os.path.dirname(path))
        self._opened.update(os.path.dirname(path) for path, _ in folders)
        self._copy_cheapest(folders, _COPIED_ENTRIES_AT_TOP)

    def _is_working_data(self, folder: str) -> bool:
        """The engine writes there, so nothing in it may lead to the user's own."""
        root = self._stack.root
        return _within(folder, f"{root}/.terraform") or _within(folder, f"{root}/terraform.tfstate.d")

    def _is_left_out(self, folder: str, entry: os.DirEntry[str]) -> bool:
        name = entry.name
        if name == ".terraform" or entry.path in self._own_states or entry.path == self._tree:
            return True
        if folder != self._stack.root:
            return False
        names = self._mentions.names
        may_be_data = name in names or ".tfstate" in names or "*.tfstate" in names or self._mentions.computed
        return is_state(name) or (name.endswith(".tfstate") and not may_be_data)

    def _place_folder(self, entry: os.DirEntry[str], target: str, whole: bool) -> bool:
        """Settle a subfolder, or a link to a folder. True if that depends on its size."""
        path, mentioned = entry.path, entry.name in self._mentions.names
        if target in self._stack.modules or target == "/":
            self._redirect(path, target)
        elif target in self._to_modules:
            self._redirect(path, target)
            self._copy(target, whole=(whole or mentioned) and target not in self._to_root | self._holders)
        elif self._is_working_data(target):
            pass
        elif target in self._holders:
            if mentioned and target != os.path.dirname(self._tree):
                self._redirect(path, target)
                self._copy(target, whole=False)
        elif entry.name in _REPOSITORIES or (not mentioned and entry.name in _TOOL_FOLDERS):
            self._links.add(path)
        elif not (mentioned or whole):
            return True
        else:
            self._copy_subfolder(path, target)
        return False

    def _copy_subfolder(self, path: str, target: str) -> None:
        is_environment = any(os.path.exists(f"{target}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        if is_environment or not os.access(target, os.R_OK | os.X_OK):
            self._links.add(path)
        else:
            self._redirect(path, target)
            # A link can lead anywhere, so what lies below its target is weighed again unless it was named.
            self._copy(target, whole=path == target or os.path.basename(path) in self._mentions.names)

    def _copy_cheapest(self, optional: list[tuple[str, str]], most: int) -> None:
        weighed = []
        counted = 0
        for path, target in sorted(optional):
            if counted > 10 * most:
                self._links.add(path)
                continue
            weight = _weigh(target, most)
            counted += weight[0]
            weighed.append((weight, path, target))
        entries, size = most, _COPIED_BYTES
        for (count, length), path, target in sorted(weighed):
            if count <= entries and length <= size:
                entries, size = entries - count, size - length
                self._copy_subfolder(path, target)
            else:
                self._links.add(path)

    def _place_dangling(self, path: str, target: str) -> None:
        """Writing through it would create its target, so that too must be in the tree."""
        self._inner_links[path] = target
        self._opened.add(next(filter(os.path.isdir, _ancestors(target))))

    def _redirect(self, path: str, target: str) -> None:
        if path != target:
            self._inner_links[path] = target


def _is_repository(folder: str) -> bool:
    return any(os.path.lexists(f"{folder}/{name}") for name in _REPOSITORIES)
