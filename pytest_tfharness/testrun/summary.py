"""The end of a run, in the process that has the terminal: notes, cleanup failures, and the report folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.model.notes import LEFT_BEHIND, Note
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.loose_ends import unsettled
from pytest_tfharness.testrun.setup import setup_of


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder = options.value(config, "report")
        self._notes: list[str] = []
        self._setup = setup_of(config)
        self._native: dict[str, None] = {}
        self._tests: dict[str, dict[str, Any]] = {}
        # The text of each failure so far, to report no workspace twice.
        self._reported: list[str] = []
        self._outcomes: dict[str, str] = {}
        self._loose_ends: list[Mapping[str, Any]] = []
        self.used = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for text in getattr(report, "tfharness_leaks", ()):
            self._setup.add_to_summary(LEFT_BEHIND, text)
        if report.failed:
            self._reported.append(report.longreprtext)
        if (report.when == "call" or not report.passed) and self._outcomes.get(report.nodeid) != "failed":
            self._outcomes[report.nodeid] = report.outcome
        if record := getattr(report, "tfharness", None):
            self.add(record, report.nodeid, report.start, report.stop, report.outcome)

    def add(
        self,
        record: Mapping[str, list[Any]],
        name: str = "(end of the run)",
        start: float = 0,
        end: float = 0,
        outcome: str = "passed",
    ) -> None:
        self.used = True
        for text, topic in record["notes"]:
            self.note(Note(text, topic))
        self._loose_ends += record.get("loose_ends", ())
        self._native.update(dict.fromkeys(record["native"]))
        if self._folder and (start or record["commands"]):
            start = start or min(command["start"] for command in record["commands"])
            test = self._tests.setdefault(name, {"name": name, "start": start, "status": "passed", "commands": []})
            test["commands"] += record["commands"]
            test["end"] = max([end, *(command["end"] for command in test["commands"])])
            test["status"] = outcome if outcome != "passed" and test["status"] != "failed" else test["status"]
        for text in record["failures"]:
            self.leak(text)

    def note(self, note: Note) -> None:
        if note.text not in self._notes:
            self._notes.append(note.text)
            self._setup.add_to_summary(note.topic, note.text)

    def leak(self, text: str) -> None:
        self._setup.add_to_summary(LEFT_BEHIND, text)
        self._fail(text, "cleanup", "CleanupFailed")

    def mentions(self, workspace: str) -> bool:
        return any(workspace in text for text in (*self._reported, *self._notes))

    def _fail(self, text: str, step: str, error: str) -> None:
        """As an error of its own: setting the exit status alone would leave the last line green."""
        if not any(text in earlier for earlier in self._reported):
            name = f"tfharness::{step}[{len(self._reported) + 1}]"
            report = pytest.TestReport(name, ("tfharness", None, step), {}, "failed", f"{error}: {text}", "teardown")
            self._config.hook.pytest_runtest_logreport(report=report)

    def conclude(self, session: pytest.Session) -> None:
        for text in list(unsettled(self._loose_ends, self._outcomes)):
            self._fail(text, "fixtures", "AssertionError")
        if session.testsfailed and session.exitstatus in (
            pytest.ExitCode.OK,
            pytest.ExitCode.NO_TESTS_COLLECTED,
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._folder and self.used:
            from pytest_tfharness.testrun.timeline import write_report

            try:
                self._notes.append(f"timeline: {write_report(Path(self._folder), list(self._tests.values()))}")
            except OSError as error:
                self._notes.append(f"cannot write the report to {self._folder}: {error.strerror}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [*self._notes, *(self._native if self._config.get_verbosity() > 0 else ())]
        if lines:
            terminalreporter.section("tfharness")
            for line in lines:
                terminalreporter.write_line(line)
