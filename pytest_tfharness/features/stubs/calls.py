"""Points a module call in the copy at a stub's folder. Every line of the user's files keeps its number."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import installed_modules
from pytest_tfharness.config.module import Module, ModuleCall
from pytest_tfharness.config.outline import files_read
from pytest_tfharness.config.syntax import Block, Span, edited, quote, removal
from pytest_tfharness.config.writing import is_inside, make_folder, opened, write_file
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.features.stubs.stub import Stub
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.values import digest
from pytest_tfharness.staging.module_sources import local_source
from pytest_tfharness.workspace.working_copy import WorkingCopy

# Both are at the top of the tree, where no `fileset` of the stack sees them.
_STUBS = ".tfharness-stubs"
_FETCHED = ".tfharness-fetched"
_CLONE = re.compile(r"\.tfharness-[0-9a-f]{8}-(.*)", re.DOTALL)
_INNERMOST_KEY = re.compile(r"\[[^][]*\]")


@dataclass(frozen=True)
class Site:
    """A stubbed call. `caller` is the folder of its module, and `folder` that of the stub."""

    # Each call on the way from the root module, with its overrides merged in. The stubbed one is last.
    calls: list[Block]
    caller: Path
    folder: Path


@dataclass(frozen=True)
class NotFetched:
    """The remote module, on the way to a stub, that cannot be read yet."""

    address: str


def find_site(copy: WorkingCopy, stub: Stub, stack: str, fetched: Mapping[str, str] = {}) -> Site | NotFetched | None:
    """None if the stack no longer has the call. Each module on the way is made a local one, for this address alone.

    `fetched` is as `installed_modules` gives it, for modules that the engine's manifest lacks.
    """
    configuration, prefix, calls = copy.configuration(), "", list[Block]()
    for depth, name in enumerate(stub.names, 1):
        caller, address = configuration.called[prefix], f"{prefix}module.{name}"
        folder = configuration.folder_of(caller)
        if not (call := _call_in(caller, name)):
            if stub.found:
                return None
            known = [f"{p}module.{c.name}" for p, module in configuration.called.items() for c in module.calls()]
            raise UsageError(f'stubs: stack "{stack}" has no module call "{address}".{suggest(stub.address, known)}')
        calls.append(call)
        if address == stub.address:
            break
        prefix, key = f"{address}.", ".".join(stub.names[:depth])
        if ModuleCall.of(name, call).path is None:
            place = {**installed_modules(configuration.data), **fetched}.get(key)
            if not place or not (copy.root / place).is_dir():
                return NotFetched(address)
            own = _own_copy(copy, copy.root / place, configuration.data / "modules" / files.as_file_name(key), address)
            point_at(copy, folder, name, own, without=["version"])
        elif not (module := configuration.called.get(prefix)):
            # Its folder is missing, which the engine explains.
            return None
        elif sum(other is module for other in configuration.called.values()) > 1:
            point_at(copy, folder, name, _clone(copy, configuration.folder_of(module), address))
        configuration = copy.configuration()
        _name_as_the_original(copy, configuration.folder_of(configuration.called[prefix]))
    stub.found = True
    return Site(calls, folder, copy.staged.tree / _STUBS / files.as_file_name(stub.address))


def _call_in(module: Module, name: str) -> Block | None:
    return next((block for block in module.all("module") if block.labels[0] == name), None)


def point_at(copy: WorkingCopy, caller: Path, name: str, target: Path, without: Iterable[str] = ()) -> None:
    """Give the call that source, and take the arguments in `without` from it."""
    route = local_source(os.path.relpath(os.path.realpath(target), os.path.realpath(caller)))

    def edits(block: Block, data: bytes) -> Iterator[tuple[Span, bytes]]:
        if source := block.attributes.get("source"):
            yield source.span, os.fsencode(json.dumps(route, ensure_ascii=False) if source.is_json else quote(route))
        yield from (removal(data, word, block.attributes[word]) for word in without if word in block.attributes)

    edit_call(copy, caller, name, edits)


def drop_imports(copy: WorkingCopy, stub: Stub) -> None:
    """A stub has no resource to import into. Only the root module can have such blocks."""
    for path in files_read(copy.root, tofu=is_tofu(copy.engine)):
        if b"import" in (data := path.read_bytes()):
            edits = {}
            for block in files.parse(data, path).body.children("import"):
                if _is_in(stub, block.reference("to")):
                    edits[block.span] = (
                        _other_imports(stub, data[slice(*block.span)]) if path.suffix == ".json" else b""
                    )
            write(copy, path, edited(data, edits))


def _other_imports(stub: Stub, text: bytes) -> bytes:
    """In JSON, the blocks of one list have one span."""
    blocks = found if isinstance(found := json.loads(text), list) else [found]
    return json.dumps([block for block in blocks if not _is_in(stub, str(block.get("to")))]).encode()


def _is_in(stub: Stub, target: str) -> bool:
    """The keys in an import's target may be any expressions."""
    address, count = without_keys(target).removeprefix("${"), 1
    while count:
        address, count = _INNERMOST_KEY.subn("", address)
    return address.startswith(f"{stub.address}.")


def edit_call(
    copy: WorkingCopy, caller: Path, name: str, edits: Callable[[Block, bytes], Iterable[tuple[Span, bytes]]]
) -> None:
    """Edit the call's block, and each override of it."""
    for path in files_read(caller, tofu=is_tofu(copy.engine)):
        data = path.read_bytes()
        blocks = [block for block in files.parse(data, path).body.children("module") if block.labels == (name,)]
        write(copy, path, edited(data, dict(edit for block in blocks for edit in edits(block, data))))


def write(copy: WorkingCopy, path: Path, data: bytes) -> None:
    if not path.is_file() or path.read_bytes() != data:
        write_file(path, data, _bounds(copy, path))


def _bounds(copy: WorkingCopy, path: Path) -> Path:
    for tree in (copy.staged.tree, copy.staged.tree.resolve()):
        if is_inside(path, tree):
            return tree
    raise UsageError(f"stubs: {path} would have to change, and it is not part of the stack's copy.")


def _own_copy(copy: WorkingCopy, module: Path, package: Path, address: str) -> Path:
    """The engine may replace what it has downloaded, so a module that is to be edited must lie elsewhere."""
    module, package = module.resolve(), package.resolve()
    if not module.is_relative_to(package):
        # Its source is computed, and has turned out to be local.
        return _clone(copy, module, address)
    own = copy.staged.tree / _FETCHED / files.as_file_name(address)
    remove_tree(own)
    shutil.copytree(package, own, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    return own / module.relative_to(package)


def _clone(copy: WorkingCopy, original: Path, address: str) -> Path:
    """A module beside the original, so that its relative paths hold. It links to all but the configuration."""
    clone = original.with_name(f".tfharness-{digest(address)[:8]}-{original.name}")
    bounds = _bounds(copy, clone)
    make_folder(clone.parent, bounds)
    with opened(clone.parent):
        remove_tree(clone)
        clone.mkdir()
    for name in files.names_in(original):
        if not files.is_configuration(name):
            (clone / name).symlink_to(Path("..", original.name, name))
        elif (original / name).is_file() and not name.endswith(files.OUR_OVERRIDE):
            write_file(clone / name, (original / name).read_bytes(), bounds)
    return clone


def _name_as_the_original(copy: WorkingCopy, folder: Path) -> None:
    """So that errors and coverage speak of the user's files."""
    if clone := _CLONE.fullmatch(folder.name):
        for name in filter(files.is_configuration, files.names_in(folder)):
            copy.aliases[folder / name] = str(copy.origin(folder.with_name(clone[1]) / name))
