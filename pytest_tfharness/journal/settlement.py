"""Accounts for the commands that have ended: updates the ledger, and records what no state holds."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.journal import losses
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.entry import Entry, Loss
from pytest_tfharness.journal.evidence import (
    Evidence,
    planned_creations,
    read_events,
    reported_id,
    time_of,
    touches_existing,
)
from pytest_tfharness.journal.ledger import Intent, Ledger
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.journal.receipts import read_receipts
from pytest_tfharness.model.addresses import resource_type
from pytest_tfharness.model.events import Event, creations
from pytest_tfharness.model.state import State

# The commands that can take any object out of a state.
DROPPING = ("state mv", "state push", "state rm")


@dataclass(frozen=True)
class _Command:
    """A command that has ended, with all that its output shows."""

    output: CommandOutput
    intent: Intent
    events: list[Event]


def settle(entry: Entry, ledger: Ledger, state: State, folder: Path, *, private: bool) -> None:
    """Settle all the ledger's intents, none of which is still running, against the state that they left.

    There is more than one if commands overlapped, or if the state could not be read between them.
    """
    commands = [_read_command(folder, number, intent) for number, intent in ledger.intents.items()]
    earlier_losses = [loss for loss in entry.losses if loss.workspace == ledger.workspace]
    evidence = _evidence_of(commands)
    evidence.lost = {lost for loss in earlier_losses for lost in _lost_ids(folder, loss)}
    before, saved = ledger.objects, _was_saved(commands, serial_changed=state.serial != ledger.serial)

    drops = [command.intent.drop for command in commands if command.intent.drop]
    brought_in = ledger.settle(state, evidence, private=private, drop=next(iter(drops), None))
    for unused in (drop for drop in drops if not drop.objects):
        (folder / unused.state).unlink(missing_ok=True)
    _strike_off(earlier_losses, brought_in, folder)

    held_objects = _HeldObjects(before, ledger.objects, evidence.moves, saved=saved)
    for command in commands:
        others = [other for other in commands if other is not command]
        inputs = command.intent.inputs or entry.latest_inputs()
        loss = Loss(command.output.number, ledger.workspace, inputs, _unrecorded(command, others, held_objects))
        if not loss.unrecorded and evidence.witnessed and _succeeded_alone(commands):
            # The events prove that the state holds everything.
            command.output.receipts.unlink(missing_ok=True)
        elif loss.unrecorded or command.output.receipts.exists():
            # Calls in flight may still add receipts, so the loss is kept even if the state holds all of them so far.
            loss.closed = _receipts_held(command, state, loss)
            entry.losses.append(loss)
    ledger.intents = {}


def _read_command(folder: Path, number: str, intent: Intent) -> _Command:
    output = CommandOutput(folder, number)
    # Applying a saved plan shows none of its moves.
    plan = read_events(CommandOutput(folder, intent.plan)) if intent.plan else []
    events = [*(event for event in plan if event.type == "planned_change"), *read_events(output)]
    if intent.shows == "plan" and intent.ending != "failed":
        events += planned_creations(events, "apply_complete" if intent.ending == "ok" else "apply_start")
    return _Command(output, intent, events)


def _evidence_of(commands: Sequence[_Command]) -> Evidence:
    evidence = Evidence(witnessed=True, ok=all(command.intent.ending == "ok" for command in commands))
    for command in commands:
        intent = command.intent
        evidence.take_in(command.events)
        evidence.imports.update(intent.imports)
        evidence.known_ours.update(intent.known_ours)
        evidence.abandoned.update(intent.abandoned)
        evidence.supplied |= intent.command == "state push"
        if intent.command in DROPPING:
            evidence.released.add("*")
            evidence.abandoned.clear()
        evidence.shows_provisioners &= intent.shows == "events"
        if intent.shows == "nothing" or (intent.shows == "plan" and intent.ending != "ok"):
            evidence.witnessed, evidence.unseen_creates = False, True
    return evidence


def _succeeded_alone(commands: Sequence[_Command]) -> bool:
    return [command.intent.ending for command in commands] == ["ok"]


def _was_saved(commands: Sequence[_Command], *, serial_changed: bool) -> bool:
    """Whether the engine got to store its last state. One that is the same as before keeps its serial."""
    none_killed = all(command.intent.ending for command in commands)
    return _succeeded_alone(commands) or (serial_changed and none_killed)


def _lost_ids(folder: Path, loss: Loss) -> set[tuple[str, str]]:
    """The address and id of each lost object whose id the engine gave."""
    if not loss.unrecorded:
        return set()
    created = creations(read_events(CommandOutput(folder, loss.command)))
    return {
        (address, id) for address, last in created.items() if address in loss.unrecorded and (id := reported_id(last))
    }


def _strike_off(earlier: Sequence[Loss], brought_in: Sequence[Tracked], folder: Path) -> None:
    """What the test has imported, or teardown has put back, is no longer lost.

    An id alone would not show that: a lost object's predecessor or successor can have the same one. For the same
    reason, an object makes up for one loss only, the latest.
    """
    unclaimed = {(found.address, found.id) for found in brought_in}
    if not unclaimed:
        return
    for loss in reversed(earlier):
        for address, id in _lost_ids(folder, loss) & unclaimed:
            del loss.unrecorded[address]
            unclaimed.remove((address, id))


class _HeldObjects:
    """The objects in the state that a create could have made. `saved` says that the engine stored its last state."""

    def __init__(
        self, before: Sequence[Tracked], after: Sequence[Tracked], moves: Mapping[str, str], *, saved: bool
    ) -> None:
        self._saved = saved
        # Being moved or deposed does not make an object new. A move may have been planned and never saved.
        self._old = {
            (address, was.content, was.tainted)
            for was in before
            for address in (was.address, moves.get(was.address, was.address))
        }
        self._old_ids = {(resource_type(was.address), id) for was in before for id in (was.id, None)}
        self._claims: Counter[tuple[str, str | None]] = Counter()
        self._by_address: defaultdict[str, list[Tracked]] = defaultdict(list)
        for found in after:
            if found.owner in ("ours", "doubtful"):
                self._by_address[found.address].append(found)

    def ids_for(self, address: str, last: Event) -> list[str]:
        """`last` is the create's last event."""
        held = self._by_address[address]
        if last.type == "apply_complete" and self._saved:
            # The object may have been made again just as it was.
            return [found.id for found in held]
        # Otherwise one that is unchanged is the predecessor: the state is stale, or a failed create put it back.
        return [found.id for found in held if (address, found.content, found.tainted) not in self._old]

    def had_namesake(self, address: str, last: Event) -> bool:
        """Whether an object from before could be taken for the one that this create made."""
        return (resource_type(address), reported_id(last)) in self._old_ids

    def claim(self, address: str, last: Event) -> bool:
        """Give a completed create one of the objects with its id. False if other creates have taken them all."""
        if last.type != "apply_complete":
            return True
        id = reported_id(last)
        self._claims[address, id] += 1
        return self._claims[address, id] <= sum(id in (None, held) for held in self.ids_for(address, last))


