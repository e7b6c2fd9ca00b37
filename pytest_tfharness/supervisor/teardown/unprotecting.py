"""Lifts the protections that a native provider reads from the state, where the relay cannot do it."""

from __future__ import annotations

from collections.abc import Collection

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.created import provider_of
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.ownership import observe
from pytest_tfharness.model.state import State, edited_state, stored_objects
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import in_force, without
from pytest_tfharness.supervisor.teardown.errands import Errands


def lift_in_state(errands: Errands, ledger: Ledger) -> None:
    """What the cloud enforces stays, and then fails the destroy by name."""
    if not any(facts_of(provider_of(found)).protections.get(found.type) for found in ledger.created()):
        return
    destroy = CommandSpec.parse(["destroy"])
    native = errands.workspace.relaying.natives(errands.providers(), destroy, errands.context.env)
    if native and (edit := unprotected_state(errands.state(), ledger, native)):
        errands.push(*edit)


def unprotected_state(state: State, ledger: Ledger, providers: Collection[str]) -> tuple[bytes, list[str]] | None:
    """A later state without the protections that these providers would read from it, and the addresses that changed."""
    ours = {(found.address, found.deposed) for found in ledger.created()}
    addresses, old, new = [], [], []
    for seen, (address, block, instance) in zip(observe(state), stored_objects(state), strict=True):
        if provider_of(seen) in providers and (address, seen.deposed) in ours:
            possible = facts_of(provider_of(seen)).protections.get(seen.type, ())
            attributes = instance.get("attributes") or {}
            if protections := [each for each in in_force(possible, attributes) if not each.in_cloud]:
                addresses.append(address)
                old.append(instance)
                new.append({**block, "instances": [{**instance, "attributes": without(protections, attributes)}]})
    return (edited_state(state, without=old, adding=new), addresses) if addresses else None
