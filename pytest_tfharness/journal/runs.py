"""What is on disk about a run, so that its workspaces can be destroyed when nothing of it is left alive.

runs/RUN/lock                 held by the supervisor, or by a sweep
runs/RUN/session              the supervisor's process session, which all that it starts belongs to
runs/RUN/processes/           one file for each process that is running
runs/RUN/servers/ID/          a state server's snapshots
runs/RUN/ID/entry.json        one workspace: see `Entry`. Its copy, variables and output are beside it
"""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.engine.home import Home, private_folder, remove_tree, write_atomically
from pytest_tfharness.journal.entry import DamagedEntry, Entry, dump_entry, load_entry

_PROCESS_FORMAT = 1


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
class RunFolder:
    folder: Path

    @classmethod
    def all(cls, home: Home) -> list[RunFolder]:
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

    def discard(self, workspace: str, recycle: Callable[[Path], None]) -> None:
        """`recycle` is given each copy of its stack, and may take it away."""
        # The entry first: half a folder must not look like a workspace that needs destroying.
        (self.folder / workspace / "entry.json").unlink(missing_ok=True)
        for tree in list((self.folder / workspace).glob("tree*")):
            recycle(tree)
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
        record = {"version": _PROCESS_FORMAT, "identity": identity, "engine": engine, "interrupted": interrupted}
        write_atomically(private_folder(self.folder / "processes") / key, json.dumps(record).encode())

    def forget_process(self, key: str) -> None:
        (self.folder / "processes" / key).unlink(missing_ok=True)

    def processes(self) -> dict[str, dict[str, Any]]:
        records = {}
        for path in self.folder.glob("processes/[!.]*"):
            try:
                record = json.loads(path.read_bytes())
                if record["version"] == _PROCESS_FORMAT and record.keys() >= {"identity", "engine", "interrupted"}:
                    records[path.name] = record
            except (OSError, ValueError, LookupError, TypeError):
                continue
        return records

    def remove_if_empty(self) -> None:
        if not any(self.folder.glob("*/entry.json")):
            remove_tree(self.folder)
