"""What pytest's reports come to: the counts, each failure's cause, and what an upgrade would destroy."""

from __future__ import annotations

from collections import Counter
from pathlib import PurePath
from typing import Any

import pytest

from pytest_tfharness.features.summary.markdown import Entry

# An item has one of these in its `user_properties` for each resource.
_UPGRADE_DESTROYS = "upgrade_destroys"
_ORDER = ("failed", "error", "passed", "skipped", "xfailed", "xpassed", "rerun", "not run")
_LABELS = {"call": "Failed", "setup": "Error in setup", "teardown": "Error in teardown", "collect": "Not collected"}


class Results:
    def __init__(self) -> None:
        self.failures: list[Entry] = []
        self._counts: Counter[str] = Counter()
        self._judged: set[str] = set()
        self._expected_to_fail: set[str] = set()
        self._destroyed: dict[str, list[str]] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._add(report)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Last, since pytest fails a test for its subtests only as it shows the report."""
        self._add(report)
        if report.when != "teardown" and (report.when == "call" or not report.passed):
            self._judged.add(report.nodeid)
        if hasattr(report, "wasxfail"):
            self._expected_to_fail.add(report.nodeid)
        if destroyed := [str(text) for name, text in report.user_properties if name == _UPGRADE_DESTROYS]:
            self._destroyed[report.nodeid] = list(dict.fromkeys(destroyed))

    def counts(self, collected: int) -> str:
        counts = self._counts + Counter({"not run": collected - len(self._judged)})
        words = {"error": "errors"} if counts["error"] > 1 else {}
        return ", ".join(f"{counts[kind]} {words.get(kind, kind)}" for kind in _ORDER if counts[kind]) or "No tests ran"

    def upgrades(self) -> list[Entry]:
        return [
            Entry("\n".join(texts), "Expected" if test in self._expected_to_fail else "", test)
            for test, texts in self._destroyed.items()
        ]

    def _add(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self._counts[_kind(report)] += 1
        if report.failed:
            label = _LABELS.get(report.when or "", "Failed")
            self.failures.append(Entry(_cause_in(report.longrepr), label, report.nodeid))


def _kind(report: pytest.TestReport | pytest.CollectReport) -> str:
    """As pytest's last line counts it, or "" if that does not."""
    if report.failed:
        return "error" if report.when in ("collect", "setup", "teardown") else "failed"
    if hasattr(report, "wasxfail"):
        return "xfailed" if report.skipped else "xpassed"
    is_subtest = hasattr(report, "context")
    return "" if is_subtest or (report.passed and report.when != "call") else report.outcome


def _cause_in(failure: Any) -> str:
    """Each error of the chain with its place, and without the traceback, which shows the test's arguments."""
    chain = getattr(failure, "chain", None) or ()
    # A group's members are only in its traceback, which is then Python's own.
    if not chain or any(not crash or _is_native(traceback) for traceback, crash, _ in chain):
        return str(failure)
    return "\n\n".join(crash.message + _place_of(crash) + (f"\n\n{link}" if link else "") for _, crash, link in chain)


def _place_of(crash: Any) -> str:
    """Where every frame is hidden, pytest names a line of its own."""
    return "" if "_pytest" in PurePath(crash.path).parts else f"\n  at {crash.path}:{crash.lineno}"


def _is_native(traceback: Any) -> bool:
    return any(entry.style == "native" for entry in traceback.reprentries)
