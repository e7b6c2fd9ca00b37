"""Provider calls and state server requests: seeing them, holding them and failing them."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Mapping
from typing import Any, Self

from pytest_tfharness.client.connection import Client
from pytest_tfharness.client.operation import SentCommand
from pytest_tfharness.concurrency.races import assert_rising
from pytest_tfharness.config.module import read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import secrets
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import HarnessError, UsageError, positive, suggest
from pytest_tfharness.model.state import State, parse_state
from pytest_tfharness.protocol.replies import Routing, ServerStatus, StateRequest
from pytest_tfharness.protocol.requests import (
    ArmFault,
    AwaitFault,
    FindRouting,
    InspectServer,
    ListApproximated,
    ListCalls,
    ReleaseFault,
)
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.armed_faults import Effect
from pytest_tfharness.relay.records import Call
from pytest_tfharness.workspace.returns import Values, Where
from pytest_tfharness.workspace.runner import Runner

_ACTIONS = {"create", "update", "delete", *(method.action for method in methods.KNOWN.values() if method.action)}
_POLL_SECONDS = 0.25
_METHODS = ("GET", "POST", "DELETE", "LOCK", "UNLOCK")


class Fault:
    """Armed until a call springs it. As a context manager it is released at the end of the block."""

    def __init__(self, client: Client, request: ArmFault, what: str, commands: Collection[SentCommand] = ()) -> None:
        self._client = client
        # A live view of the workspace's commands whose results nobody has taken yet.
        self._commands = commands
        self._what = what
        self._name = request.name
        positive(request.nth, "nth")
        client.ask(request)

    @property
    def sprung(self) -> bool:
        return self._client.ask(AwaitFault(self._name, 0)) is True

    def wait(self, timeout: float | str = 60) -> None:
        """Block until a call has sprung it. Fails early if the command in the background ends first."""
        seconds = parse_duration(timeout)
        limit = time.monotonic() + seconds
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._client.gone:
            self.release()


class Provider:
    """One workspace's use of a provider. A `call` is an action such as "create", or an RPC's name."""

    def __init__(self, address: str, runner: Runner) -> None:
        self.address = address
        self._runner = runner
        self._client = runner.state.client
        self._workspace = runner.state.id

    @property
    def calls(self) -> list[Call]:
        """Every call made so far, in order."""
        self._require_relay()
        calls = self._client.ask(ListCalls(self._workspace))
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

    def returns(self, type: str, values: Values, *, where: Where = None) -> None:
        """Say what the mock computes for a resource type, or for one such as "data.aws_ami".

        `values` is a mapping, or a function of the known attributes. `where` is a mapping that those must agree with,
        or a predicate. The last rule that matches wins.
        """
        runner = self._runner
        runner.require_writable("returns()")
        decision = runner.decision()
        if self.address not in decision.mocked and type not in list(decision.mocked_types.get(self.address, ())):
            what = f"{type} of {self.address}" if self.address in decision.mocked_types else self.address
            raise UsageError(
                f'returns() needs a mock, and stack "{runner.name}" does not mock {what}.'
                "\n  Pass mock= or --tfh-mock. A test that runs both ways can look at ws.mocked."
            )
        # The provider's schema is needed to check the rule.
        runner.workspace.init()
        runner.state.rules.add(self._client, self._workspace, self.address, type, values, where)

    @property
    def approximated(self) -> dict[str, str]:
        """Maps each type that the mock has planned from the schema alone to the reason."""
        found = self._client.ask(ListApproximated(self._workspace, self.address))
        return {kind: self._runner.state.secrets.mask(why) for kind, why in found.items()}

    def assert_attached(self) -> None:
        """Assert that the provider you started has received a call, which is the only proof of attachment."""
        if self._routing().attached is False:
            raise AssertionError(
                f"the engine ran its own copy of {self.address}: neither reattach= nor TF_REATTACH_PROVIDERS names it"
            )
        if not self.calls:
            raise AssertionError(f"{self.address} has received no call yet: run a plan first")

    def _routing(self) -> Routing:
        return self._client.ask(FindRouting(self._workspace, self.address))

    def _require_relay(self) -> None:
        if why := self._routing().why_native:
            raise UsageError(f"calls to {self.address} cannot be seen or faulted, as it runs natively: {why}.")

    def _arm(self, effect: Effect, call: str, resource_type: str | None, nth: int, message: str = "") -> Fault:
        call = _checked_call(call, resource_type)
        if resource_type is not None:
            self._check_type(resource_type)
        self._require_relay()
        labels = {f"provider:{self.address}", f"call:{call}"}
        if resource_type:
            labels.add(f"type:{resource_type}")
        what = f"{call} call{f' for {resource_type}' if resource_type else ''} to {self.address}"
        request = ArmFault(os.urandom(6).hex(), self._workspace, effect, frozenset(labels), nth, message)
        return Fault(self._client, request, what, self._runner.state.commands)

    def _check_type(self, resource_type: object) -> None:
        types = self._types()
        if not isinstance(resource_type, str) or resource_type not in types:
            raise UsageError(
                f'stack "{self._runner.name}" has no type "{resource_type}" from {self.address}'
                f" in its configuration or its state.{suggest(str(resource_type), types)}"
            )

    def _types(self) -> set[str]:
        """Local names are pooled across modules, so this can hold too many types but never too few."""
        configuration = self._runner.copy.configuration()
        names = configuration.providers.get(self.address, frozenset())
        types = {
            block.labels[0]
            for folder in configuration.folders
            for outer in read_module(folder, tofu=is_tofu(self._runner.copy.engine)).blocks
            for block in (outer, *(outer.children("data") if outer.type == "check" else ()))
            if block.type in ("resource", "data", "ephemeral", "action") and block.labels
            if re.split(r"[.\[]", block.reference("provider"))[0] in names or block.labels[0].split("_")[0] in names
        }
        # With -generate-config-out, an import has no resource block.
        types.update(word for target in configuration.imports for word in re.findall(r"(\w+)\.[\w-]+$", target))
        with swallowed(HarnessError):
            stored = self._runner.read_state().raw.get("resources") or ()
            types.update(block["type"] for block in stored if f'"{self.address}"' in block.get("provider", ""))
        return types

    def __repr__(self) -> str:
        return f"<Provider {self.address}>"


def _checked_call(call: object, resource_type: object) -> str:
    name = methods.in_protocol_6(str(call))
    if name not in _ACTIONS and name not in methods.KNOWN:
        choices = methods.KNOWN if name[:1].isupper() else _ACTIONS
        raise UsageError(f'"{call}" is not a provider call.{suggest(name, choices)}')
    meant = [method for rpc, method in methods.KNOWN.items() if name in (rpc, method.action)]
    if resource_type is not None and meant and not any(method.type_name for method in meant):
        raise UsageError(f'a "{call}" call is for no resource type, so leave "{resource_type}" out.')
    return name


class StateServer:
    """An `http` backend on loopback that holds one state. Pass it as `backend=`."""

    def __init__(self, client: Client, server: str) -> None:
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
        return [parse_state(path.read_bytes(), f"snapshot {path.name}") for path in self._status().snapshots]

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
        return Fault(self._client, request, f"{method} request")

    def __repr__(self) -> str:
        return f"<StateServer {self.address}>"


def server_id(server: StateServer) -> str:
    return server._id  # noqa: SLF001
