"""Accounts for the commands that have ended: updates the ledger, and records what no state holds."""

from __future__ import annotations

import time
from collections import defaultdict
from pathlib import Path

from pytest_tfharness.journal import losses
from pytest_tfharness.journal.entry import Entry, Loss
from pytest_tfharness.journal.evidence import Evidence, planned_creations, read_events, reported_id, touches_existing
from pytest_tfharness.journal.ledger import Intent, Ledger
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.journal.receipts import read_receipts
from pytest_tfharness.model.addresses import resource_type
from pytest_tfharness.model.events import Event, creations
from pytest_tfharness.model.state import State


def settle(entry: Entry, ledger: Ledger, state: State, folder: Path, *, private: bool) -> None:
    """Settle all the ledger's intents, none of which is still running, against the state that they left."""
    intents, before, saved = ledger.intents, set(ledger.objects), state.serial != ledger.serial
    if saved:
        ledger.overtaken = next(iter(intents.values())).started if len(intents) == 1 else time.time()
    events = {number: _events(folder, number, intent) for number, intent in intents.items()}
    evidence = Evidence(witnessed=True, ok=all(intent.ending == "ok" for intent in intents.values()))
    for number, intent in intents.items():
        _add_evidence(evidence, intent, events[number])
    earlier = [loss for loss in entry.losses if loss.workspace == ledger.workspace]
    lost = [found for loss in earlier for found in _completed(folder, loss) if found.address in state]
    ledger.settle(state, evidence, private=private, lost=lost)
    ours = {(found.address, found.id) for found in ledger.objects if found.owner == "ours"}
    for loss in earlier:
        # The test has imported what the engine lost, or teardown has put it back.
        for found in _completed(folder, loss) if lost else ():
            if (found.address, found.id) in ours:
                loss.unrecorded.pop(found.address, None)

    # An object that is just as it was counts as created only if we know that the state was saved.
    trusted = (saved and all(intent.ending for intent in intents.values())) or (evidence.ok and len(intents) == 1)
    earlier_ids = {(was.address, was.id) for was in before}
    held: defaultdict[str, list[Tracked]] = defaultdict(list)
    for found in ledger.objects:
        if found.owner in ("ours", "doubtful"):
            held[found.address].append(found)
    for number, intent in intents.items():
        loss = Loss(number, ledger.workspace, intent.recipe or entry.latest_recipe())
        seen = _objects_seen([event for other in events.keys() - {number} for event in events[other]])
        for address, last in creations(events[number]).items():
            # A create that fails puts its predecessor back, which says nothing of the new object.
            remade = trusted and last.type == "apply_complete"
            gained = [found.id for found in held[address] if remade or found not in before]
            # A command that overlapped this one may have seen the object, and then replaced or destroyed it.
            if (address, reported_id(last)) not in seen and (
                why := losses.why_unrecorded(last, events[number], gained)
            ):
                overwritten = len(intents) > 1 and intent.ending == "ok"
                loss.unrecorded[address] = why + (", since another command overwrote that state" if overwritten else "")
                loss.namesakes += [address] if (address, reported_id(last)) in earlier_ids else []
        _close_receipts(entry, loss, state, folder, certain=evidence.ok and len(intents) == 1 and evidence.witnessed)
    ledger.intents = {}


def _events(folder: Path, number: str, intent: Intent) -> list[Event]:
    own = read_events(CommandOutput(folder, number))
    # Applying a saved plan shows none of its moves.
    plan = read_events(CommandOutput(folder, intent.plan)) if intent.plan else []
    events = [*(event for event in plan if event.type == "planned_change"), *own]
    if intent.shows == "plan" and intent.ending != "failed":
        events += planned_creations(events, "apply_complete" if intent.ending == "ok" else "apply_start")
    return events


def _objects_seen(events: list[Event]) -> set[tuple[str | None, str | None]]:
    """The address and id of each object that was refreshed, updated or deleted, and its address with no id too."""
    return {(event.address, id) for event in filter(touches_existing, events) for id in (reported_id(event), None)}


def _add_evidence(evidence: Evidence, intent: Intent, events: list[Event]) -> None:
    evidence.take_in(events)
    evidence.imports.update(intent.imports)
    evidence.vouched.update(intent.vouched)
    evidence.abandoned.update(intent.abandoned)
    evidence.supplied |= intent.command == "state push"
    if intent.command in ("state push", "state rm"):
        evidence.released.add("*")
        evidence.abandoned.clear()
    if intent.shows == "nothing" or (intent.shows == "plan" and intent.ending != "ok"):
        evidence.witnessed, evidence.unseen_creates = False, True


def _completed(folder: Path, loss: Loss) -> list[Tracked]:
    """The lost objects that are known by their ids."""
    if not loss.unrecorded:
        return []
    return [
        Tracked(address, resource_type(address), "ours", id)
        for address, last in creations(read_events(CommandOutput(folder, loss.command))).items()
        if address in loss.unrecorded and address not in loss.namesakes and (id := reported_id(last))
    ]


def _close_receipts(entry: Entry, loss: Loss, state: State, folder: Path, *, certain: bool) -> None:
    """From here on the state answers for what it holds. `certain` says that the events prove it holds everything."""
    path = CommandOutput(folder, loss.command).receipts
    if certain and not loss.unrecorded:
        path.unlink(missing_ok=True)
    elif loss.unrecorded or path.exists():
        # Calls in flight may still add to the file, so it is kept even if all that is in it now is closed.
        held = losses.held_by(state, read_receipts(path).surviving, state.keys() - loss.unrecorded.keys())
        loss.closed = [receipt.number for receipt in held]
        entry.losses.append(loss)
