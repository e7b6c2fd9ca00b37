"""What happened during each phase of a test, attached to its report so that it crosses xdist too."""

from __future__ import annotations

import shlex
import threading
from collections.abc import Callable, Generator
from typing import Any

import pytest

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import subcommand
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.errors import CleanupFailed
from pytest_tfharness.model.notes import Note
from pytest_tfharness.model.result import Result, ending, omission
from pytest_tfharness.testrun.tracebacks import chain_of, hide_our_frames, without_traceback

_NOISE = (
    "-json",
    "-no-color",
    "-input=",
    "-auto-approve",
    "-var-file=",
    "-out=",
    "-plugin-dir=",
    "-backend",
    "-reconfigure",
)
_MOST_LINES = 30
# What these print is data for the test, and may hold secrets that we have never seen.
_DATA = {"console", "output", "show", "state pull", "state show", "providers schema", "validate"}


class Recording:
    def __init__(self, *, detailed: bool, heading: Callable[[pytest.Item], list[str]]) -> None:
        self._detailed = detailed
        self._heading = heading
        self._lock = threading.Lock()
        self._record = _blank()
        # One line for each command of the current test.
        self._lines: list[str] = []
        # An xfail mark or a rerun can excuse any error, in teardown too. A leak must still fail the run.
        self._unreported: dict[str, None] = {}
        self._notes: dict[Note, None] = {}

    def note(self, note: Note) -> None:
        with self._lock:
            self._record["notes"].append(list(note))
            self._notes[note] = None

    def failure(self, text: str) -> None:
        with self._lock:
            self._record["failures"].append(text)

    def finished(self, stack: str, result: Result, native: dict[str, str]) -> None:
        words = [word for word in result.command if not word.startswith(_NOISE)]
        line = shlex.join("PLAN" if word.endswith(".tfharness-plan") else word for word in words)
        with self._lock:
            self._lines.append(f"{stack}: {line}  [{ending(result)}, {format_duration(result.duration)}]")
            self._record["native"] += [f"{address} ran natively: {why}" for address, why in native.items()]
            if self._detailed:
                self._record["commands"].append(_command(stack, line, result))

    def take(self) -> dict[str, list[Any]]:
        with self._lock:
            record, self._record = self._record, _blank()
            return record

    def take_last(self) -> dict[str, list[Any]]:
        """With every note again, since xdist's controller reads no more reports once it is interrupted."""
        for text in self._unreported:
            self.failure(text)
        return {**self.take(), "notes": list(map(list, self._notes))}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for text in getattr(report, "tfharness_leaks", ()) if report.failed else ():
            self._unreported.pop(text, None)

    def pytest_runtest_logstart(self) -> None:
        self._lines = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        bare = not item.config.getoption("fulltrace") and hide_our_frames(call)
        report = yield
        # Another kind of item words its own failures.
        if bare and call.excinfo and report.failed and (call.when != "call" or isinstance(item, pytest.Function)):
            report.longrepr = without_traceback(call.excinfo)
        if call.excinfo and (leaks := [str(e) for e in chain_of(call.excinfo.value) if isinstance(e, CleanupFailed)]):
            vars(report)["tfharness_leaks"] = leaks
            self._unreported.update(dict.fromkeys(leaks))
        if item.get_closest_marker("tfharness") or self._lines:
            vars(report)["tfharness"] = self.take()
            if report.failed and self._lines:
                lines = self._lines[-_MOST_LINES:]
                if earlier := len(self._lines) - len(lines):
                    lines.insert(0, f"({earlier} earlier commands)")
                report.sections.append(("tfharness", "\n".join([*self._heading(item), *lines])))
        return report


def _blank() -> dict[str, list[Any]]:
    return {"commands": [], "notes": [], "native": [], "failures": []}


def _command(stack: str, line: str, result: Result) -> dict[str, Any]:
    spans: dict[tuple[str, str], dict[str, Any]] = {}
    for event in result.events:
        kind, _, moment = event.type.partition("_")
        if event.address and kind in ("apply", "refresh") and moment in ("start", "complete", "errored"):
            with swallowed(KeyError, ValueError):
                action = event.action or "refresh"
                fresh = {"address": event.address, "action": action, "start": event.time, "end": result.ended}
                span = spans.setdefault((event.address, action), {**fresh, "status": "unfinished"})
                if moment != "start":
                    span.update(end=event.time, status="ok" if moment == "complete" else "failed")
    said = [event.message for event in result.events if event.type != "diagnostic"]
    if not result.events and subcommand(result.command) not in _DATA:
        said = [result.stdout]
    log = [f"$ {line}", *said, *([str(found) for found in result.diagnostics] or [result.stderr])]
    return {
        "stack": stack,
        "command": line,
        "start": result.started,
        "end": result.ended,
        "status": "ok" if result.ok else "failed",
        "resources": list(spans.values()),
        "log": "\n".join([*filter(None, [*log, omission(result)]), f"{result.command[0]} {ending(result)}\n"]),
    }
