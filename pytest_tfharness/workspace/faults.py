"""Provider calls and state server requests: seeing them, holding them and failing them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pytest_tfharness.engine.arguments import positive
from pytest_tfharness.model import secrets
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.state import State, parse_state
from pytest_tfharness.providers.records import Call
from pytest_tfharness.stacks.races import assert_rising
from pytest_tfharness.supervisor.client import Client

_ACTIONS = ("create", "update", "delete", "read", "plan", "import", "configure", "validate")
_METHODS = ("GET", "POST", "DELETE", "LOCK", "UNLOCK")


class Fault:
    """Armed until a call springs it. As a context manager it is released at the end of the block."""

    def __init__(
        self,
        client: Client,
        owner: str,
        what: str,
        effect: str,
        labels: Sequence[str],
        nth: int,
        **reply: object,
    ) -> None:
        self._client = client
        self._what = what
        self._name = os.urandom(6).hex()
        client.ask(
            "arm",
            name=self._name,
            owner=owner,
            effect=effect,
            labels=labels,
            nth=positive(nth, "nth"),
            **reply,
        )

    @property
    def sprung(self) -> bool:
        return self._client.ask("sprung", name=self._name, timeout=0) is True

    def wait(self, timeout: float | str = 60) -> None:
        """Block until a call has sprung it."""
        seconds = parse_duration(timeout)
        if not (sprung := self._client.ask("sprung", name=self._name, timeout=seconds)):
            why = f"in {format_duration(seconds)}" if sprung is None else "before the fault was released"
            raise AssertionError(f"no {self._what} came {why}")

    def release(self) -> None:
        """Let a held call go on. A fault that has not sprung is disarmed."""
        self._client.ask("release", name=self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._client.gone:
            self.release()


class Provider:
    """One workspace's use of a provider. A `call` is an action such as "create", or an RPC's name."""

    def __init__(self, client: Client, workspace: str, address: str) -> None:
        self.address = address
        self._client = client
        self._workspace = workspace

    @property
    def calls(self) -> list[Call]:
        """Every call made so far, in order."""
        self._require_relay()
        calls = (Call(**fields) for fields in self._client.ask("calls", workspace=self._workspace))
        return sorted((call for call in calls if call.provider == self.address), key=lambda call: call.started)

    def hold(self, call: str, resource_type: str | None = None, *, nth: int = 1) -> Fault:
        """Keep the nth such call from the provider until it is released, or its command is interrupted."""
        return self._arm("hold", call, resource_type, nth)

    def fail(
        self, call: str, resource_type: str | None = None, *, message: str = "injected failure", nth: int = 1
    ) -> Fault:
        """Answer the nth such call with an error diagnostic, in place of the provider."""
        return self._arm("fail", call, resource_type, nth, message=message)

    def crash(self, call: str, resource_type: str | None = None, *, nth: int = 1) -> Fault:
        """Kill the provider's process at the nth such call."""
        return self._arm("crash", call, resource_type, nth)

    def assert_attached(self) -> None:
        """Assert that the provider you started has received a call, which is the only proof of attachment."""
        if self._route()["attached"] is False:
            raise AssertionError(
                f"the engine ran its own copy of {self.address}: neither reattach= nor TF_REATTACH_PROVIDERS names it"
            )
        if not self.calls:
            raise AssertionError(f"{self.address} has received no call yet: run a plan first")

    def _route(self) -> Mapping[str, Any]:
        return dict(self._client.ask("route", workspace=self._workspace, address=self.address))

    def _require_relay(self) -> None:
        if why := self._route()["native"]:
            raise UsageError(f"calls to {self.address} cannot be seen or faulted, as it runs natively: {why}.")

    def _arm(self, effect: str, call: str, resource_type: str | None, nth: int, **reply: object) -> Fault:
        if call not in _ACTIONS and not (isinstance(call, str) and call[:1].isupper()):
            raise UsageError(f'"{call}" is not a provider call.{suggest(str(call), _ACTIONS)}')
        self._require_relay()
        labels = [
            f"provider:{self.address}",
            f"call:{call}",
            *([f"type:{resource_type}"] if resource_type else []),
        ]
        what = f"{call} call{f' for {resource_type}' if resource_type else ''} to {self.address}"
        return Fault(self._client, self._workspace, what, effect, labels, nth, **reply)

    def __repr__(self) -> str:
        return f"<Provider {self.address}>"


@dataclass(frozen=True)
class StateRequest:
    """One request to a state server. `status` and `ended` are None while it is held."""

    method: str
    status: int | None
    started: float
    ended: float | None
    lock: dict[str, Any] | None


class StateServer:
    """An `http` backend on loopback that holds one state. Pass it as `backend=`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._id = os.urandom(4).hex()
        self.settings: Mapping[str, Any] = client.ask("start_server", server=self._id)
        secrets.learn_named(self.settings)

    @property
    def address(self) -> str:
        return str(self.settings["address"])

    @property
    def requests(self) -> list[StateRequest]:
        fields = ("method", "status", "started", "ended", "lock")
        return [StateRequest(*(found[name] for name in fields)) for found in self._now()["history"]]

    @property
    def snapshots(self) -> list[State]:
        """Each state that was stored, oldest first."""
        folder = self._client.run.server_folder(self._id)
        names = [os.path.basename(found["snapshot"]) for found in self._now()["history"] if found["snapshot"]]
        return [parse_state((folder / name).read_bytes(), f"snapshot {name}") for name in names]

    @property
    def locks(self) -> list[dict[str, Any]]:
        """Each lock that was granted, oldest first: its ID, Who, Operation and Created."""
        return [found.lock or {} for found in self.requests if found.method == "LOCK" and found.status == 200]

    @property
    def lock(self) -> dict[str, Any] | None:
        """The lock that is held now."""
        held: dict[str, Any] | None = self._now()["lock"]
        return held

    def hold(self, method: str, *, nth: int = 1) -> Fault:
        """Leave the nth such request from now unanswered until it is released."""
        return self._arm("hold", method, nth)

    def fail(self, method: str, *, status: int = 500, nth: int = 1) -> Fault:
        if not isinstance(status, int) or not 400 <= status <= 599:
            raise UsageError(f"status= takes an HTTP error status, from 400 to 599, not {status!r}.")
        return self._arm("fail", method, nth, status=status)

    def assert_serials_rose(self) -> None:
        assert_rising([snapshot.serial for snapshot in self.snapshots], "the state server")

    def _now(self) -> Mapping[str, Any]:
        return dict(self._client.ask("server", server=self._id))

    def _arm(self, effect: str, method: str, nth: int, **reply: object) -> Fault:
        method = str(method).upper()
        if method not in _METHODS:
            raise UsageError(f'the http backend has no "{method}" request.{suggest(method, _METHODS)}')
        return Fault(self._client, self._id, f"{method} request", effect, [f"method:{method}"], nth, **reply)

    def __repr__(self) -> str:
        return f"<StateServer {self.address}>"
