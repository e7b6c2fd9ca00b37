"""What is on disk about a run, so that its workspaces can be destroyed when nothing of it is left alive.

runs/RUN/lock                 held by the supervisor, or by a sweep
runs/RUN/session              the supervisor's process session, which all that it starts belongs to
runs/RUN/processes/           one file for each process that is running
runs/RUN/servers/ID/          a state server's snapshots
runs/RUN/ID/entry.json        one workspace: see `Entry`. Its copy, variables and output are beside it
"""

from __future__ import annotations

import fcntl
import functools
import json
import os
import time
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.engine.home import Home, private_folder, remove_tree, write_atomically
from pytest_tfharness.model.engine import load_engine
from pytest_tfharness.supervisor.ledger import Ledger

FORMAT = 1


@dataclass
class Recipe:
    """How to destroy what a command made: its configuration and variables. Paths are from the entry's folder."""

    generation: int = 0
    root: str = ""
    snapshot: str | None = None
    var_files: list[str] = field(default_factory=list)
    fingerprint: dict[str, str] = field(default_factory=dict)
    # Whether its command provisioned. Until one has, any command's recipe is better than none.
    firm: bool = False


@dataclass
class Intent:
    """A command that could change the state, written before it starts and removed when it is accounted for."""

    command: str
    workspace: str
    recipe: Recipe | None
    imports: list[str]
    started: float


@dataclass
class Entry:
    id: str
    name: str
    test: str
    source: str
    folder: str
    engine: dict[str, Any]
    root: str
    top: str | None = None
    mirror: str | None = None
    # "local", "server" (ours, named by `server`) or "remote".
    backend: str = "local"
    server: str | None = None
    dev_overrides: dict[str, str] = field(default_factory=dict)
    destroy_imported: bool = False
    keep: bool = False
    # Another run's shared stack, which this run only reads.
    borrowed: bool = False
    # Its state is a copy, so nothing in it is ours to destroy.
    scratch: bool = False
    host: str = field(default_factory=lambda: os.uname().nodename)
    created: float = field(default_factory=time.time)
    needs: list[str] = field(default_factory=list)
    # When it was first applied. Those applied together have the same value.
    batch: float | None = None
    # Counts `use_source` calls. The copy of an earlier generation N is in `tree-N`.
    generation: int = 0
    recipe: Recipe | None = None
    intents: dict[str, Intent] = field(default_factory=dict)
    # One for each of the engine's own workspaces that was used: nearly always just "default".
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    # When each of our commands that was killed, and so may have left a lock, started and ended.
    killed: list[list[float]] = field(default_factory=list)
    # Why teardown left it.
    problem: str | None = None
    version: int = FORMAT


class DamagedEntry(Exception):
    pass


def dump_entry(entry: Entry) -> str:
    return json.dumps(entry, default=vars)


def load_entry(text: str | bytes) -> Entry:
    try:
        fields = json.loads(text)
        if fields["version"] != FORMAT:
            raise DamagedEntry(f"it is in format {fields['version']}, and this release reads format {FORMAT}")
        entry = Entry(**fields)
        entry.ledgers = {name: Ledger(**ledger) for name, ledger in fields["ledgers"].items()}
        entry.recipe = fields["recipe"] and Recipe(**fields["recipe"])
        for number, intent in fields["intents"].items():
            entry.intents[number] = Intent(**{**intent, "recipe": intent["recipe"] and Recipe(**intent["recipe"])})
        _check(entry, Entry, "the entry")
        load_engine(entry.engine)
        if not entry.ledgers.keys() >= {intent.workspace for intent in entry.intents.values()}:
            raise ValueError("a command's workspace has no ledger")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedEntry(f"it is not a journal entry ({type(error).__name__}: {error})") from None
    return entry


def _check(value: Any, kind: Any, name: str) -> None:
    """Raise TypeError unless `value` is what the annotation `kind` says, all the way down."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind is Any or (value is None and type(None) in parts):
        return
    if origin is types.UnionType:
        _check(value, parts[0], name)
    elif not issubclass(type(value), (int, float) if origin is float else origin):
        raise TypeError(f"{name} holds a {type(value).__name__} in place of a {origin.__name__}")
    elif parts:
        for item in value.values() if origin is dict else value:
            _check(item, parts[-1], name)
    elif is_dataclass(type(value)):
        for part, annotation in _annotations(origin).items():
            _check(getattr(value, part), annotation, part)


_annotations = functools.cache(typing.get_type_hints)


def hold(path: Path) -> int | None:
    """Lock `path` for as long as the descriptor stays open, or return None if another holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    # Someone who is only looking holds it for an instant.
    for _ in range(5):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            time.sleep(0.01)
    os.close(descriptor)
    return None


def is_held(path: Path) -> bool:
    """A lock, unlike a pid, stays true when the folder is carried to another machine."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def all(cls, home: Home) -> list[Run]:
        return [cls(folder) for folder in sorted(home.runs.glob("[0-9]*/"))]

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def live(self) -> bool:
        return is_held(self.lock)

    @property
    def session(self) -> Path:
        return self.folder / "session"

    def server_folder(self, server: str) -> Path:
        return self.folder / "servers" / server

    def save(self, entry: Entry, *, durable: bool = False) -> None:
        write_atomically(self.folder / entry.id / "entry.json", dump_entry(entry).encode(), durable=durable)

    def discard(self, workspace: str) -> None:
        # The entry first: half a folder must not look like a workspace that needs destroying.
        (self.folder / workspace / "entry.json").unlink(missing_ok=True)
        remove_tree(self.folder / workspace)

    def entries(self) -> Iterator[tuple[Path, Entry | DamagedEntry]]:
        for path in sorted(self.folder.glob("*/entry.json")):
            try:
                entry = load_entry(path.read_bytes())
                yield (
                    path,
                    entry if entry.id == path.parent.name else DamagedEntry("its id is not its folder's"),
                )
            except FileNotFoundError:
                continue
            except OSError as error:
                yield path, DamagedEntry(f"it cannot be read ({error.strerror})")
            except DamagedEntry as error:
                yield path, error

    def note_process(self, key: str, identity: Mapping[str, Any], *, engine: bool, interrupted: bool = False) -> None:
        record = {"version": FORMAT, "identity": identity, "engine": engine, "interrupted": interrupted}
        write_atomically(private_folder(self.folder / "processes") / key, json.dumps(record).encode())

    def forget_process(self, key: str) -> None:
        (self.folder / "processes" / key).unlink(missing_ok=True)

    def processes(self) -> dict[str, dict[str, Any]]:
        records = {}
        for path in self.folder.glob("processes/[!.]*"):
            try:
                record = json.loads(path.read_bytes())
                if record["version"] == FORMAT and record.keys() >= {"identity", "engine", "interrupted"}:
                    records[path.name] = record
            except (OSError, ValueError, LookupError, TypeError):
                continue
        return records

    def remove_if_empty(self) -> None:
        if not any(self.folder.glob("*/entry.json")):
            remove_tree(self.folder)
