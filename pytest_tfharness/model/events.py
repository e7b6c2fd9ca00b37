"""The engine's `-json` stream."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.addresses import respell


class Event(Mapping[str, Any]):
    """One record of the stream: a mapping of its fields, with the common ones as attributes."""

    def __init__(self, raw: Mapping[str, Any]) -> None:
        self._raw = raw
        subject = raw.get("hook") or raw.get("change") or {}
        self.type: str = raw.get("type", "log")
        self.message: str = raw.get("@message", "")
        address = (subject.get("resource") or {}).get("addr")
        self.address: str | None = address and respell(address)
        # In the events of an `action` block, this field is an object that describes the block.
        action = subject.get("action")
        self.action: str | None = action if isinstance(action, str) else None

    @property
    def time(self) -> float:
        """When it happened, in seconds since the epoch."""
        return datetime.fromisoformat(self._raw["@timestamp"]).timestamp()

    def __getitem__(self, name: str) -> Any:
        return self._raw[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)

    def __repr__(self) -> str:
        return secrets.mask(f"<Event {self.type} {self.address or self.message}>")


def parse_events(stream: bytes) -> list[Event]:
    events = []
    # Not splitlines(): a value may hold U+2028 or U+0085.
    for line in stream.split(b"\n"):
        if line.startswith(b'{"@'):
            try:
                events.append(Event(values.loads(line.decode("utf-8", "replace"))))
            except ValueError:
                continue  # The last line of a killed command.
    return events


def in_progress(events: Iterable[Event]) -> list[str]:
    """The addresses whose work had started, and not completed, by the end of `events`."""
    started: dict[str, None] = {}
    for event in events:
        if event.address and event.type in ("apply_start", "refresh_start"):
            started[event.address] = None
        elif event.address and event.type in ("apply_complete", "apply_errored", "refresh_complete"):
            started.pop(event.address, None)
    return list(started)


def began_changing(events: Iterable[Event]) -> bool:
    """Whether the engine started to change a resource. It reports the read of a data source as an apply too."""
    return any(event.type == "apply_start" and event.action != "read" for event in events)


def creations(events: Iterable[Event]) -> dict[str, Event]:
    """For each address whose creation started, the last event about that."""
    last: dict[str, Event] = {}
    for event in events:
        if event.address and event.action in ("create", "replace") and event.type.startswith("apply_"):
            last[event.address] = event
    return last
