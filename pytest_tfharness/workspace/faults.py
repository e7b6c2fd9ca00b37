"""Faults that a test arms, and the state server on which it can arm them too."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Mapping
from typing import Any, Self

from pytest_tfharness.client.connection import Client
from pytest_tfharness.client.operation import SentCommand
from pytest_tfharness.client.session import Session
from pytest_tfharness.concurrency.watch import assert_rising
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import secrets
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.errors import HarnessError, UsageError, positive, suggest
from pytest_tfharness.model.selection import NO_NAMES, Names
from pytest_tfharness.model.state import State, parse_state
from pytest_tfharness.protocol.replies import ServerStatus, StateRequest
from pytest_tfharness.protocol.requests import (
    ArmFault,
    AwaitFault,
    InspectServer,
    ReleaseFault,
)
from pytest_tfharness.relay.armed_faults import Effect

_POLL_SECONDS = 0.25
_METHODS = ("GET", "POST", "DELETE", "LOCK", "UNLOCK")


class Fault:
    """Armed until a call springs it. As a context manager it is released at the end of the block."""

    def __init__(
        self, session: Session, client: Client, request: ArmFault, what: str, commands: Collection[SentCommand] = ()
    ) -> None:
        self._client = client
        # A live view of the workspace's commands whose results nobody has taken yet.
        self._commands = commands
        self._what = what
        self._name = request.name
        self._nth = positive(request.nth, "nth")
        self._looked_at = False
        client.ask(request)
        session.must_use(self._unused)

    @property
    def sprung(self) -> bool:
        self._looked_at = True
        return self._client.ask(AwaitFault(self._name, 0)) is True

    def wait(self, timeout: float | str = 60) -> None:
        """Block until a call has sprung it. Fails early if the command in the background ends first."""
        seconds = parse_duration(timeout)
        limit, self._looked_at = time.monotonic() + seconds, True
        while True:
            before = list(self._commands)
            ended = bool(before) and not any(command.running for command in before)
            pause = min(max(limit - time.monotonic(), 0), _POLL_SECONDS)
            if sprung := self._client.ask(AwaitFault(self._name, pause)):
                return
            if sprung is False:
                raise AssertionError(f"no {self._what} came before the fault was released")
            # A thread that runs commands one after another would have taken the result by now.
            if ended and before == list(self._commands):
                raise before[-1].ended_before(self._what)
            if time.monotonic() >= limit:
                raise AssertionError(f"no {self._what} came in {format_duration(seconds)}")

    def release(self) -> None:
        """Let a held call go on. A fault that has not sprung is disarmed."""
        self._client.ask(ReleaseFault(self._name))

    def _unused(self) -> str | None:
        with swallowed(HarnessError):
            if not self._looked_at and not self.sprung:
                calls = f"no {self._what} came" if self._nth == 1 else f"{self._what} number {self._nth} never came"
                return (
                    f"this fault never sprang: {calls} while it was armed."
                    "\n  If that is what the test is to show, assert `not fault.sprung`."
                )
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._client.gone:
            self.release()


class StateServer:
    """An `http` backend on loopback that holds one state. Pass it as `backend=`."""

    def __init__(self, session: Session, client: Client, server: str) -> None:
        self._session = session
        self._names = NO_NAMES
        self._client = client
        self._id = server
        self.settings: Mapping[str, Any] = client.ask(InspectServer(self._id, start=True)).settings
        secrets.ALL.learn_named(self.settings)

    @property
    def address(self) -> str:
        return str(self.settings["address"])

    @property
    def requests(self) -> list[StateRequest]:
        return self._status().requests

    @property
    def snapshots(self) -> list[State]:
        """Each state that was stored, oldest first."""
        paths = self._status().snapshots
        return [parse_state(path.read_bytes(), f"snapshot {path.name}", names=self._names) for path in paths]

    @property
    def locks(self) -> list[dict[str, Any]]:
        """Each lock that was granted, oldest first: its ID, Who, Operation and Created."""
        return [found.lock or {} for found in self.requests if found.method == "LOCK" and found.status == 200]

    @property
    def lock(self) -> dict[str, Any] | None:
        """The lock that is held now."""
        return self._status().lock

    def hold(self, method: str, *, nth: int = 1) -> Fault:
        """Leave the nth such request from now unanswered until it is released."""
        return self._arm("hold", method, nth)

    def fail(self, method: str, *, status: int = 500, nth: int = 1) -> Fault:
        if not isinstance(status, int) or not 400 <= status <= 599:
            raise UsageError(f"status= takes an HTTP error status, from 400 to 599, not {status!r}.")
        return self._arm("fail", method, nth, status=status)

    def assert_serials_rose(self) -> None:
        assert_rising([snapshot.serial for snapshot in self.snapshots], "the state server")

    def _status(self) -> ServerStatus:
        return self._client.ask(InspectServer(self._id))

    def _arm(self, effect: Effect, method: str, nth: int, status: int = 500) -> Fault:
        method = str(method).upper()
        if method not in _METHODS:
            raise UsageError(f'the http backend has no "{method}" request.{suggest(method, _METHODS)}')
        request = ArmFault(os.urandom(6).hex(), self._id, effect, frozenset([f"method:{method}"]), nth, status=status)
        return Fault(self._session, self._client, request, f"{method} request")

    def __repr__(self) -> str:
        return f"<StateServer {self.address}>"


def lend_names(server: StateServer, names: Names) -> None:
    """Have its snapshots check their selections against the stack that it serves."""
    server._names = names  # noqa: SLF001


def server_id(server: StateServer) -> str:
    return server._id  # noqa: SLF001
