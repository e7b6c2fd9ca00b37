"""What a plan was made from: its variables, and the refreshed state."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import respell
from pytest_tfharness.model.errors import MissingKey, suggest
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.selection import NO_NAMES, Names
from pytest_tfharness.model.state import State, learn_state_secrets
from pytest_tfharness.model.values import marked_paths


class PlanVariables(dict[str, Any]):
    """A dict that shows no secret. A wrong name suggests the nearest."""

    def __init__(self, values: Mapping[str, Any], sensitive: frozenset[str]) -> None:
        super().__init__(values)
        self._sensitive = sensitive

    def __missing__(self, name: str) -> NoReturn:
        raise MissingKey(f'the plan has no variable "{name}".{suggest(str(name), self)}')

    def __repr__(self) -> str:
        return secrets.masked_repr(self, self._sensitive)


def read_variables(raw: Mapping[str, Any], known: Secrets) -> PlanVariables:
    declared = _declared_variables(raw)
    # A plan does not keep an ephemeral variable's value. OpenTofu lists the name all the same.
    values = {
        name: copy.deepcopy(entry.get("value"))
        for name, entry in (raw.get("variables") or {}).items()
        if not declared.get(name, {}).get("ephemeral")
    }
    hidden = sensitive_variables(raw)
    known.learn(hidden)
    return PlanVariables(values, frozenset(hidden))


def sensitive_variables(raw: Mapping[str, Any]) -> dict[str, Any]:
    declared, given = _declared_variables(raw), raw.get("variables") or {}
    return {name: entry.get("value") for name, entry in given.items() if declared.get(name, {}).get("sensitive")}


def _declared_variables(raw: Mapping[str, Any]) -> Mapping[str, Any]:
    return raw.get("configuration", {}).get("root_module", {}).get("variables") or {}


def read_prior(raw: Mapping[str, Any], known: Secrets, stack: Names = NO_NAMES) -> State:
    """The state that a plan starts from, converted from the format of `show -json` to that of a state file."""
    values = (raw.get("prior_state") or {}).get("values") or {}
    blocks: dict[tuple[str, ...], dict[str, Any]] = {}
    for module, entry in _resources(values.get("root_module") or {}):
        if entry["mode"] != "ephemeral":
            names = {"module": module, "mode": entry["mode"], "type": entry["type"], "name": entry["name"]}
            block = blocks.setdefault(tuple(names.values()), {**names, "instances": []})
            block["instances"].append(_instance(entry))
    stored = {"version": 4, "outputs": values.get("outputs") or {}, "resources": list(blocks.values())}
    state = State(stored, known, stack)
    learn_state_secrets(state, known)
    return state


def _resources(module: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    address = respell(module.get("address", ""))
    for entry in module.get("resources") or ():
        yield address, entry
    for child in module.get("child_modules") or ():
        yield from _resources(child)


def _instance(entry: Mapping[str, Any]) -> dict[str, Any]:
    paths = marked_paths(entry.get("sensitive_values"))
    instance: dict[str, Any] = {
        "attributes": entry.get("values") or {},
        "sensitive_attributes": [[{"value": step} for step in path] for path in paths],
    }
    if "index" in entry:
        instance["index_key"] = entry["index"]
    if entry.get("tainted"):
        instance["status"] = "tainted"
    if entry.get("deposed_key"):
        instance["deposed"] = entry["deposed_key"]
    return instance
