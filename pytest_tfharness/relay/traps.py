"""Faults armed by a test, and sprung by a provider call or a state server request."""

from __future__ import annotations

import threading
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

Effect = Literal["hold", "fail", "crash"]


@dataclass(eq=False)
class Trap:
    """Springs once, on the `nth` call that has every label in `labels`."""

    effect: Effect
    labels: frozenset[str]
    nth: int = 1
    message: str = ""
    status: int = 500
    matches: int = 0
    # Futures, because both threads and the relay's event loop wait for them.
    sprung: Future[bool] = field(default_factory=Future)
    released: Future[None] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # A running future cannot be cancelled by a waiter that gives up.
        self.sprung.set_running_or_notify_cancel()
        self.released.set_running_or_notify_cancel()


class Traps:
    """The traps of one workspace or one state server. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traps: list[Trap] = []

    def arm(self, trap: Trap) -> None:
        with self._lock:
            self._traps.append(trap)

    def spring(self, labels: Collection[str]) -> Trap | None:
        """Count a call with these labels, and return the trap that it springs, if any."""
        with self._lock:
            armed = [t for t in self._traps if not t.sprung.done() and t.labels.issubset(labels)]
            for trap in armed:
                trap.matches += 1
            due = next((trap for trap in armed if trap.matches >= trap.nth), None)
            if due:
                due.sprung.set_result(True)
            return due

    def awaits(self, label: str) -> bool:
        """Whether a trap with this label is armed, and has not sprung."""
        with self._lock:
            return any(label in trap.labels and not trap.sprung.done() for trap in self._traps)

    def release(self, trap: Trap) -> None:
        """Let the trap's call go on, or disarm the trap if no call has sprung it."""
        with self._lock:
            if trap in self._traps:
                self._traps.remove(trap)
                if not trap.sprung.done():
                    trap.sprung.set_result(False)
                trap.released.set_result(None)

    def release_held(self) -> None:
        for trap in list(self._traps):
            if trap.sprung.done():
                self.release(trap)

    def disarm(self) -> None:
        for trap in list(self._traps):
            if not trap.sprung.done():
                self.release(trap)

    def clear(self) -> None:
        for trap in list(self._traps):
            self.release(trap)
