"""What a command created and no state recorded: finding it among the receipts, and an order to delete it in."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.evidence import reported_id, time_of
from pytest_tfharness.journal.provider_values import attributes, digest
from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.model.addresses import resource_type, without_keys
from pytest_tfharness.model.diagnostics import NO_ANSWER, errors_in
from pytest_tfharness.model.events import Event, creations
from pytest_tfharness.model.state import State, stored_objects

# An event and a receipt take their times from the same clock, but the engine's are cut to microseconds.
_SLACK = 0.001


def why_unrecorded(last: Event, events: Sequence[Event], held_ids: Collection[str]) -> LossCause | None:
    """Why a creation, whose last event is `last`, may have left something that the state lacks.

    `held_ids` are those of the objects that the state has gained at its address.
    """
    if last.type == "apply_complete":
        created = reported_id(last)
        if held_ids and created in (None, *held_ids):
            return None
        return LossCause(LossReason.CREATED_NOT_SAVED, created or "")
    if held_ids:
        return None
    if last.type != "apply_errored":
        return LossCause(LossReason.COMMAND_ENDED)
    errors = errors_in(events)
    own = [error for error in errors if error.address == last.address] or errors
    if any(NO_ANSWER.search(error.summary) for error in own):
        return LossCause(LossReason.PROVIDER_DIED)
    return None


def values_of(receipt: Receipt) -> Mapping[str, object]:
    with swallowed(ValueError):
        return attributes(receipt.value)
    return {}


def held_by(state: State, receipts: Sequence[Receipt], addresses: Collection[str]) -> list[Receipt]:
    """The receipts of creates whose objects are in the state, at one of `addresses`.

    Equal objects from two provider configurations cannot be told apart, so none is held unless all are.
    """
    types = {receipt.type for receipt in receipts}
    held = Counter(
        (block["type"], digest(instance.get("attributes") or {}))
        for address, block, instance in stored_objects(state)
        if block["type"] in types and address in addresses
    )
    alike: defaultdict[tuple[str, str], list[Receipt]] = defaultdict(list)
    for receipt in receipts:
        if not receipt.earlier:
            alike[receipt.type, digest(values_of(receipt))].append(receipt)
    found = []
    for key, group in alike.items():
        if held[key] >= len(group) or len({receipt.configuration for receipt in group}) == 1:
            found += group[: held[key]]
    return found


def out_of_reach(state: State, receipt: Receipt, ours: Collection[str]) -> bool:
    """For the receipt of an update: whether it renamed an object of ours, which the state has by its old name."""
    with swallowed(ValueError):
        earlier = [attributes(value) for value in receipt.earlier]
        if earlier[0].get("id") not in (None, "") and earlier[0].get("id") == values_of(receipt).get("id"):
            return False
        digests = set(map(digest, earlier))
        holders = {
            address
            for address, block, instance in stored_objects(state)
            if block["type"] == receipt.type and digest(instance.get("attributes") or {}) in digests
        }
        return bool(holders) and holders <= set(ours)
    return False


def addresses_of(receipts: Sequence[Receipt], events: Sequence[Event], unrecorded: Collection[str]) -> dict[int, str]:
    """The address of each receipt, by its number, where that is certain enough to say which provider block made it.

    A provider call carries no address, so this goes by type, id and time. Instances of one block that fit equally
    well, and had one provider configuration, are given out in order.
    """
    starts = {event.address: time_of(event) for event in events if event.type == "apply_start"}
    by_type: defaultdict[str, dict[str, Event]] = defaultdict(dict)
    for address, last in creations(events).items():
        if address in unrecorded:
            by_type[resource_type(address)][address] = last

    def fits(receipt: Receipt, id: object, address: str, last: Event) -> bool:
        began = (starts.get(address) or 0) <= receipt.started + _SLACK
        if last.type != "apply_complete":
            return began
        return began and reported_id(last) in (None, str(id)) and receipt.ended <= (time_of(last) or math.inf) + _SLACK

    candidates: dict[int, list[str]] = {}
    configurations: defaultdict[str, set[str]] = defaultdict(set)
    for receipt in receipts:
        id = values_of(receipt).get("id")
        fitting = {a: last for a, last in by_type[receipt.type].items() if fits(receipt, id, a, last)}
        # A create that never completed fits anything later, so those that are known by their id come first.
        candidates[receipt.number] = [a for a, last in fitting.items() if reported_id(last) == str(id)] or list(fitting)
        for address in candidates[receipt.number]:
            configurations[address].add(receipt.configuration)
    found: dict[int, str] = {}
    for number, addresses in sorted(candidates.items(), key=lambda item: len(item[1])):
        certain = len(set(map(without_keys, addresses))) == 1 and all(len(configurations[a]) == 1 for a in addresses)
        if certain and (free := [address for address in addresses if address not in found.values()]):
            found[number] = free[0]
    return found


def waves(receipts: Sequence[Receipt]) -> list[list[Receipt]]:
    """Groups of receipts, in the order to delete them.

    An object can depend only on one whose create had ended when its own started.
    """
    found: list[list[Receipt]] = []
    left = sorted(receipts, key=lambda receipt: receipt.ended)
    while left:
        last_start = max(receipt.started for receipt in left)
        wave = [receipt for receipt in left if receipt.ended >= last_start] or left[-1:]
        found.append(wave)
        left = left[: -len(wave)]
    return found
