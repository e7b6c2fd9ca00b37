"""Stopping the engine: one interrupt, a grace period, a copy of the state, then a kill."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.process import Process
from pytest_tfharness.engine.statefile import LastGoodState
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.supervisor.background import noting
from pytest_tfharness.supervisor.run_context import RunContext

_TICK = 0.1
# An engine that is waiting for a call which the test holds may never get as far as asking it to stop.
_UNBLOCK_AFTER = 2.0
_BRIEFEST_ASIDE, _LONGEST_ASIDE = 10.0, 300.0


class Stopped(Exception):
    """The job was told to stop before its next process started."""


class Job:
    """One request: a command and the `init` that it needs, or a whole teardown. One process at a time."""

    def __init__(self, run: RunContext, *, timeout: float | None, teardown: bool = False) -> None:
        self.teardown = teardown
        # Those of its processes so far.
        self.outcomes: list[Outcome] = []
        self.started = time.time()
        self.done = threading.Event()
        # Set with `interrupted`, for work that is not a process.
        self.stopping = threading.Event()
        self.interrupted = False
        self.killed = False
        # Set when time, and not the test, stopped it: the reason, in words.
        self.overdue: str | None = None
        # The subcommand that is running, and where it writes.
        self.current: tuple[str, CommandOutput] | None = None
        self._run = run
        self._grace = run.settings.grace
        self._timeout = timeout
        self._interrupt_at = math.inf if timeout is None else time.monotonic() + timeout
        self._interrupted_at = math.inf
        self._lock = threading.RLock()
        self._process: Process | None = None
        self._last_good: LastGoodState | None = None
        self._aside: Job | None = None

    @property
    def time_left(self) -> float:
        return max(self._interrupt_at - time.monotonic(), 0)

    def check_wanted(self) -> None:
        self._check_time()
        if self.interrupted or self.killed:
            raise Stopped

    @contextlib.contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """Waits for the lock only for as long as the job is wanted."""
        while not lock.acquire(timeout=_TICK):
            self.check_wanted()
        try:
            yield
        finally:
            lock.release()

    @contextlib.contextmanager
    def aside(self) -> Iterator[Job]:
        """A job for a command of our own, which runs even if this one has been stopped. A new stop ends it."""
        brief = max(self._grace, _BRIEFEST_ASIDE)
        left = 0.0 if self.interrupted or self.killed else self.time_left
        self._aside = Job(self._run, timeout=min(max(left, brief), _LONGEST_ASIDE), teardown=self.teardown)
        try:
            yield self._aside
        finally:
            self._aside = None

    def supervise(
        self, launch: Callable[[], Process], last_good: LastGoodState | None, unblock: Callable[[], None]
    ) -> int:
        """Run a process to its end, and return its exit code."""
        with self._lock:
            self.check_wanted()
            self._process = process = launch()
            self._last_good = last_good
            self._note(process)
        exited = threading.Event()
        threading.Thread(target=self._watch, args=(exited, last_good, unblock), daemon=True).start()
        code = process.wait()
        with self._lock:
            self._process = None
        exited.set()
        self._run.journal.forget_process(str(process.pid))
        return code

    def interrupt(self, overdue: str | None = None) -> None:
        if aside := self._aside:
            aside.interrupt(overdue)
        with self._lock:
            # Only ever one: a second interrupt can truncate the state file.
            if self.interrupted or self.killed or self.done.is_set():
                return
            self.interrupted, self.overdue, self._interrupted_at = True, overdue, time.monotonic()
            self.stopping.set()
            if self._process:
                self._note(self._process)
                self._process.interrupt()

    def kill(self) -> None:
        if aside := self._aside:
            aside.kill()
        if self._last_good:
            with noting("copying the state"):
                self._last_good.capture(patience=1.0)
        with self._lock:
            self.killed = not self.done.is_set()
            if self._process:
                self._process.kill()

    def discard_process(self) -> None:
        """Kill the process that is running, which has changed nothing. The job goes on."""
        with self._lock:
            if self._process:
                self._process.kill()

    def _note(self, process: Process) -> None:
        # A full disk must not cost us the means to stop what is already running.
        with swallowed(OSError):
            self._run.journal.note_process(
                str(process.pid), process.identity, engine=True, interrupted=self.interrupted
            )

    def _check_time(self) -> None:
        if self._timeout is not None and time.monotonic() >= self._interrupt_at:
            self.interrupt(f"it timed out after {format_duration(self._timeout)}")

    def _watch(self, exited: threading.Event, last_good: LastGoodState | None, unblock: Callable[[], None]) -> None:
        capture_at = 0.0
        while not exited.wait(_TICK):
            self._check_time()
            now = time.monotonic()
            if now >= self._interrupted_at + self._grace:
                self.kill()
                return
            if now >= self._interrupted_at + _UNBLOCK_AFTER:
                with noting("releasing a held call"):
                    unblock()
            if last_good and now >= capture_at:
                with noting("copying the state"):
                    last_good.capture()
                # A large state is slow to check; spend at most a tenth of the time on it.
                capture_at = now + 10 * (time.monotonic() - now)
