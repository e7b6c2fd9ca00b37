"""The relay's private folder of Unix sockets, and who is at the other end of one."""

from __future__ import annotations

import fcntl
import itertools
import os
import shutil
import socket
import struct
import sys
import tempfile
from pathlib import Path

from pytest_tfharness.debug import swallowed

# A socket's path may have 104 bytes on macOS, and ours add up to 55 to this.
_LONGEST_PARENT = 40
_PREFIX = "tfharness-relay-"


class SocketFolder:
    """Locked while in use, so that the next relay can tell and remove one whose owner was killed."""

    def __init__(self) -> None:
        parent = _short_temporary_folder()
        for stale in parent.glob(f"{_PREFIX}*"):
            if (lock := _lock(stale)) is not None:
                shutil.rmtree(stale, ignore_errors=True)
                os.close(lock)
        # Another relay can take a new folder for a stale one before it is locked.
        for _ in range(10):
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            if (lock := _lock(self.path)) is not None:
                break
        else:
            raise OSError(f"cannot lock a folder in {parent}")
        self._lock = lock
        self._numbers = itertools.count()

    def new_path(self) -> Path:
        return self.path / f"{next(self._numbers):x}"

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def peer_pid(connection: socket.socket) -> int:
    """The process that made a Unix connection, or 0 if the system will not say."""
    with swallowed(OSError):
        if sys.platform == "darwin":
            sol_local, local_peerpid = 0, 2
            return connection.getsockopt(sol_local, local_peerpid)
        else:  # noqa: RET505 (mypy checks only the branch of its own platform)
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack("3i", credentials)[0])
    return 0


def _short_temporary_folder() -> Path:
    for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
        if len(os.fsencode(folder)) <= _LONGEST_PARENT and os.access(folder, os.W_OK | os.X_OK):
            return Path(folder)
    raise OSError("no temporary folder has a path short enough for a socket")


def _lock(folder: Path) -> int | None:
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        return None
    with swallowed(OSError):
        if (found := os.fstat(descriptor)).st_uid == os.getuid():
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(found, folder.stat()):
                return descriptor
    os.close(descriptor)
    return None
