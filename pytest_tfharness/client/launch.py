"""Starts the supervisor's process. This module imports little, so that the supervisor loads while pytest does."""

from __future__ import annotations

import fcntl
import os
import socket
import subprocess
import sys
import time

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder

# Imports leave no garbage, and searching them for it would take a tenth of their time.
_BOOT = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[2:]\n"
    "from pytest_tfharness.wiring import run_supervisor\n"
    "gc.freeze(); gc.set_threshold(20_000); gc.enable(); run_supervisor(sys.argv[1])"
)


class SupervisorProcess:
    """It loads, and then waits for `begin`. `socket` and `lock` are the numbers of descriptors that it has."""

    def __init__(self, home: Home) -> None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        self.folder = private_folder(home.runs / name, durable=True)
        self.connection, theirs = socket.socketpair()
        # Taken here and handed over, so that the run never looks abandoned while the supervisor starts.
        with theirs, open(self.folder / "lock", "ab", opener=_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.socket, self.lock = theirs.fileno(), lock.fileno()
            with (self.folder / "supervisor.log").open("ab") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-X", "utf8", "-c", _BOOT, str(self.folder), *_import_path()],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=home.runs,
                    pass_fds=(self.socket, self.lock),
                    # No signal meant for pytest's group, or from its terminal, reaches it.
                    start_new_session=True,
                )

    def begin(self, start: bytes) -> None:
        """If it has died, the first request says so."""
        assert self._process.stdin is not None
        with swallowed(OSError), self._process.stdin as pipe:
            pipe.write(start)

    def wait(self) -> None:
        self._process.wait()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _import_path() -> list[str]:
    """The standard library first: pytest puts test folders, which may shadow it, at the front of the path."""
    library = os.path.dirname(os.__file__)
    paths = [os.path.abspath(path) for path in sys.path if path]
    ordered = sorted(paths, key=lambda path: (not path.startswith(library), "-packages" not in path))
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return ordered if "-packages" in package else [package, *ordered]
