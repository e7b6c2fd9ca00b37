"""The pytest processes of one run on one host, which share stacks and answer for each other's crashes.

groups/ID/members/NAME     locked by each worker, and each supervisor, that may still use a shared stack
groups/ID/members/NAME.left   that member left, rather than died
groups/ID/runs/RUN         names the worker that the run belongs to
groups/ID/shared/KEY.json  who applies a shared stack: written first, as a lock dies with its holder
groups/ID/shared/KEY.outcome  the pickled error of that apply, or None
"""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder, remove_tree, write_atomically
from pytest_tfharness.journal.formats import SHARED_STACK, first_newer
from pytest_tfharness.journal.runs import RunFolder, hold, is_held

# How long xdist may take to start a crashed worker's replacement, which then needs the shared stacks.
_REPLACEMENT_TIME = 30.0


@dataclass(frozen=True)
class Group:
    """`workers` is how many xdist started at first. `controller` is its pid, if it is on this host."""

    id: str
    home: Home
    workers: int = 0
    controller: int | None = None

    @property
    def folder(self) -> Path:
        return self.home.runs / "groups" / self.id

    def join(self, member: str) -> Membership:
        path = private_folder(self.folder / "members") / member
        return Membership(path, hold(path))

    def enrol(self, run: RunFolder, worker: str) -> None:
        (private_folder(self.folder / "runs") / run.folder.name).write_text(worker)

    def runs(self, *, crashed_only: bool = False) -> list[RunFolder]:
        crashed = self._crashed() if crashed_only else None
        return [
            RunFolder(self.home.runs / path.name)
            for path in sorted(self.folder.glob("runs/*"))
            if crashed is None or path.read_text() in crashed
        ]

    def in_use(self) -> bool:
        """Whether any member, or the replacement of one that crashed, may still use a shared stack."""
        members = self._members()
        if any(map(is_held, members)):
            return True
        crashed = [path for path in members if path.name in self._crashed() and path.name.startswith("worker")]
        joined = sum(path.name.startswith("worker-replacement") for path in members)
        if len(crashed) <= joined or not self._may_replace():
            return False
        noticed = self.folder / f"crash-{len(crashed)}"
        with swallowed(FileExistsError):
            noticed.touch(exist_ok=False)
        return time.time() - noticed.stat().st_mtime < _REPLACEMENT_TIME

    def finish(self) -> None:
        """No further worker will start."""
        (self.folder / "finished").touch()

    def stop(self) -> None:
        """Ask the workers to stop testing and clean up."""
        (self.folder / "stop").touch()

    @property
    def stopping(self) -> bool:
        return (self.folder / "stop").exists()

    @property
    def idle(self) -> bool:
        return not any(map(is_held, self._members())) and not any(run.live for run in self.runs())

    def remove_if_idle(self) -> None:
        if self.idle and not first_newer(self.folder, {"shared/*.json": SHARED_STACK.read_if_whole}):
            remove_tree(self.folder)

    def _members(self) -> list[Path]:
        return [path for path in self.folder.glob("members/*") if path.suffix != ".left"]

    def _crashed(self) -> set[str]:
        return {p.name for p in self._members() if not is_held(p) and not Path(f"{p}.left").exists()}

    def _may_replace(self) -> bool:
        if not self.workers or (self.folder / "finished").exists():
            return False
        if self.controller is None:
            return True
        import psutil

        try:
            return bool(psutil.Process(self.controller).status() != psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return False

    def shared_file(self, key: str, suffix: str) -> Path:
        return private_folder(self.folder / "shared") / f"{key}.{suffix}"

    def record(self, key: str) -> dict[str, Any] | None:
        return SHARED_STACK.read(self.shared_file(key, "json"))

    def announce(self, key: str, record: Mapping[str, Any]) -> None:
        SHARED_STACK.write(self.shared_file(key, "json"), record)

    def records(self) -> dict[str, dict[str, Any]]:
        """Newest first, which puts every shared stack before those it needs."""
        found = {path.stem: self.record(path.stem) for path in self.folder.glob("shared/*.json")}
        present = [(key, record) for key, record in found.items() if record]
        return dict(sorted(present, key=lambda item: -item[1]["created"]))

    def publish(self, key: str, error: BaseException | None) -> None:
        if not self.shared_file(key, "outcome").exists():
            write_atomically(self.shared_file(key, "outcome"), pickle.dumps(error))

    def withdraw(self, key: str) -> None:
        for suffix in ("outcome", "json"):
            self.shared_file(key, suffix).unlink(missing_ok=True)


@dataclass
class Membership:
    _path: Path
    _descriptor: int | None

    def __post_init__(self) -> None:
        # A forked child that kept the lock would look like a member that never leaves.
        os.register_at_fork(after_in_child=self._close)

    def leave(self) -> None:
        if self._descriptor is not None:
            with swallowed(OSError):
                Path(f"{self._path}.left").touch()
            self._close()

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
