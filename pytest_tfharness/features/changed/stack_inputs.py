"""The files that an engine can read for a stack."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.features.changed.inputs import CannotFollow, Inputs
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.module_sources import ModuleSources
from pytest_tfharness.staging.path_expressions import Value, values_in
from pytest_tfharness.staging.places import INLINE, within
from pytest_tfharness.staging.reach import find_reach
from pytest_tfharness.staging.stack_files import Stack, discover

# By type and argument. A file there is written, or is in the cloud.
_NO_INPUT = re.compile(
    r"resource local_(?:sensitive_)?file filename|\w+ archive_file output_path|\w+ (?:aws|azurerm|google)_\w+ path"
)
_WRITTEN_FILE = re.compile(
    r"(?:data\.)?archive_file\.[\w-]+(?:\[[^]]*\])?\.output_path"
    r"|local_(?:sensitive_)?file\.[\w-]+(?:\[[^]]*\])?\.filename"
)


class StackReader:
    """Reads each stack once, however many tests use it. `top` is the top of the repository."""

    def __init__(self, top: str) -> None:
        self.top = top
        self._known: dict[object, Inputs | str] = {}

    def read(
        self,
        root: str,
        added: Mapping[str, bytes] = {},
        sources: Mapping[str, Path] = {},
        given: Sequence[str] = (),
        stubs: Collection[str] = (),
    ) -> Inputs:
        """`added` is as `files=`, `sources` as `module_sources=`, and `given` as in `find_reach`.

        `stubs` are the addresses of `stubs=`, without keys.
        """
        key = (root, tuple(added.items()), tuple(sources.items()), tuple(given), frozenset(stubs))
        if key not in self._known:
            try:
                self._known[key] = self._read(root, added, sources, given, stubs)
            except CannotFollow as doubt:
                self._known[key] = f"in {self.name(root)}, {doubt}"
            except UsageError:
                self._known[key] = f"{self.name(root)} or one of its modules cannot be read"
        if isinstance(found := self._known[key], str):
            raise CannotFollow(found)
        return found

    def name(self, root: str) -> str:
        return "its inline stack" if within(root, INLINE) else f'"{os.path.relpath(root, self.top)}"'

    def _read(
        self,
        root: str,
        added: Mapping[str, bytes],
        sources: Mapping[str, Path],
        given: Sequence[str],
        stubs: Collection[str],
    ) -> Inputs:
        inputs = Inputs()
        root = inputs.follow(root)
        placed = {os.path.normpath(os.path.join(root, name)): data for name, data in added.items()}
        folders = ModuleSources(sources, lambda folder: folder)

        def replacement(source: str) -> str | None:
            if (found := folders.folder_for(source)) is not None:
                # It comes with its links resolved, so those are found from each path that can have led to it.
                inputs.follow(source.removeprefix("file::").removeprefix("file://"))
                for folder in sources.values():
                    for start in range(source.count("/") + 2):
                        inputs.follow(os.path.join(folder, *source.partition("?")[0].split("/")[start:]))
            return found

        for tofu in (False, True):
            stack = discover(root, tofu=tofu, given=given, added=placed, replacement=replacement)
            if stubs:
                stack = _without_stubbed(stack, stubs, replacement)
            reach = find_reach(stack, given, may_be_computed=_names_no_input)
            if reach.reason:
                # It may quote a module's address, with a password in that.
                raise CannotFollow(re.sub(r"(?<=://)[^/]*@|\?[^\"]*", "", reach.reason))
            self._check(stack, placed)
            for folder in reach.modules:
                inputs.add_module(folder)
            for path in reach.paths:
                inputs.add_tree(path)
        inputs.add_module(os.path.join(root, testfiles.DEFAULT_FOLDER))
        return inputs

    def _check(self, stack: Stack, placed: Mapping[str, bytes]) -> None:
        """What a copy can pass over, since it is no reason to copy more."""
        if any(os.path.realpath(route) not in stack.modules for route in stack.routes):
            raise CannotFollow("a module's folder is missing")
        if not all(within(folder, self.top) or within(folder, INLINE) for folder in stack.modules):
            raise CannotFollow("a module is outside the repository")
        if any(call.computed for module in stack.modules.values() for call in module.calls()):
            raise CannotFollow("a module's source is computed")
        values = [value.text for module in stack.modules.values() for value in values_in(module)]
        spellings = {self.top, self.top.replace(os.path.expanduser("~"), "~", 1)}
        if any(top in text for text in (*values, *stack.tests) for top in spellings):
            raise CannotFollow("a file is named by its absolute path")
        for path, data in placed.items():
            if not files.is_engine_input(os.path.basename(path)) and not path.endswith(testfiles.SUFFIXES):
                _require_plain_template(data.decode("utf-8", "replace"))


def _names_no_input(value: Value) -> bool:
    argument = " ".join([value.block.type, *value.block.labels[:1], value.name])
    return bool(_NO_INPUT.fullmatch(argument) or _WRITTEN_FILE.fullmatch(value.text))


def _without_stubbed(stack: Stack, stubs: Collection[str], replacement: Callable[[str], str | None]) -> Stack:
    """A remote module is never fetched if its call is a stub at every address that it has."""
    is_stub: dict[tuple[str, str], bool] = {}

    def visit(folder: str, prefix: str, above: Sequence[str]) -> None:
        for call in stack.modules[folder].calls() if folder in stack.modules and folder not in above else ():
            address = f"{prefix}module.{call.name}"
            if path := (not call.computed and replacement(call.source)) or call.path:
                inner = os.path.realpath(os.path.normpath(os.path.join(folder, path)))
                visit(inner, f"{address}.", [*above, folder])
            # A test file can call an inner module by itself.
            elif not (prefix and stack.tests):
                is_stub[folder, call.name] = is_stub.get((folder, call.name), True) and address in stubs

    visit(stack.root, "", [])
    stubbed = Counter(name for (_, name), always in is_stub.items() if always)
    return replace(stack, unseen=list(Counter(stack.unseen) - stubbed))


def _require_plain_template(text: str) -> None:
    """`find_reach` looks into a template only if that is on disk."""
    if ("${" in text or "%{" in text) and "file" in text:
        raise CannotFollow("an added template may read files")
