"""The files behind a test's calls of `tf.workspace` and its like."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.engine.pins import is_commit
from pytest_tfharness.features.changed.inputs import CannotFollow, Inputs
from pytest_tfharness.features.changed.python_reader import PythonReader, StackCall, add_path
from pytest_tfharness.features.changed.python_values import ANY, is_plain
from pytest_tfharness.features.changed.stack_inputs import StackReader
from pytest_tfharness.features.changed.unit_inputs import UNIT_FILE, read_unit
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.values import digest
from pytest_tfharness.staging import git
from pytest_tfharness.staging.places import INLINE
from pytest_tfharness.staging.reach import given_texts

_BY_PLACE = {
    "workspace": ("source",),
    "shared": ("name", "source"),
    "terragrunt": ("unit",),
    "use_source": ("source", "git_ref"),
}
# No file is named in these. Of `vars`, `env` and `backend`, the parts that are known are looked at.
_WITHOUT_FILES = {
    *("name", "vars", "env", "backend", "needs", "destroy_imported", "folder", "mock", "real", "remote_states"),
    *("exclude", "stubs"),
}
_FOLLOWED = {"source", "unit", "hcl", "files", "var_files", "git_ref", "module_sources"}
_INLINE_ROOT = os.path.join(INLINE, *"folders")


@dataclass
class StackCalls:
    """For one test. `folders` are all where it might look for a relative path."""

    stacks: StackReader
    python: PythonReader
    folders: Sequence[Path]
    default_sources: Sequence[Mapping[str, Path]]
    _roots: list[str] = field(default_factory=list)

    @property
    def _inputs(self) -> Inputs:
        return self.python.uses.inputs

    def read(self) -> None:
        uses = self.python.uses
        calls = [
            (call, {**dict(zip(_BY_PLACE[call.method], call.by_place, strict=False)), **call.by_name})
            for call in uses.stacks
        ]
        self.python.mention([given.get(name) for _, given in calls for name in ("vars", "env", "backend")])
        for call, given in calls:
            # A new source keeps those of the call that made its workspace, which may be any of the others.
            others = [other for _, other in calls] if call.method == "use_source" else []
            try:
                for each in [other for other in others if "source" in other and other is not given] or [given]:
                    self._read_call(call, {**given, "module_sources": each.get("module_sources")})
            except CannotFollow as doubt:
                raise CannotFollow(f"{doubt} ({call.place})") from None
        names_files = uses.in_copy or uses.test_folders - {"", testfiles.DEFAULT_FOLDER}
        if names_files and any(call.method == "terragrunt" for call in uses.stacks):
            raise CannotFollow("it reads a file in a unit's copy")
        self.add_mentioned(self._roots)

    def add_mentioned(self, roots: Sequence[str]) -> None:
        for action, path in sorted(self.python.uses.in_copy):
            for root in roots:
                add_path(self._inputs, action, os.path.join(root, path))
        words = {part for word in self.python.uses.words for part in (word, *re.split(r"[=\s:]", word))}
        for name in (word for word in words if word and len(word) < 500 and word.isprintable()):
            for folder in (*roots, *map(str, self.folders)):
                if not os.path.isdir(path := os.path.join(folder, name)):
                    self._inputs.add_file(path)

    def given(self) -> list[str]:
        """The arguments that an engine may get, and each text that leads upwards."""
        words = [part for word in sorted(self.python.uses.words) for part in word.split()]
        return [*given_texts(env=os.environ), *(word for word in words if word.startswith(("-test-directory", "../")))]

    def _read_call(self, call: StackCall, given: dict[str, Any]) -> None:
        for name, value in given.items():
            if name not in _WITHOUT_FILES and value is not None and not (name in _FOLLOWED and is_plain(value)):
                raise CannotFollow(f"{call.method}() is given its {name} in a way that cannot be followed")
        if given.get("env") is ANY:
            # TF_CLI_ARGS may be among its names.
            raise CannotFollow(f"{call.method}() is given its env in a way that cannot be followed")
        source = given.get("unit", given.get("source"))
        roots = [_INLINE_ROOT] if source is None else self._places(source, self.folders)
        for name in _paths(given.get("var_files") or ()):
            for path in self._places(name, [*self.folders, *roots]):
                self._inputs.add_file(path)
        own = given.get("module_sources") or {}
        for defaults in self.default_sources:
            sources = {**defaults, **found_sources(own, [*self.folders, *map(Path, roots)], self._inputs)}
            if call.method == "terragrunt":
                self._read_units(roots, sources)
            elif ref := given.get("git_ref"):
                self._require_fixed(ref, sources, given)
            else:
                self._read_stacks(roots, given, sources)

    def _read_stacks(self, roots: Sequence[str], given: Mapping[str, Any], sources: Mapping[str, Path]) -> None:
        added = dict(self._added(given))
        for root in roots:
            self._inputs.add_module(root)
            if not has_configuration(root) and not has_configuration(roots[0]):
                # A folder of that name is taken for the stack, whatever it holds.
                self._inputs.add_listing(root)
        found = [
            root for root in roots if root == _INLINE_ROOT or has_configuration(root) or (added and os.path.isdir(root))
        ]
        if not found:
            raise CannotFollow("its stack is not among the project's files")
        stubs = given["stubs"] if isinstance(given.get("stubs"), dict) else {}
        addresses = [without_keys(address) for address in stubs if isinstance(address, str)]
        for root in found:
            self._roots.append(root)
            tests: dict[str, bytes] = {}
            for folder in sorted(self.python.uses.test_folders):
                tests |= self.test_files_in(os.path.join(root, folder), root, added)
            self._inputs.update(self.stacks.read(root, added | tests, sources, self.given(), addresses))

    def test_files_in(self, folder: str, root: str, added: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        """To add to the stack, since the engine looks in that folder only when it is told to. It then loads all."""
        self._inputs.add_module(folder := os.path.normpath(folder))
        paths = (Path(folder, name) for name in files.names_in(folder) if name.endswith(testfiles.SUFFIXES))
        found = [(path.name, path.read_bytes()) for path in paths if path.is_file()]
        found += [
            (os.path.basename(name), data)
            for name, data in added.items()
            if name.endswith(testfiles.SUFFIXES) and os.path.dirname(os.path.normpath(f"{root}/{name}")) == folder
        ]
        return {f"{digest([folder, number])}.{name}": data for number, (name, data) in enumerate(found)}

    def _read_units(self, places: Sequence[str], sources: Mapping[str, Path]) -> None:
        folders = [place.removesuffix(f"/{UNIT_FILE}") for place in places]
        for folder in folders:
            self._inputs.add_file(os.path.join(folder, UNIT_FILE))
        if not (found := list(filter(os.path.exists, folders))):
            raise CannotFollow("its unit is not among the project's files")
        for folder in found:
            self._inputs.update(read_unit(folder, self.stacks, sources, self.given()))
        self._roots += sorted(self._inputs.modules)

    def _require_fixed(self, ref: str, sources: Mapping[str, Path], given: Mapping[str, Any]) -> None:
        """A tag's or a commit's files are the same whatever has changed, unless they are led to the working tree."""
        if sources or given.get("hcl") or given.get("files"):
            raise CannotFollow("a stack at a git ref is joined with other files")
        if not is_commit(ref) and git.run(self.stacks.top, "show-ref", "--verify", f"refs/tags/{ref}") is None:
            raise CannotFollow("git_ref= names no tag and no whole commit id")

    def _added(self, given: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
        inline = {} if given.get("hcl") is None else {"main.tf": given["hcl"]}
        for name, content in {**(given.get("files") or {}), **inline}.items():
            if isinstance(content, PurePath):
                places = self._places(content, self.folders)
                for place in places:
                    self._inputs.add_file(place)
                if len(found := {os.path.realpath(place) for place in places if os.path.isfile(place)}) != 1:
                    raise CannotFollow("a Path in files= is not one file of the project")
                content = Path(*found).read_bytes()
            yield os.fspath(name), content if isinstance(content, bytes) else content.encode("utf-8", "replace")

    def _places(self, path: str | PurePath, folders: Sequence[str | Path]) -> list[str]:
        joined = [os.path.join(folder, os.path.expanduser(path)) for folder in folders]
        # `..` after a link leads to one place for the file system, and to another as text.
        return list(
            dict.fromkeys(self._inputs.follow(each) for path in joined for each in (path, os.path.normpath(path)))
        )


def found_sources(given: Mapping[str, Any], folders: Sequence[Path], inputs: Inputs) -> dict[str, Path]:
    """Look up the folders of `module_sources`."""
    sources = {}
    for source, path in given.items():
        places = [os.path.abspath(folder / os.path.expanduser(path)) for folder in folders]
        for place in places:
            inputs.add_module(place) if not os.path.isdir(place) else inputs.follow(place)
        if len(found := {os.path.realpath(place) for place in places if os.path.isdir(place)}) != 1:
            raise CannotFollow("a folder of module_sources is missing, or could be one of several")
        sources[source] = Path(*found)
    return sources


def _paths(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | PurePath) else [*value]
