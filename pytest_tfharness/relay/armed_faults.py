"""Faults that a test has armed. A provider call or a state server request that matches one springs it."""

from __future__ import annotations

import threading
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

Effect = Literal["hold", "fail", "crash"]


@dataclass(eq=False)
class ArmedFault:
    """Springs once, on the `nth` call that has every label in `labels`."""

    effect: Effect
    labels: frozenset[str]
    nth: int = 1
    message: str = ""
    status: int = 500
    matches: int = 0
    # These are futures because both threads and the relay's event loop wait for them.
    sprung: Future[bool] = field(default_factory=Future)
    released: Future[None] = field(default_factory=Future)

    def __post_init__(self) -> None:
        # A running future cannot be cancelled by a waiter that gives up.
        self.sprung.set_running_or_notify_cancel()
        self.released.set_running_or_notify_cancel()


class ArmedFaults:
    """The faults of one workspace or one state server. Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._faults: list[ArmedFault] = []

    def arm(self, fault: ArmedFault) -> None:
        with self._lock:
            self._faults.append(fault)

    def spring(self, labels: Collection[str]) -> ArmedFault | None:
        """Count a call with these labels, and return the fault that it springs, if any."""
        with self._lock:
            armed = [t for t in self._faults if not t.sprung.done() and t.labels.issubset(labels)]
            for fault in armed:
                fault.matches += 1
            due = next((fault for fault in armed if fault.matches >= fault.nth), None)
            if due:
                due.sprung.set_result(True)
            return due

    def awaits(self, label: str) -> bool:
        """Whether a fault with this label is armed, and has not sprung."""
        with self._lock:
            return any(label in fault.labels and not fault.sprung.done() for fault in self._faults)

    def release(self, fault: ArmedFault) -> None:
        """Let the fault's call go on, or disarm the fault if no call has sprung it."""
        with self._lock:
            if fault in self._faults:
                self._faults.remove(fault)
                if not fault.sprung.done():
                    fault.sprung.set_result(False)
                fault.released.set_result(None)

    def release_held(self) -> None:
        for fault in list(self._faults):
            if fault.sprung.done():
                self.release(fault)

    def disarm(self) -> None:
        for fault in list(self._faults):
            if not fault.sprung.done():
                self.release(fault)

    def clear(self) -> None:
        for fault in list(self._faults):
            self.release(fault)
