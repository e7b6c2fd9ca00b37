"""Time limits: pytest-timeout's for a test, and `--tfh-deadline` for the run."""

from __future__ import annotations

import contextlib
import math
import os
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pytest

from pytest_tfharness.client.session import Session, describe_activity
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.protocol.replies import Activity


def deadline(
    option: str | None, started: float, grace: float, env: Mapping[str, str] = os.environ
) -> tuple[float, str] | None:
    """When the run must stop, in seconds since the epoch, and what says so."""
    if option:
        return None if option == "none" else (started + parse_duration(option), f"--tfh-deadline {option}")
    try:
        limit = float(env["CI_JOB_TIMEOUT"])
        job_started = datetime.fromisoformat(env["CI_JOB_STARTED_AT"]).timestamp()
    except (KeyError, ValueError):
        return None
    if not 0 < limit < math.inf:
        return None
    name = "CI_JOB_TIMEOUT"
    # The runner ends the script at this limit, so that `after_script` has time to run. It counts from a little later.
    with swallowed(KeyError, UsageError):
        if 0 < (for_script := parse_duration(env["RUNNER_SCRIPT_TIMEOUT"])) < limit:
            limit, name = for_script, "RUNNER_SCRIPT_TIMEOUT"
    margin = min(limit / 2, max(limit / 8, grace + 60))
    return job_started + limit - margin, f"the deadline, {format_duration(margin)} before {name},"


@dataclass
class _Limit:
    item: pytest.Item
    settings: Any
    ends: float
    over: threading.Event = field(default_factory=threading.Event)
    # How many are holding the clock, and the seconds that it will have when the last lets go.
    pauses: int = 0
    left: float = 0.0


class TestLimit:
    """Interrupts the engine shortly before pytest-timeout would strike, and stops its clock for teardown."""

    __test__ = False

    def __init__(self, session: Session) -> None:
        self._session = session
        self._limit: _Limit | None = None
        self._lock = threading.RLock()
        self._own_call = False
        # What was interrupted for the current test.
        self.stopped = ""
        self._unreported = False

    def pytest_runtest_logstart(self) -> None:
        self.stopped, self._unreported = "", False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A test that expects its command to fail would otherwise pass on our interrupt, just inside its limit."""
        report = yield
        if self._unreported and report.passed:
            report.outcome, report.longrepr = "failed", f"Failed: {self.stopped}"
            vars(report).pop("wasxfail", None)
        self._unreported = False
        return report

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        with self._lock:
            if not self._own_call:
                self._limit = limit = _Limit(item, settings, time.monotonic() + settings.timeout)
                threading.Thread(target=self._watch, args=(limit,), daemon=True).start()

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        with self._lock:
            if self._limit and not self._own_call:
                self._limit.over.set()
                self._limit = None

    @contextlib.contextmanager
    def paused(self, at_least: float = 1.0) -> Iterator[None]:
        limit = self._limit
        # Only the main thread can move the signal method's alarm.
        if not limit or (
            limit.settings.method == "signal" and threading.current_thread() is not threading.main_thread()
        ):
            yield
            return
        with self._lock:
            if not limit.pauses:
                self._tell(limit, "pytest_timeout_cancel_timer")
                limit.left, limit.ends = limit.ends - time.monotonic(), math.inf
            limit.pauses += 1
        try:
            yield
        finally:
            with self._lock:
                limit.pauses -= 1
                limit.left = max(limit.left, at_least)
                if not limit.pauses:
                    limit.ends = time.monotonic() + limit.left
                    settings = limit.settings._replace(timeout=round(limit.left, 1))
                    self._tell(limit, "pytest_timeout_set_timer", settings=settings)

    def _tell(self, limit: _Limit, hook: str, **arguments: object) -> None:
        with self._lock:
            if limit is self._limit:
                self._own_call = True
                try:
                    getattr(limit.item.config.hook, hook)(item=limit.item, **arguments)
                finally:
                    self._own_call = False

    def _watch(self, limit: _Limit) -> None:
        from pytest_timeout import is_debugging

        total = limit.settings.timeout
        margin = min(max(self._session.settings.grace, 1), max(total / 10, min(1, total / 4)))
        while not limit.over.wait(min(1, max(0.05, limit.ends - margin - time.monotonic()))):
            if time.monotonic() < limit.ends - margin or not (busy := self._commands()):
                continue
            if not limit.settings.disable_debugger_detection and is_debugging():
                return
            # The thread method ends the process without a report, so it must wait until the engine has stopped.
            with self.paused(at_least=2):
                reason = f"the test's Timeout of {format_duration(total)} (pytest-timeout) was about to run out"
                self.stopped = f"{reason}, during {describe_activity(busy)}"
                self._unreported = True
                self._session.failures += 1
                self._session.halt(reason)
                self._session.listener.say(self.stopped)
                while self._commands() and not limit.over.wait(0.05):
                    pass

    def _commands(self) -> list[Activity]:
        return [job for job in self._session.activity() if not job.teardown]
