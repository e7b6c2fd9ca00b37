"""One process's use of the supervisor: starting it when needed, and waiting for it through interruptions."""

from __future__ import annotations

import concurrent.futures
import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from pytest_tfharness import debug
from pytest_tfharness.client.connection import Client
from pytest_tfharness.client.launch import SupervisorProcess
from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.group import Group
from pytest_tfharness.model import secrets
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.loose_ends import LooseEnd, calling_line
from pytest_tfharness.model.notes import OTHER, STILL_CLEANING, Note
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.replies import Activity
from pytest_tfharness.protocol.requests import ListActivity, StopAll

T = TypeVar("T")


def _to_stderr(text: str) -> None:
    with swallowed(OSError, ValueError):
        print(f"tfharness: {text}", file=sys.stderr, flush=True)


@dataclass
class Listener:
    """What a session tells its host. The pytest plugin replaces all of these."""

    # Something that the user needs to see now.
    say: Callable[[str], None] = _to_stderr
    # Something for the end of the run: a retry, a kept workspace.
    note: Callable[[Note], None] = lambda note: _to_stderr(note.text)
    # A stack's command has finished; with the reason for each provider that bypassed the relay.
    finished: Callable[[str, Result, dict[str, str]], None] = lambda stack, result, native: None
    # Surrounds each teardown.
    tearing_down: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
    # Takes an interruption that arrived during a teardown, now that it is over.
    deferred: Callable[[BaseException], None] | None = None
    # Takes what the running test or fixture must have used or looked at by its end.
    set_up: Callable[[LooseEnd], None] = lambda end: None


@dataclass
class Session:
    settings: Settings
    group: Group
    member: str = ""
    listener: Listener = field(default_factory=Listener)
    # The environment before any test changed it.
    baseline: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    # Set when time is up, to the reason: no plan or apply starts while it is.
    overdue: str | None = None
    # The first Ctrl-C, or its like. After a second, the supervisor is left to finish alone.
    interruption: BaseException | None = None
    detached: bool = False
    # How many failures the host has seen. One during a workspace's life is what `--tfh-keep failed` keeps it for.
    failures: int = 0
    # A supervisor that is loading already, for the first client.
    ahead: SupervisorProcess | None = None
    _client: Client | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _announced: bool = False
    _noted: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        debug.write_to(self.settings.debug)

    @property
    def client(self) -> Client:
        with self._lock:
            if not self._client or (self._client.gone and not self.detached):
                process, self.ahead = self.ahead or SupervisorProcess(self.group.home), None
                self._client = Client(self.settings, self.group, process)
                if self.group.workers:
                    self.group.enrol(self._client.run, self.member)
            return self._client

    @property
    def running(self) -> Client | None:
        return self._client if self._client and not self._client.gone and not self.detached else None

    def changed_variables(self) -> list[str]:
        """The names in the environment that a test or a fixture has set."""
        return [name for name, value in os.environ.items() if self.baseline.get(name) != value]

    def note_once(self, text: str, topic: str = OTHER) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.listener.note(Note(secrets.mask(text), topic))

    def must_use(self, find: Callable[[], str | None]) -> None:
        """Fail the running test at its end if `find` then says what it has left unused."""
        self.listener.set_up(LooseEnd(find, calling_line()))

    def must_notice(self, find: Callable[[], str | None]) -> None:
        """Likewise, if `find` then gives an error that the test has not looked at."""
        self.listener.set_up(LooseEnd(find, calling_line(), is_error=True))

    def halt(self, overdue: str | None = None) -> None:
        """Interrupt every command but teardown's."""
        if client := self.running:
            client.send(StopAll(overdue))

    def activity(self) -> list[Activity]:
        with swallowed(HarnessError, TimeoutError):
            if client := self.running:
                return client.send(ListActivity()).answer.result(timeout=2)
        return []

    def wait(self, work: Future[T], stop: Callable[[], None]) -> None:
        """Wait for work. If the wait is broken off, stop the work gracefully before passing that on."""
        try:
            _await(work)
        except BaseException as cause:
            self.notice(cause)
            busy = self.activity()
            stop()
            if busy and not isinstance(cause, KeyboardInterrupt):
                cause.add_note(f"Interrupted: {describe_activity(busy)}")
            self.endure(work)
            raise

    def endure(self, work: Future[T], timeout: float | None = None) -> BaseException | None:
        """Wait for work that must finish. Returns what tried to break the wait off, if anything did."""
        deferred = None
        while not work.done() and not self.detached:
            try:
                self._announce(work)
                if not _await(work, timeout):
                    break
            except BaseException as cause:
                self.notice(cause)
                if self.detached:
                    raise
                deferred = deferred or cause
        return deferred

    def notice(self, cause: BaseException) -> None:
        if not isinstance(cause, KeyboardInterrupt) or cause is self.interruption or self.detached:
            return
        if self.interruption is None:
            self.interruption = cause
            self.halt()
        elif self.running:
            self.detach()
            self.listener.say(STILL_CLEANING.text)

    def detach(self) -> None:
        if client := self.running:
            client.hang_up()
        self.detached = True

    def close(self) -> None:
        if self._client and not self.detached:
            self._client.close()
            self._client = None

    def _announce(self, work: Future[T]) -> None:
        if self.interruption and not self._announced:
            self._announced = True
            waiting = describe_activity(self.activity()) or "teardown"
            self.listener.say(
                f"stopping and cleaning up; waiting for {waiting}. Press Ctrl-C again to leave that to the background."
            )


def _await(work: Future[T], timeout: float | None = None) -> bool:
    """In short spells: a signal that arrives just as a wait begins, or in another thread, does not end it."""
    limit = math.inf if timeout is None else time.monotonic() + timeout
    while not work.done() and time.monotonic() < limit:
        concurrent.futures.wait([work], 0.25)
    return work.done()


def describe_activity(activity: list[Activity]) -> str:
    phrases = []
    for job in activity[:3]:
        busy = job.busy
        more = f" and {len(busy) - 3} more" if len(busy) > 3 else ""
        doing = f": {', '.join(busy[:3])}{more}" if busy else ""
        elapsed = format_duration(round(time.time() - job.started))
        phrases.append(f'{job.command} of "{job.stack}" ({elapsed}){doing}')
    others = [f"{len(activity) - 3} more commands"] if len(activity) > 3 else []
    return secrets.mask("; ".join(phrases + others))
