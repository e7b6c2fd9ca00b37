"""What `Workspace.provider` gives: one provider's calls, the faults on them, and its mock."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from pytest_tfharness.config.module import read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks import rules
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.protocol.replies import Routing
from pytest_tfharness.protocol.requests import ArmFault, FindRouting, ListCalls
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.armed_faults import Effect
from pytest_tfharness.relay.records import Call
from pytest_tfharness.workspace.faults import Fault
from pytest_tfharness.workspace.runner import Runner

_ACTIONS = {"create", "update", "delete", *(method.action for method in methods.KNOWN.values() if method.action)}


class Provider:
    """One workspace's use of a provider. A `call` is an action such as "create", or an RPC's name."""

    def __init__(self, address: str, runner: Runner, init: Callable[[], object]) -> None:
        self.address = address
        self._runner = runner
        self._init = init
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

    def returns(self, type: str, values: rules.Values, *, where: rules.Where = None) -> None:
        """Say what the mock computes for a resource type, or for one such as "data.aws_ami".

        `values` is a mapping, or a function of the known attributes. `where` is a mapping that those must agree with,
        or a predicate. The last rule that matches wins.
        """
        rules.add_rule(self._runner, self.address, type, values, where, self._init)

    @property
    def approximated(self) -> dict[str, str]:
        """Maps each type for which the mock could not give the real provider's answer to the reason."""
        return rules.approximated(self._runner, self.address)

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
        return Fault(self._runner.state.session, self._client, request, what, self._runner.state.commands)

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
