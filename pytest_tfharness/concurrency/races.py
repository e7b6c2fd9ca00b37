"""Starting things together, and asserting on when they ran."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from pytest_tfharness.concurrency.schedule import in_background
from pytest_tfharness.model.errors import UsageError


class Span(Protocol):
    @property
    def started(self) -> float: ...

    @property
    def ended(self) -> float: ...


@dataclass(frozen=True)
class RaceOutcome:
    """What one callable returned or raised. Times are in seconds since the epoch."""

    value: Any
    error: BaseException | None
    started: float
    ended: float


def race(callables: Sequence[Callable[[], object]]) -> list[RaceOutcome]:
    for found in callables:
        if not callable(found):
            raise UsageError(f"race() takes callables, not {found!r}. Pass ws.apply, not ws.apply().")
    gate = threading.Barrier(len(callables) or 1)

    def run(work: Callable[[], object]) -> RaceOutcome:
        gate.wait()
        started = time.time()
        try:
            return RaceOutcome(work(), None, started, time.time())
        except BaseException as error:
            return RaceOutcome(None, error, started, time.time())

    runners = [in_background(partial(run, work)) for work in callables]
    return [running.result() for running in runners]


def assert_overlap(first: Span, second: Span, *, expected: bool) -> None:
    overlap = min(first.ended, second.ended) - max(first.started, second.started)
    if expected and overlap <= 0:
        order = "first" if first.started <= second.started else "second"
        raise AssertionError(f"the two did not overlap: the {order} ended {-overlap:.3f} s before the other began")
    if not expected and overlap > 0:
        raise AssertionError(f"the two overlapped for {overlap:.3f} s")