def _unrecorded(command: _Command, others: Sequence[_Command], held_objects: _HeldObjects) -> dict[str, LossCause]:
    """Each address where the command may have created something that the state lacks, with the reason."""
    last_touches = _last_touches(others)
    overwritten = bool(others) and command.intent.ending == "ok"
    # Two objects can have one id, and only receipts can tell them apart.
    receipted = read_receipts(command.output.receipts).types if others else ()
    unrecorded = {}
    for address, last in creations(command.events).items():
        # A command that touched the object afterwards answers for it, and may have replaced or destroyed it.
        touched = last_touches.get((address, reported_id(last)))
        if touched and touched.was_after(last, has_namesake=held_objects.had_namesake(address, last)):
            continue
        if why := losses.why_unrecorded(last, command.events, held_objects.ids_for(address, last)):
            unrecorded[address] = replace(why, overwritten=overwritten)
        elif resource_type(address) not in receipted and not held_objects.claim(address, last):
            unrecorded[address] = LossCause(LossReason.CREATED_TWICE)
    return unrecorded


@dataclass(frozen=True)
class _Touch:
    """When a command began to refresh, update or delete an object, and when that command itself began."""

    time: float
    command_started: float

    def was_after(self, create: Event, *, has_namesake: bool) -> bool:
        """A command that was already running may have read the state before, and touched only the namesake."""
        if has_namesake:
            return self.command_started >= (time_of(create) or math.inf)
        return self.time >= (time_of(create) or 0)


def _last_touches(commands: Sequence[_Command]) -> dict[tuple[str | None, str | None], _Touch]:
    """When these commands last touched each object. Output in plain text gives no times.

    Each is there by its address and id, and by its address with None, to match a create that gave no id.
    """
    touches = [
        (_Touch(time_of(event) or math.inf, command.intent.started), event)
        for command in commands
        for event in filter(touches_existing, command.events)
    ]
    touches.sort(key=lambda pair: pair[0].time)
    return {(event.address, id): touch for touch, event in touches for id in (reported_id(event), None)}


def _receipts_held(command: _Command, state: State, loss: Loss) -> list[int]:
    """The numbers of the command's receipts that the state answers for from here on."""
    surviving = read_receipts(command.output.receipts).surviving
    return [receipt.number for receipt in losses.held_by(state, surviving, state.keys() - loss.unrecorded.keys())]
