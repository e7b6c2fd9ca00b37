"""What the engine showed of one plan that succeeded: in the plan itself, in its events, or in the state after it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model.addresses import is_data, respell, without_keys
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.state import State

Values = Mapping[str, Any]

_GOING = {"delete", "forget", "remove"}
_PLANNED = ("refresh_start", "apply_start", "planned_change")
# These have an instance wherever their module has one.
_ONE_FOR_EACH_MODULE = ("var", "output", "check", "output_value")


@dataclass(frozen=True)
class Sample:
    """The configuration that a provider was sent for one object, and the object in its reply, as MessagePack.

    `type` is such as "aws_vpc" or "data.aws_ami". It is `replanned` if the call was a plan for an object that exists.
    """

    type: str
    config: bytes = field(repr=False)
    result: bytes = field(repr=False)
    replanned: bool


@dataclass
class Observation:
    """An instance has an address with keys. Any other address here is a block's, without them."""

    # Whether the plan took in the whole configuration.
    whole: bool
    # Each instance, with its values if they were shown.
    instances: dict[str, Values | None] = field(default_factory=dict, repr=False)
    # Blocks that may have had an instance, although none was shown.
    doubtful: set[str] = field(default_factory=set)
    # The same for every block of these types: "resource" or "data".
    hidden: set[str] = field(default_factory=set)
    # The names of the root module's outputs that were planned.
    outputs: set[str] = field(default_factory=set)
    # Whether each module had an instance, where the results of its checks say.
    modules: dict[str, bool] = field(default_factory=dict)

    def by_block(self) -> Mapping[str, list[Values | None]]:
        found = defaultdict(list)
        for address, values in self.instances.items():
            found[without_keys(address)].append(values)
        return dict(found)

    def add_events(self, events: Iterable[Event]) -> None:
        """What stays as it is has no planned change, but is refreshed. So is what is to go, or has gone."""
        seen, going, staying = set[str](), set[str](), set[str]()
        for event in events:
            if event.address and event.type in _PLANNED:
                seen.add(event.address)
                if event.type == "planned_change":
                    (going if event.action in _GOING else staying).add(event.address)
            elif event.address and event.type == "resource_drift" and event.action in _GOING:
                going.add(event.address)
            elif event.type == "outputs":
                actions = {name: output.get("action") for name, output in event["outputs"].items()}
                self.outputs.update(name for name, action in actions.items() if action not in (None, "delete"))
        for address in (seen - going) | staying:
            self.instances.setdefault(address, None)

    def add_plan(self, plan: Values) -> None:
        for change in plan.get("resource_changes") or ():
            if not change.get("deposed") and set(change["change"]["actions"]) - _GOING:
                self.instances[respell(change["address"])] = change["change"].get("after")
        # Data that was read while planning is only in the prior state. With a target, so is data that was not read.
        for found in _resources((plan.get("prior_state") or {}).get("values", {}).get("root_module")):
            address = respell(found["address"])
            if is_data(address) and (self.whole or address in self.instances) and not self.instances.get(address):
                self.instances[address] = found.get("values")
        changes = plan.get("output_changes") or {}
        self.outputs.update(name for name, change in changes.items() if change["actions"] != ["delete"])
        self._add_shown_checks(plan.get("checks"))

    def add_shown_state(self, state: Values) -> None:
        """As `test` prints it. Terraform's has no `values` around it."""
        values = state.get("values") or state
        for found in _resources(values.get("root_module")):
            self.instances[respell(found["address"])] = found.get("values")
        self.outputs.update(values.get("outputs") or ())
        self._add_shown_checks(state.get("checks"))

    def add_state(self, state: State, *, complete: bool) -> None:
        """The state after an apply. Unless that was `complete`, it also holds what this plan never looked at."""
        for address, resource in state.items():
            if complete or address in self.instances:
                self.instances[address] = resource

    def add_state_checks(self, state: State) -> None:
        for check in state.raw.get("check_results") or () if self.whole else ():
            self._add_check(check["config_addr"], check["object_kind"], check["status"], check.get("objects"))

    def _add_shown_checks(self, checks: Sequence[Values] | None) -> None:
        for check in checks or () if self.whole else ():
            address = check["address"]
            self._add_check(address["to_display"], address["kind"], check["status"], check.get("instances"))

    def _add_check(self, address: str, kind: str, status: str, instances: object) -> None:
        module = module_of(address)
        if module and instances:
            self.modules[module] = True
        elif module and status == "pass" and kind in _ONE_FOR_EACH_MODULE:
            self.modules.setdefault(module, False)


def module_of(address: str) -> str:
    """For "module.a.module.b.var.c", it is "module.a.module.b"."""
    steps = address.split(".")
    depth = 0
    while steps[depth] == "module" and depth + 2 < len(steps):
        depth += 2
    return ".".join(steps[:depth])


def _resources(module: Values | None) -> Iterator[Values]:
    if module:
        yield from (found for found in module.get("resources") or () if not found.get("deposed_key"))
        for child in module.get("child_modules") or ():
            yield from _resources(child)
