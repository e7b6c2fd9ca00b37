"""The test process's end of the supervisor: starts it, asks things of it, and waits for the answers."""

from __future__ import annotations

import itertools
import json
import os
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.model import errors, secrets
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.supervisor.group import Group
from pytest_tfharness.supervisor.journal import Run, hold
from pytest_tfharness.supervisor.messages import Channel

_BOOT = (
    "import json, sys; start = json.loads(sys.argv[1]); sys.path[:] = start['path']\n"
    "from pytest_tfharness.supervisor.main import main; main(start)"
)


class SupervisorGone(errors.HarnessError):
    __module__ = "pytest_tfharness"


@dataclass(frozen=True)
class Request:
    id: int
    answer: Future[Any] = field(default_factory=Future)
    # Set when its engine process has started, or it has been answered without one.
    launched: Future[None] = field(default_factory=Future)


class Client:
    def __init__(self, settings: Settings, group: Group) -> None:
        home = group.home
        self.run = Run(private_folder(home.runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"))
        self.gone = False
        # True in a forked child, whose parent owns the supervisor and its workspaces.
        self.inherited = False
        ours, theirs = socket.socketpair()
        # Taken here and handed over, so that the run never looks abandoned while the supervisor starts.
        lock = hold(self.run.lock)
        assert lock is not None
        start = {
            **{"path": _import_path(), "socket": theirs.fileno(), "lock": lock, "parent": os.getpid()},
            **{"runs": str(home.runs), "cache": str(home.cache), "run": self.run.folder.name},
            **{"grace": settings.grace, "budget": settings.cleanup_timeout, "relay": settings.relay},
            **{"group": group.id, "workers": group.workers, "controller": group.controller},
        }
        try:
            with theirs, (self.run.folder / "supervisor.log").open("ab") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-X", "utf8", "-c", _BOOT, json.dumps(start)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=home.runs,
                    pass_fds=(theirs.fileno(), lock),
                    # No signal meant for pytest's group, or from its terminal, reaches it.
                    start_new_session=True,
                )
        finally:
            os.close(lock)
        self._channel = Channel(ours)
        self._numbers = itertools.count()
        self._pending: dict[int, Request] = {}
        self._reader = threading.Thread(target=self._read, name="tfharness", daemon=True)
        self._reader.start()
        _clients.add(self)

    def send(self, operation: str, **arguments: object) -> Request:
        request = Request(next(self._numbers))
        if self.inherited:
            message = "a forked process cannot use its parent's workspaces. Use a thread, or tf.race()."
            request.answer.set_exception(errors.UsageError(message))
            _mark_launched(request)
            return request
        self._pending[request.id] = request
        try:
            if self.gone:
                raise BrokenPipeError
            self._channel.send({"id": request.id, "op": operation, **arguments})
        except OSError:
            self._abandon(request.id)
        return request

    def ask(self, operation: str, **arguments: object) -> Any:
        return result(self.send(operation, **arguments).answer)

    def hang_up(self) -> None:
        """Leave the supervisor to clean up by itself."""
        with swallowed(OSError):
            self._channel.connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self.inherited:
            return
        self.hang_up()
        self._process.wait()
        self._reader.join()
        self._channel.connection.close()

    def _read(self) -> None:
        for reply in self._channel:
            request = self._pending.get(reply["id"])
            if not request:
                continue
            if "launched" not in reply:
                del self._pending[request.id]
                if "error" in reply:
                    kind: Callable[[str], Exception] = getattr(errors, reply["error"], errors.HarnessError)
                    request.answer.set_exception(kind(secrets.mask(reply["message"])))
                else:
                    request.answer.set_result(reply["value"])
            _mark_launched(request)
        self.gone = True
        for number in list(self._pending):
            self._abandon(number)

    def _abandon(self, number: int) -> None:
        if request := self._pending.pop(number, None):
            log = self.run.folder / "supervisor.log"
            said = ""
            with swallowed(OSError):
                said = log.read_text("utf-8", "replace").strip()[-2000:]
            message = "the supervisor process has ended. `tfharness list` shows what it left."
            request.answer.set_exception(SupervisorGone(secrets.mask(f"{message}\n{said}".strip())))
            _mark_launched(request)


_clients: weakref.WeakSet[Client] = weakref.WeakSet()


def _disown() -> None:
    """A child that kept the connection could hide pytest's death, or talk over it."""
    for client in _clients:
        client.inherited = client.gone = True
        client._channel.connection.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def _mark_launched(request: Request) -> None:
    if not request.launched.done():
        request.launched.set_result(None)


def result(answer: Future[Any]) -> Any:
    """The answer, or its error raised from here rather than from the depths of `concurrent.futures`."""
    if error := answer.exception():
        raise error.with_traceback(None)
    return answer.result()


def _import_path() -> list[str]:
    """The standard library first: pytest puts test folders, which may shadow it, at the front of the path."""
    library = os.path.dirname(os.__file__)
    paths = [os.path.abspath(path) for path in sys.path if path]
    ordered = sorted(paths, key=lambda path: (not path.startswith(library), "-packages" not in path))
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return ordered if "-packages" in package else [package, *ordered]
