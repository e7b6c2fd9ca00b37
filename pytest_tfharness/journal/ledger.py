"""What a workspace created, checked against its state.

`destroy` exits 0 on an empty or partial state, so its success proves nothing by itself.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.diagnostics import NO_ANSWER, from_text
from pytest_tfharness.model.events import Event, creations
from pytest_tfharness.model.state import Resource, State, deposed_objects, managed

# How the engine's text for people words each event: its type, and its action.
_PHRASES = {
    "Creating...": ("apply_start", "create"),
    "Creation complete": ("apply_complete", "create"),
    "Destroying...": ("apply_start", "delete"),
    "Importing": ("planned_change", "create"),
    "Refreshing state...": ("refresh_start", None),
}


@dataclass
class Ledger:
    """Each mapping is keyed by address. An identity is a type and an id, and survives a move."""

    lineage: str = ""
    serial: int = 0
    # Identities of what the state held when we last looked.
    expected: dict[str, str] = field(default_factory=dict)
    made: list[str] = field(default_factory=list)
    imported: list[str] = field(default_factory=list)
    # The keys of imported objects that an unfinished replacement has deposed.
    deposed_imports: list[str] = field(default_factory=list)
    # What may exist without being in the state, and why we think so.
    unaccounted: dict[str, str] = field(default_factory=dict)
    # What we created and the test then took out of the state on purpose.
    released: dict[str, str] = field(default_factory=dict)

    def lost_from(self, state: State) -> list[str]:
        """What has vanished from the state other than by the engine's hand, which raises the serial."""
        if state.lineage == self.lineage and state.serial > self.serial:
            return []
        return [address for address in self.expected if address not in state]

    def review(self, state: State) -> None:
        """Take in what happened to the state between our commands."""
        for address in self.lost_from(state):
            if address not in self.imported:
                self.unaccounted[address] = f"{self.expected[address]} vanished from the state"
        foreign = self.lineage not in ("", state.lineage)
        self._take(state, self._strangers(state) if foreign else [], {})

    def settle(
        self, command: str, events: Sequence[Event], state: State, imports: Collection[str], refused: bool
    ) -> None:
        """Take in a finished command. `refused` says that a crash stopped its create before it began."""
        created = creations(events)
        for address, event in created.items():
            if (why := _unrecorded(event, state, events)) and not refused:
                self.unaccounted[address] = why
            if event.type == "apply_complete" and "id_value" in event["hook"]:
                self.made.append(f"{event['hook']['resource']['resource_type']} {event['hook']['id_value']}")
        planned = [event for event in events if event.type == "planned_change" and event.address]
        imports = {*imports, *(str(event.address) for event in planned if event["change"].get("importing"))}
        if command in ("import", "state push"):
            imports.update(self._strangers(state))
        forgotten = {event.address for event in planned if event.action in ("remove", "forget")}
        for address, known in self.expected.items():
            ours = address not in state and address not in self.imported
            if ours and (command == "state rm" or address in forgotten):
                self.released[address] = known
        moves = {
            event["change"]["previous_resource"]["addr"]: str(event.address)
            for event in planned
            if event["change"].get("previous_resource")
        }
        # A create that failed halfway leaves a tainted object, which is as much ours as a whole one.
        replaced = {a for a, e in created.items() if e.type == "apply_complete" or (a in state and state[a].tainted)}
        displaced = replaced & {*imports, *(moves.get(address, address) for address in self.imported)}
        self.deposed_imports += deposed_objects(state[address] for address in displaced if address in state)
        self.imported = [address for address in self.imported if moves.get(address, address) not in replaced]
        self._take(state, imports - replaced, moves)

    def note_overwritten(self, before: Mapping[str, str], events: Sequence[Event], state: State) -> None:
        """Without a lock, a command's state replaces that of one which ended while it ran, unseen.

        `before` is `expected` as it was when the command started.
        """
        if before == self.expected:
            return
        known, held = set(before.values()), {identity(resource) for resource in managed(state).values()}
        seen = {
            event.address for event in events if event.type == "refresh_start" or event.action not in (None, "create")
        }
        for address, was in self.expected.items():
            if was not in known and was not in held and address not in seen and address not in self.imported:
                self.unaccounted[address] = f"{was} was created, and another command then overwrote that state"

    def _strangers(self, state: State) -> list[str]:
        return [a for a, resource in managed(state).items() if self.expected.get(a) != identity(resource)]

    def _take(self, state: State, adopted: Collection[str], moves: dict[str, str]) -> None:
        now = {address: identity(resource) for address, resource in managed(state).items()}
        arrivals = {known: address for address, known in now.items() if self.expected.get(address) != known}
        imported = {
            moves.get(address) or arrivals.get(self.expected.get(address, ""), address) for address in self.imported
        }
        made = set(self.made)
        for address in adopted:
            # Importing what we made, or what we lost track of, brings it back into our care.
            if address in now and self.unaccounted.pop(address, None) is None and now[address] not in made:
                imported.add(address)
        self.imported = sorted(imported & now.keys())
        self.made = sorted(made | {known for address, known in now.items() if address not in imported})
        held = set(now.values())
        self.released = {address: known for address, known in self.released.items() if known not in held}
        self.expected, self.lineage, self.serial = now, state.lineage, state.serial


def identity(resource: Resource) -> str:
    return f"{resource.type} {resource.get('id') or resource.address}"


def _unrecorded(last: Event, state: State, events: Sequence[Event]) -> str | None:
    """Why a creation, whose last event is `last`, may have left something that the state lacks."""
    resource, hook = state.get(str(last.address)), last["hook"]
    if last.type == "apply_complete":
        created = hook.get("id_value") if hook.get("id_key") == "id" else None
        if resource is not None and (created is None or str(resource.get("id")) == created):
            return None
        return "it was created" + (f" with id {created}" if created else "") + ", and the state did not record it"
    if resource is not None:
        return None
    if last.type != "apply_errored":
        return "its creation started, and the command ended before the provider reported on it"
    errors = [event["diagnostic"] for event in events if event.type == "diagnostic"]
    own = [error for error in errors if error.get("address") == last.address] or errors
    if any(NO_ANSWER.search(error.get("summary", "")) for error in own):
        return "its creation started, and the provider died before it reported on it"
    return None


def events_in_text(stdout: str, stderr: str) -> list[Event]:
    """The events that the ledger needs, from a command that the test ran without `-json`."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", stdout)
    events, phrases = [], "|".join(map(re.escape, _PHRASES))
    for address, word, id in re.findall(rf"^(\S.*): ({phrases})(?:.*? \[id=(.*)\]$)?", text, re.M):
        kind, action = _PHRASES[word]
        resource = {"addr": address, "resource_type": without_keys(address).rpartition(".")[0].rpartition(".")[2]}
        subject = {"resource": resource, "action": action, "importing": word == "Importing"}
        subject.update({"id_key": "id", "id_value": id} if id else {})
        events.append(Event({"type": kind, "hook": subject, "change": subject}))
    for error in from_text(stderr):
        if error.address and error.severity == "error" and not NO_ANSWER.search(error.summary):
            subject = {"resource": {"addr": error.address}, "action": "create"}
            events.append(Event({"type": "apply_errored", "hook": subject}))
    return events
