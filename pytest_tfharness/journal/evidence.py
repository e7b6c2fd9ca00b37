"""What a command's output shows of what it did to which object."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.addresses import matches, respell, without_keys
from pytest_tfharness.model.diagnostics import NO_ANSWER, from_text, without_colours
from pytest_tfharness.model.events import Event, creations

_STEP = r'[\w-]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?'
_ADDRESS = rf"{_STEP}(?:\.{_STEP})+"
# How the engine's text for people words each event: its type, and its action.
_HOOKS = {
    "Creating...": ("apply_start", "create"),
    "Creation complete": ("apply_complete", "create"),
    "Modifying...": ("apply_start", "update"),
    "Destroying...": ("apply_start", "delete"),
    "Refreshing state...": ("refresh_start", None),
    "Provisioning with": ("provision_start", None),
}
_HOOK = re.compile(rf"^({_ADDRESS}): ({'|'.join(map(re.escape, _HOOKS))})(?:.*? \[id=(.*)\]$)?", re.MULTILINE)
_PLANNED = re.compile(rf"^ +# ({_ADDRESS}) (.*)(?:\n +# \(moved from ({_ADDRESS})\))?", re.MULTILINE)
_PLANNED_ACTIONS = {
    "will be created": "create",
    "be replaced": "replace",
    "no longer be managed": "forget",
    "but will not be destroyed": "forget",
}


@dataclass
class Evidence:
    """What is known of the time between two looks at a state. The defaults mean that nothing of ours ran.

    It is `witnessed` if all that was created in that time shows in `created`. Imports never show reliably, so
    `imports` has what could have been imported: patterns of addresses without keys, each with its id if that is known.
    """

    witnessed: bool = False
    # A command of ours may have created something that does not show.
    unseen_creates: bool = False
    ok: bool = False
    created: dict[str, list[Event]] = field(default_factory=dict)
    # Addresses whose object was refreshed, updated or deleted.
    touched: set[str] = field(default_factory=set)
    deleted: set[str] = field(default_factory=set)
    moves: dict[str, str] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)
    # The state was given to us whole, so nothing new in it is ours, except at the addresses in `known_ours`.
    supplied: bool = False
    known_ours: set[str] = field(default_factory=set)
    # The address and id of each object that we created earlier, and that no state recorded.
    lost: set[tuple[str, str]] = field(default_factory=set)
    # Patterns for what leaves the state and stays in the world: at the test's wish, and by `destroy = false`.
    released: set[str] = field(default_factory=set)
    abandoned: set[str] = field(default_factory=set)
    # For each address where destroy-time provisioners began: whether none of them failed.
    provisioned: dict[str, bool] = field(default_factory=dict)
    shows_provisioners: bool = True

    def take_in(self, events: Sequence[Event]) -> None:
        for address, event in creations(events).items():
            self.created.setdefault(address, []).append(event)
        self._take_in_provisioners(events)
        for event in events:
            if not event.address:
                continue
            if touches_existing(event):
                self.touched.add(event.address)
            if event.type == "apply_start" and event.action == "delete":
                self.deleted.add(event.address)
            if event.type == "planned_change":
                if event.action in ("remove", "forget"):
                    self.released.add(without_keys(event.address))
                if "importing" in event["change"]:
                    self.imports.setdefault(without_keys(event.address), "")
                if previous := event["change"].get("previous_resource"):
                    self.moves[respell(previous["addr"])] = event.address

    def _take_in_provisioners(self, events: Sequence[Event]) -> None:
        """An event does not say which kind its provisioner is, but one of a delete comes after that delete's start."""
        deleting: dict[str | None, bool] = {}
        for event in events:
            if event.type == "apply_start":
                deleting[event.address] = event.action == "delete"
            elif event.type in ("provision_start", "provision_errored") and deleting.get(event.address):
                none_failed = self.provisioned.get(str(event.address), True)
                self.provisioned[str(event.address)] = none_failed and event.type == "provision_start"

    def may_have_created(self, address: str) -> bool:
        return self.unseen_creates or address in self.created

    def import_id(self, address: str) -> str | None:
        """None if nothing could have been imported there. Otherwise its id, or "" if that is not known."""
        return next((id for pattern, id in self.imports.items() if among([pattern], address)), None)


def touches_existing(event: Event) -> bool:
    """Whether it begins the refresh, update or deletion of an object."""
    return event.type == "refresh_start" or (event.type == "apply_start" and event.action != "create")


def among(patterns: Iterable[str], address: str) -> bool:
    return any(matches(pattern, without_keys(address)) for pattern in patterns)


def reported_id(event: Event) -> str | None:
    hook = event["hook"]
    return str(hook["id_value"]) if hook.get("id_key") == "id" else None


def time_of(event: Event) -> float | None:
    return event.time if "@timestamp" in event else None


def planned_creations(events: Iterable[Event], kind: str) -> list[Event]:
    """An event of this kind for each create in a plan: OpenTofu's `-concise` prints the plan and then nothing."""
    planned = [event for event in events if event.type == "planned_change" and event.action in ("create", "replace")]
    return [_event(kind, str(event.address), "create") for event in planned]


def read_events(output: CommandOutput) -> list[Event]:
    """The command's events, worked out from its text if the test ran it without `-json`."""
    return output.events() or list(_events_in_text(output.text(output.stdout), output.text(output.stderr)))


def _events_in_text(stdout: str, stderr: str) -> Iterator[Event]:
    text = without_colours(stdout)
    for address, words, previous in _PLANNED.findall(text):
        if words.startswith("has moved to "):
            address, previous = words.removeprefix("has moved to "), address
        action = next((action for phrase, action in _PLANNED_ACTIONS.items() if phrase in words), None)
        yield _event("planned_change", address, action, {"previous_resource": previous and {"addr": previous}})
    for address, phrase, id in _HOOK.findall(text):
        kind, action = _HOOKS[phrase]
        yield _event(kind, address, action, {"id_key": "id", "id_value": id} if id else {})
    for error in from_text(stderr):
        if error.address and error.severity == "error" and not NO_ANSWER.search(error.summary):
            yield _event("apply_errored", error.address, "create")


def _event(kind: str, address: str, action: str | None, more: Mapping[str, Any] = {}) -> Event:
    subject = {"resource": {"addr": address}, "action": action, **more}
    return Event({"type": kind, "hook": subject, "change": subject})
