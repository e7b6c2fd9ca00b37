"""Starts the supervisor, sends it requests, and hands each answer to whoever waits for it."""

from __future__ import annotations

import itertools
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder, hold
from pytest_tfharness.model import errors, secrets
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.codec import Link
from pytest_tfharness.protocol.requests import Answer, Request, Start, StopCommand

T = TypeVar("T")

# At its default threshold, the collector takes a tenth of the time that the imports do.
_BOOT = (
    "import gc, pickle, sys; gc.set_threshold(20_000); sys.path[:] = sys.argv[2:]\n"
    "from pytest_tfharness.wiring import run_supervisor; run_supervisor(pickle.loads(bytes.fromhex(sys.argv[1])))"
)


class SupervisorGone(errors.HarnessError):
    __module__ = "pytest_tfharness"


@dataclass(frozen=True)
class Pending(Generic[T]):
    """A request that has been sent."""

    client: Client
    number: int
    answer: Future[T] = field(default_factory=Future)
    # Set when its engine process has started, or it has been answered without one.
    launched: Future[None] = field(default_factory=Future)

    def result(self, known: Secrets = secrets.ALL) -> T:
        """The answer, or its error raised from here rather than from the depths of `concurrent.futures`."""
        if error := self.answer.exception():
            error.args = (known.mask(str(error)),)
            raise error.with_traceback(None)
        return self.answer.result()

    def stop(self, *, kill: bool = False) -> None:
        if not self.answer.done():
            self.client.send(StopCommand(self.number, kill))

    def receive(self, answer: Answer) -> None:
        if answer.error:
            self.answer.set_exception(answer.error)
        elif not answer.launched:
            self.answer.set_result(answer.value)
        if not self.launched.done():
            self.launched.set_result(None)


class Client:
    def __init__(self, settings: Settings, group: Group) -> None:
        home = group.home
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        self.run = RunFolder(private_folder(home.runs / name, durable=True))
        self.gone = False
        # True in a forked child, whose parent owns the supervisor and its workspaces.
        self.inherited = False
        ours, theirs = socket.socketpair()
        # Taken here and handed over, so that the run never looks abandoned while the supervisor starts.
        lock = hold(self.run.lock)
        assert lock is not None
        start = Start(settings, group, self.run, theirs.fileno(), lock, os.getpid())
        try:
            with theirs, (self.run.folder / "supervisor.log").open("ab") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-X", "utf8", "-c", _BOOT, pickle.dumps(start).hex(), *_import_path()],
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
        self._link: Link[tuple[int, Request[Any]], Answer] = Link(ours)
        self._numbers = itertools.count()
        self._pending: dict[int, Pending[Any]] = {}
        self._reader = threading.Thread(target=self._read, name="tfharness", daemon=True)
        self._reader.start()
        _clients.add(self)

    def send(self, request: Request[T]) -> Pending[T]:
        pending: Pending[T] = Pending(self, next(self._numbers))
        if self.inherited:
            message = "a forked process cannot use its parent's workspaces. Use a thread, or tf.race()."
            pending.receive(Answer(error=errors.UsageError(message)))
            return pending
        self._pending[pending.number] = pending
        try:
            if self.gone:
                raise BrokenPipeError
            self._link.send((pending.number, request))
        except OSError:
            self._abandon(pending.number)
        return pending

    def ask(self, request: Request[T]) -> T:
        return self.send(request).result()

    def hang_up(self) -> None:
        """Leave the supervisor to tear down by itself."""
        with swallowed(OSError):
            self._link.connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self.inherited:
            return
        self.hang_up()
        self._process.wait()
        self._reader.join()
        self._link.connection.close()

    def disown(self) -> None:
        """In a forked child, which could otherwise hide pytest's death, or talk over it."""
        self.inherited = self.gone = True
        self._link.connection.close()

    def _read(self) -> None:
        for answer in self._link:
            find = self._pending.get if answer.launched else self._pending.pop
            if pending := find(answer.number, None):
                pending.receive(answer)
        self.gone = True
        for number in list(self._pending):
            self._abandon(number)

    def _abandon(self, number: int) -> None:
        if pending := self._pending.pop(number, None):
            log = self.run.folder / "supervisor.log"
            said = ""
            with swallowed(OSError):
                said = log.read_text("utf-8", "replace").strip()[-2000:]
            message = "the supervisor process has ended. `tfharness list` shows what it left."
            pending.receive(Answer(error=SupervisorGone(secrets.mask(f"{message}\n{said}".strip()))))


_clients: weakref.WeakSet[Client] = weakref.WeakSet()


def _disown_all() -> None:
    for client in _clients:
        client.disown()


os.register_at_fork(after_in_child=_disown_all)


def _import_path() -> list[str]:
    """The standard library first: pytest puts test folders, which may shadow it, at the front of the path."""
    library = os.path.dirname(os.__file__)
    paths = [os.path.abspath(path) for path in sys.path if path]
    ordered = sorted(paths, key=lambda path: (not path.startswith(library), "-packages" not in path))
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return ordered if "-packages" in package else [package, *ordered]
