"""What is on disk about a run, so that its workspaces can be destroyed when nothing of it is left alive.

runs/RUN/lock                 held by the supervisor, or by a sweep
runs/RUN/session              the supervisor's process session, which all that it starts belongs to
runs/RUN/processes/           one file for each process that is running
runs/RUN/servers/ID/          a state server's snapshots
runs/RUN/ID/entry.json        one workspace: see `Entry`. Its copy, variables and output are beside it

A workspace that outlives its run is in a folder of the same layout that is no run's. It never leaves that folder, since
a stack can store its own path. Instead, runs hold it in turn.

runs/reuse-NAME/ID/holders.json   the runs that took the workspace and have not given it back. All but the last died
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder, remove_tree, write_atomically
from pytest_tfharness.engine.stored import Damaged, NewerFormat, Unreadable
from pytest_tfharness.journal import formats
from pytest_tfharness.journal.entry import Entry, dump_entry, load_entry

LASTING_PREFIX = "reuse-"
HOLDERS_FILE = "holders.json"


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


@contextlib.contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Wait until no other process is inside such a block for this folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether a process has the lock. Unlike a pid, that stays true when the folder is carried to another machine."""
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
        patterns = ("[0-9]*/", f"{LASTING_PREFIX}*/")
        return [cls(found) for runs in home.all_runs for pattern in patterns for found in sorted(runs.glob(pattern))]

    @property
    def outlives_runs(self) -> bool:
        return self.folder.name.startswith(LASTING_PREFIX)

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

    def server_ports(self) -> list[int]:
        """The ports that its state servers listen on now."""
        ports = []
        for record in self.folder.glob("servers/*/server.json"):
            with swallowed(Unreadable):
                ports += [server["port"]] if (server := formats.SERVER.read(record)) else []
        return ports if ports and self.live else []

    def folder_of(self, entry: Entry) -> Path:
        return (self.folder.parent / entry.kept_in if entry.kept_in else self.folder) / entry.id

    def save(self, entry: Entry, *, durable: bool = False) -> None:
        write_atomically(self.folder_of(entry) / "entry.json", dump_entry(entry).encode(), durable=durable)

    def discard(self, entry: Entry, recycle: Callable[[Path], None]) -> None:
        """Delete the workspace's folder. `recycle` is given each copy of its stack first, and may take it away."""
        folder = self.folder_of(entry)
        # The entry first: half a folder must not look like a workspace that needs destroying.
        (folder / "entry.json").unlink(missing_ok=True)
        for tree in list(folder.glob("tree*")):
            recycle(tree)
        # If it outlives runs, another may use the name as soon as it is free.
        with swallowed(FileNotFoundError):
            remove_tree(folder.rename(folder.with_name(f"discarded-{os.urandom(4).hex()}")))

    def entry(self, workspace: str) -> Entry | Unreadable | None:
        path = self.folder / workspace / "entry.json"
        try:
            entry = load_entry(path.read_bytes(), path)
        except FileNotFoundError:
            return None
        except OSError as error:
            return Damaged(f"{path} cannot be read ({error.strerror}).")
        except Unreadable as error:
            return error
        return entry if entry.id == workspace else Damaged(f"{path} is damaged (its id is not its folder's).")

    def newer_file(self, workspace: str = "*") -> NewerFormat | None:
        """Why that workspace must stay as it is, if a newer release wrote one of its files, or one of the run's."""
        return formats.newer_file(self.folder, workspace)

    def require_known_formats(self, workspace: str) -> None:
        if refusal := self.newer_file(workspace):
            raise refusal

    def entries(self) -> Iterator[tuple[Path, Entry | Unreadable]]:
        for path in sorted(self.folder.glob("*/entry.json")):
            if entry := self.entry(path.parent.name):
                yield path, entry

    def is_using(self, workspace: str) -> bool:
        """Whether a live run has that workspace of this folder."""
        return any(run.live for run in self.holders(workspace)[-1:]) if self.outlives_runs else self.live

    def holders(self, workspace: str) -> list[RunFolder]:
        """The runs that took it, or none if the record is unreadable. `_set_holders` never replaces a newer record."""
        with swallowed(Unreadable):
            if record := formats.HOLDERS.read(self.folder / workspace / HOLDERS_FILE):
                return [RunFolder(self.folder.parent / name) for name in record["runs"]]
        return []

    def _set_holders(self, workspace: str, runs: Sequence[RunFolder]) -> None:
        formats.HOLDERS.write(self.folder / workspace / HOLDERS_FILE, {"runs": [run.folder.name for run in runs]})

    def take(self, workspace: str, taker: RunFolder) -> RunFolder | None:
        """Make `taker` the holder of a workspace here. Returns the live run that is in the way, if there is one.

        The caller must first have called `require_known_formats`, before it wrote anything of its own.
        """
        with exclusively(self.folder.parent):
            earlier = [run for run in self.holders(workspace) if run != taker and run.folder.exists()]
            if earlier and earlier[-1].live:
                return earlier[-1]
            private_folder(self.folder / workspace, durable=True)
            self._set_holders(workspace, [*earlier, taker])
        return None

    def give_back(self, workspace: str, taker: RunFolder) -> None:
        with swallowed(OSError), exclusively(self.folder.parent):
            self._set_holders(workspace, [run for run in self.holders(workspace) if run != taker])

    def held_elsewhere(self) -> list[Path]:
        """The folders of the workspaces that this run has taken, and has not given back."""
        folders = self.folder.parent.glob(f"{LASTING_PREFIX}*/*/")
        return [folder for folder in folders if self in RunFolder(folder.parent).holders(folder.name)]

    def note_process(self, key: str, identity: Mapping[str, Any], *, engine: bool, interrupted: bool = False) -> None:
        record = {"identity": identity, "engine": engine, "interrupted": interrupted}
        formats.PROCESS.write(private_folder(self.folder / "processes") / key, record)

    def forget_process(self, key: str) -> None:
        (self.folder / "processes" / key).unlink(missing_ok=True)

    def processes(self) -> dict[str, formats.ProcessRecord]:
        found = {path.name: formats.PROCESS.read_if_whole(path) for path in self.folder.glob("processes/[!.]*")}
        return {key: record for key, record in found.items() if record}

    def remove_if_empty(self) -> None:
        with swallowed(FileNotFoundError), exclusively(self.folder.parent):
            # A run may hold a workspace here, and have no entry for it yet.
            wanted = self.outlives_runs and any(self.is_using(path.name) for path in self.folder.glob("*/"))
            if not wanted and not any(self.folder.glob("*/entry.json")) and not self.newer_file():
                remove_tree(self.folder)
