"""Starting things together, and asserting on when they ran."""

from __future__ import annotations

import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from pytest_tfharness.concurrency.schedule import in_background
from pytest_tfharness.model.answers import require_done
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.loose_ends import Observed, is_outside, was_read


class Span(Protocol):
    @property
    def started(self) -> float: ...

    @property
    def ended(self) -> float: ...


@dataclass(frozen=True)
class RaceOutcome(Observed):
    """What one callable returned or raised. Times are in seconds since the epoch."""

    _TELLING = frozenset({"error"})

    value: Any
    error: BaseException | None
    started: float
    ended: float


def race(callables: Sequence[Callable[[], object]]) -> list[RaceOutcome]:
    if not callables:
        raise UsageError("race() was given nothing to run.")
    for found in callables:
        if not callable(found):
            raise UsageError(f"race() takes callables, not {found!r}. Pass ws.apply, not ws.apply().")
    gate = threading.Barrier(len(callables))

    def run(work: Callable[[], object]) -> RaceOutcome:
        gate.wait()
        started = time.time()
        try:
            return RaceOutcome(work(), None, started, time.time())
        except BaseException as error:
            return RaceOutcome(None, error, started, time.time())

    runners = [in_background(partial(run, work)) for work in callables]
    outcomes = [running.result() for running in runners]
    for number, outcome in enumerate(outcomes, 1):
        require_done(outcome.value, f"callable {number} of the race")
    return outcomes


def unnoticed(outcome: RaceOutcome, number: int) -> str | None:
    if was_read(outcome) or outcome.error is None:
        return None
    frames = [frame for frame in traceback.extract_tb(outcome.error.__traceback__) if is_outside(frame.filename)]
    where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return (
        f"callable {number} of this race raised an error{where}, and the test never looked at its outcome's `error`."
        f"\n\n{type(outcome.error).__name__}: {outcome.error}"
    )


def assert_overlap(first: Span, second: Span, *, expected: bool) -> None:
    if first is second:
        raise UsageError("both arguments are the same thing, which always overlaps itself.")
    overlap = min(first.ended, second.ended) - max(first.started, second.started)
    if expected and overlap <= 0:
        order = "first" if first.started <= second.started else "second"
        raise AssertionError(f"the two did not overlap: the {order} ended {-overlap:.3f} s before the other began")
    if not expected and overlap > 0:
        raise AssertionError(f"the two overlapped for {overlap:.3f} s")
