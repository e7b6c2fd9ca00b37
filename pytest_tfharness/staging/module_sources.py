"""Calling the copy of a local folder, in place of an absolute source or of one that `module_sources=` replaces.

Every line of the user's files keeps its number.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.module import absolute_path
from pytest_tfharness.config.syntax import Block, Span, edited, quote, removal
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.staging.places import Places
from pytest_tfharness.staging.stack_files import Stack

_IMPLIED = re.compile(r"^(?:git::|registry\.(?:terraform\.io|opentofu\.org)/)|\.git(?=/|$)")


class ModuleSources:
    """`version_of` gives the folder to copy for one of the user's, or None if that is never copied."""

    def __init__(self, folders: Mapping[str, str | os.PathLike[str]], version_of: Callable[[str], str | None]) -> None:
        self._version_of = version_of
        self._folders: dict[str, str] = {}
        self._matched: set[str] = set()
        self._seen: set[str] = set()
        for key, folder in folders.items():
            if not isinstance(key, str) or not key or not isinstance(folder, str | os.PathLike):
                raise UsageError(f"module_sources= maps a module's source to a folder, not {key!r} to {folder!r}.")
            if not os.path.isdir(folder):
                raise UsageError(f'module_sources: {os.fspath(folder)}, given for "{key}", is not a folder.')
            self._folders[key] = os.path.realpath(folder)

    def folder_for(self, source: str) -> str | None:
        return self._replacement(source) or self._named(source)

    def _named(self, source: str) -> str | None:
        """An absolute source that names no module, such as an archive, is left to the engine."""
        path = absolute_path(source)
        folder = path and self._version_of(os.path.realpath(path))
        return folder if folder and files.has_configuration(folder) else None

    def _replacement(self, source: str) -> str | None:
        """The folder that stands in for `source`."""
        self._seen.add(source)
        if not (best := replacement_for(source, self._folders)):
            return None
        self._matched.update(key for key in self._folders if _rest(source, key) is not None)
        key, rest = best
        folder = os.path.realpath(os.path.join(self._folders[key], rest))
        if not files.has_configuration(folder):
            raise UsageError(
                f'module_sources: "{key}" leads the source "{source}" to {folder}, which holds no configuration.'
                "\n  Give the folder that stands for the key itself: the rest of the source is added to it."
            )
        return folder

    def require_matched(self, keys: Iterable[str]) -> None:
        if unmatched := [key for key in keys if key not in self._matched]:
            raise UsageError(
                f'module_sources: no module of the stack has the source "{unmatched[0]}", or one that starts so.'
                + suggest(unmatched[0], self._seen)
            )

    def rewrite(self, stack: Stack, tree: str, places: Places) -> Iterator[str]:
        """Edit the calls in the copy, and yield the user's path of each file that changed."""
        for folder, module in stack.modules.items():
            routes = {
                call.name: local_source(places.route(folder, target))
                for call in module.calls()
                if not call.computed and (target := self.folder_for(call.source))
            }
            if routes:
                names = filter(files.is_configuration, files.names_in(tree + places.place(folder)))
                paths = [os.path.join(folder, name) for name in names]
                yield from _rewrite_files(paths, partial(_calls, routes), tree, places)

        def helpers(body: Block) -> Iterator[tuple[Block, str]]:
            for block in (block for run in body.children("run") for block in run.children("module")):
                source = block.reference("source")
                if absolute_path(source) and (target := self.folder_for(source)) and target in stack.modules:
                    yield block, local_source(places.route(stack.root, target))

        tests = [path for path in stack.inputs if path.endswith(testfiles.SUFFIXES)]
        yield from _rewrite_files(tests, helpers, tree, places)


def replacement_for(source: str, keys: Iterable[str]) -> tuple[str, str] | None:
    """The most exact key that matches `source`, and the path that the source adds to it."""
    found = [(key, files.as_file_name(rest)) for key in keys if (rest := _rest(source, key)) is not None]
    return min(found, key=lambda match: (len(match[1]), "?" not in match[0]), default=None)


def _rest(source: str, key: str) -> str | None:
    """What follows `key` in `source`, as a relative path. A key with `?ref=` matches that ref alone."""
    (address, query), (start, wanted) = _parts(source), _parts(key)
    if not wanted <= query or address[: len(start)] != start:
        return None
    return "/".join(address[len(start) :])


def _parts(source: str) -> tuple[list[str], set[str]]:
    address, _, query = source.partition("?")
    # A subfolder may also follow the query.
    query, _, subfolder = query.partition("//")
    steps = f"{_IMPLIED.sub('', address)}/{subfolder}".split("/")
    return [step for step in steps if step], set(query.split("&")) - {""}


def local_source(route: str) -> str:
    """The engine takes a source for a local path only if it starts with `./` or `../`."""
    if route in (".", ".."):
        return f"{route}/"
    return route if route.startswith("../") else f"./{route}"


def _calls(routes: Mapping[str, str], body: Block) -> Iterator[tuple[Block, str]]:
    for block in body.children("module"):
        if block.labels and block.labels[0] in routes:
            yield block, routes[block.labels[0]]


def _rewrite_files(
    paths: list[str], calls: Callable[[Block], Iterator[tuple[Block, str]]], tree: str, places: Places
) -> Iterator[str]:
    """`calls` gives the blocks to change in a file, each with its new source."""
    for path in paths:
        copy = Path(tree + places.place(path))
        # A file that only the other engine loads need not be valid.
        with swallowed(UsageError):
            data = files.read_bytes(copy, copy) if copy.is_file() else b""
            edits: dict[Span, bytes] = {}
            for block, route in calls(files.parse(data, copy).body):
                edits.update(_edits(block, route, data, is_json=path.endswith(".json")))
            if edits:
                write_file(copy, edited(data, edits), Path(tree))
                yield path


def _edits(block: Block, route: str, data: bytes, *, is_json: bool) -> Iterator[tuple[Span, bytes]]:
    if source := block.attributes.get("source"):
        yield source.span, os.fsencode(json.dumps(route, ensure_ascii=False) if is_json else quote(route))
    # The engine refuses a version beside an absolute source, and a test must not hide that.
    if (version := block.attributes.get("version")) and not absolute_path(block.reference("source")):
        yield removal(data, "version", version)
