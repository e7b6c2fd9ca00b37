"""A local state file behind the `http` backend. It stays the only copy of the state, and keeps its own lock."""

from __future__ import annotations

import fcntl
import json
import os
import struct
import sys
from pathlib import Path

from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.statefile import lock_note
from pytest_tfharness.supervisor.state.http_backend import Snapshots


class ServedFile(Snapshots):
    def __init__(self, folder: Path, file: Path) -> None:
        super().__init__(folder)
        self._file = file
        self._locked: int | None = None
        # While this is set, the server says that it has no state.
        self.hidden = False

    @property
    def latest(self) -> Path | None:
        return self._file if not self.hidden and self._file.exists() else None

    def update(self, **changes: object) -> None:
        """Raises OSError if an engine has locked the file itself."""
        if holder := changes.get("lock"):
            self._lock()
            write_atomically(lock_note(self._file), json.dumps(holder).encode())
        elif "lock" in changes and self._locked is not None:
            lock_note(self._file).unlink(missing_ok=True)
            os.close(self._locked)
            self._locked = None
        super().update(**changes)

    def append(self, suffix: str, content: bytes) -> Path:
        write_atomically(self._file, content, durable=True)
        if self._locked is not None:
            # The lock is on the file that has just been replaced.
            self._lock()
        return self._file

    def _lock(self) -> None:
        """Both kinds exclude the engine's own. Unlike that one, they outlast this process's other uses of the file."""
        descriptor = os.open(self._file, os.O_RDWR)
        try:
            if sys.platform == "linux":
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
            else:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
        if self._locked is not None:
            os.close(self._locked)
        self._locked = descriptor
