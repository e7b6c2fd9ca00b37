"""Downloads a pinned module once.

Before `get`, each one that the cache has is copied into the workspace and entered in the engine's manifest of modules.
The engine checks every entry against its call, and fetches whatever is missing or does not fit.
"""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config.files import as_file_name, data_folder
from pytest_tfharness.config.module import ModuleCall, read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree, write_atomically
from pytest_tfharness.engine.module_store import ModuleStore, Resolution
from pytest_tfharness.engine.pins import GitSource, is_commit, is_exact_version, may_hold_credential
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest

# The engine's own entries, by the key of the call: Key, Source, Dir and sometimes Version.
Records = dict[str, dict[str, str]]
# The engine drops the entries below a call that has none. Given one with no folder, it installs that module alone.
_NOWHERE = os.devnull


@dataclass
class ModuleCache:
    """Supplies the modules for one run of the engine's `get`, and keeps those that it downloads."""

    store: ModuleStore
    root: Path
    env: Mapping[str, str]
    engine: Engine
    # The calls of the stack's test files.
    helpers: Sequence[ModuleCall]
    # The part of the CLI configuration that can say where a registry is.
    settings: str
    variables_digest: str
    _commits: dict[GitSource, str | None] = field(default_factory=dict)
    # By key: the calls that unpinned modules made when they were last downloaded, and may no longer make.
    _guesses: dict[str, ModuleCall] = field(default_factory=dict)

    def around(self, get: Callable[[], None]) -> None:
        """Call `get`, which runs the engine and raises if that fails, with the cached modules in place."""
        records = self._read_manifest()
        with contextlib.ExitStack() as locks:
            missing = self._supply(records)
            # In one order, so that two stacks with the same modules cannot wait for each other.
            for name in sorted(missing):
                locks.enter_context(self.store.locked(name))
            # Another worker may have downloaded them all while we waited.
            if missing and not self._supply(records):
                locks.close()
            try:
                get()
            finally:
                wrong = self._withdraw_wrong_guesses(records)
            if wrong:
                get()
            # A cache that cannot be written to costs only time.
            with swallowed(OSError, UsageError):
                self._keep_downloads(records)

    def _supply(self, records: Records) -> set[str]:
        """Put in place what the cache has. Returns the names of the calls whose module it may yet come to have."""
        missing, before = set(), dict(records)
        for key, call in self._calls(records):
            if call.path is not None:
                records.setdefault(key, {"Key": key, "Source": _local_source(call), "Dir": _NOWHERE})
            elif not self._supply_one(key, call, records) and _may_be_pinned(call):
                missing.add(self._names(call)[-1])
        if any(record["Dir"] != _NOWHERE and record != before.get(key) for key, record in records.items()):
            self._write_manifest(records)
        return missing

    def _supply_one(self, key: str, call: ModuleCall, records: Records) -> bool:
        """Put one module in place. Returns False if it is worth waiting for another worker to download it."""
        if not (known := self._resolution(call)):
            return False
        source = known.source or call.source
        if _identity(records.get(key)) == (source, known.version):
            return True
        if not (package := self._package(call, source, known.version)):
            if known.below and not any(_identity(records.get(key))):
                remove_tree(self._modules / key)
                records[key] = {"Key": key, "Source": source, "Dir": _NOWHERE}
            return True
        if not self.store.restore(package, self._modules / key):
            return False
        _forget(records, key)
        # Spelt as the engine would, since it becomes `path.module`.
        folder = os.path.join(self.env.get("TF_DATA_DIR") or ".terraform", "modules", key, known.folder)
        records[key] = {"Key": key, "Source": source, "Dir": os.path.normpath(folder)}
        if known.version:
            records[key]["Version"] = known.version
        return True

    def _withdraw_wrong_guesses(self, supplied: Records) -> bool:
        """Forget each module that we supplied for a call which has since changed, and say whether there was one.

        Where a call has gone from "1.0.0" to ">= 1.0.0", the engine is content with the version that we supplied.
        """
        if not self._guesses:
            return False
        guesses, records = dict(self._guesses), self._read_manifest()
        wrong = [key for key, call in self._calls(records) if guesses.get(key, call).version != call.version]
        for key in wrong:
            _forget(records, key)
            _forget(supplied, key)
        if wrong:
            self._write_manifest(records)
        return bool(wrong)

    def _keep_downloads(self, before: Records) -> None:
        """Cache only the modules that this `get` fetched: the stack may have written into the others."""
        records = self._read_manifest()
        calls = dict(self._calls(records))
        for key, call in calls.items():
            if call.path is not None or key not in records:
                continue
            (source, version), files = _identity(records[key]), self._modules / key
            folder = os.path.relpath(os.path.realpath(self.root / records[key]["Dir"]), os.path.realpath(files))
            if (source, version) == _identity(before.get(key)) or folder.startswith(".."):
                continue
            package = self._package(call, source, version)
            if package and not files.is_symlink() and self._is_at_its_commit(source, files):
                self.store.keep(package, files)
            below = [] if package else [asdict(inner) for inner in _calls_below(key, calls)]
            for name in self._names(call):
                self.store.note(name, Resolution("" if may_hold_credential(source) else source, version, folder, below))

    def _calls(self, records: Records) -> Iterator[tuple[str, ModuleCall]]:
        """Each call with its key, callers first. What a remote module calls follows if `records` has it by then."""

        def follow(key: str, call: ModuleCall, callers: tuple[Path, ...]) -> Iterator[tuple[str, ModuleCall]]:
            # A key names a folder that we replace. The engine has yet to refuse a name such as "../a".
            if "/" in key or not call.name.strip("."):
                return
            yield key, call
            if call.path is not None:
                folder = Path(os.path.realpath(os.path.normpath(callers[-1] / call.path)))
            elif key in records and records[key]["Dir"] == _NOWHERE:
                known = self._resolution(call)
                for guess in (ModuleCall(**fields) for fields in (known.below if known else ())):
                    self._guesses[f"{key}.{guess.name}"] = guess
                    yield f"{key}.{guess.name}", guess
                return
            elif key in records:
                folder = Path(os.path.realpath(self.root / as_file_name(records[key]["Dir"])))
            else:
                return
            if folder in callers:
                return
            for inner in self._calls_in(folder):
                yield from follow(f"{key}.{inner.name}", inner, (*callers, folder))

        root = Path(os.path.realpath(self.root))
        for call in (*self._calls_in(root), *self.helpers):
            yield from follow(call.name, call, (root,))

    def _calls_in(self, folder: Path) -> list[ModuleCall]:
        # The engine explains a module that does not parse.
        with swallowed(UsageError, OSError):
            return list(read_module(folder, tofu=is_tofu(self.engine)).calls())
        return []

    def _resolution(self, call: ModuleCall) -> Resolution | None:
        return next(filter(None, map(self.store.resolution, self._names(call))), None)

    def _names(self, call: ModuleCall) -> list[str]:
        """Where to look for what a call resolves to. For one with variables, the last resolution is a fair guess."""
        identity = [is_tofu(self.engine), str(self.engine.version), call.source, call.version, self.settings]
        return [digest([*identity, self.variables_digest]), digest(identity)] if call.computed else [digest(identity)]

    def _package(self, call: ModuleCall, source: str, version: str) -> str | None:
        """The name of the files that this source means now, if it is pinned."""
        if version:
            return digest([source, version, self.settings]) if is_exact_version(call.version) else None
        commit = self._commit(source)
        return digest([source, commit]) if commit else None

    def _commit(self, source: str) -> str | None:
        if not (git := GitSource.pinned(source)):
            return None
        if git not in self._commits:
            self._commits[git] = git.commit(self.root, self.env, self.store.check_wanted)
        return self._commits[git]

    def _is_at_its_commit(self, source: str, files: Path) -> bool:
        """A tag can move between our question and the engine's download."""
        if not (git := GitSource.pinned(source)) or is_commit(git.ref):
            return True
        if (head := files / ".git/HEAD").is_file():
            return head.read_text().strip() == self._commit(source)
        # The engine copies a repository that it has already cloned for another call, without `.git`.
        clones = {path.read_text().strip() for path in self._modules.glob("*/.git/HEAD")}
        return self._commit(source) in clones

    @property
    def _modules(self) -> Path:
        return data_folder(self.root, self.env) / "modules"

    def _write_manifest(self, records: Records) -> None:
        write_atomically(self._modules / "modules.json", json.dumps({"Modules": list(records.values())}).encode())

    def _read_manifest(self) -> Records:
        with swallowed(OSError, ValueError, LookupError, TypeError):
            entries = json.loads((self._modules / "modules.json").read_bytes())["Modules"]
            return {entry["Key"]: entry for entry in entries if entry["Dir"]}
        return {}


def _may_be_pinned(call: ModuleCall) -> bool:
    if call.version:
        return is_exact_version(call.version)
    return call.computed or GitSource.pinned("git::" + call.source) is not None


def _calls_below(key: str, calls: Mapping[str, ModuleCall]) -> list[ModuleCall]:
    """The calls below `key`, each named by the rest of its key. Empty unless one of them may be pinned."""
    below = [
        replace(call, name=other.removeprefix(f"{key}."))
        for other, call in calls.items()
        if other.startswith(f"{key}.") and not may_hold_credential(call.source)
    ]
    return below if any(map(_may_be_pinned, below)) else []


def _forget(records: Records, key: str) -> None:
    for other in [other for other in records if f"{other}.".startswith(f"{key}.")]:
        del records[other]


def _identity(record: Mapping[str, str] | None) -> tuple[str, str]:
    """The source and version of the module that is installed. Both are empty if none is."""
    if not record or record["Dir"] == _NOWHERE:
        return "", ""
    return record.get("Source", ""), record.get("Version", "")


def _local_source(call: ModuleCall) -> str:
    """The source of a local call, spelt as the engine records it."""
    path = posixpath.normpath(call.source.replace("\\", "/"))
    return path if path.startswith("../") else f"./{path}"
