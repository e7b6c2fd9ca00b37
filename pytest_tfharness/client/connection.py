"""Sends the supervisor requests, and hands each answer to whoever waits for it."""

from __future__ import annotations

import itertools
import os
import pickle
import socket
import threading
import weakref
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pytest_tfharness.client.launch import SupervisorProcess
from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model import errors, secrets
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.codec import Link
from pytest_tfharness.protocol.requests import Answer, Request, Start, StopCommand

T = TypeVar("T")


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
    def __init__(self, settings: Settings, group: Group, process: SupervisorProcess) -> None:
        self.run = RunFolder(process.folder)
        self.gone = False
        # True in a forked child, whose parent owns the supervisor and its workspaces.
        self.inherited = False
        self._process = process
        process.begin(pickle.dumps(Start(settings, group, process.socket, process.lock, os.getpid())))
        self._link: Link[tuple[int, Request[Any]], Answer] = Link(process.connection)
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
