"""`--tfh-cov`: each process that runs tests keeps a tally, and the one with the terminal merges and reports them."""

from __future__ import annotations

import math
import os
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tfharness.testrun import options, rootdir
from pytest_tfharness.testrun.setup import setup_of

if TYPE_CHECKING:
    from pytest_tfharness.features.coverage.report import Row
    from pytest_tfharness.features.coverage.tally import Progress, Tally
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks

_DEFAULT_PLACES = {"html": "tfhcov", "xml": "tfhcov.xml", "lcov": "tfhcov.lcov"}
_RECORD = "tfharness_coverage"


@dataclass(frozen=True)
class _Options:
    folders: list[Path]
    terminal: bool
    # The type and the place of each report that is a file or a folder.
    targets: list[tuple[str, Path]]
    fail_under: float | None


def _read_options(config: pytest.Config) -> _Options:
    folders = [Path(folder) for folder in options.values(config, "cov")]
    if missing := [folder for folder in folders if not os.path.isdir(folder)]:
        raise pytest.UsageError(f"--tfh-cov: {missing[0]} is not a folder.")
    reports, base = options.with_base(config, "cov_report")
    targets = [_target(text, base) for text in reports if text != "term"]
    limit = options.value(config, "cov_fail_under")
    return _Options(folders, not reports or "term" in reports, targets, None if limit is None else _percentage(limit))


def _target(text: str, base: Path) -> tuple[str, Path]:
    kind, colon, place = text.partition(":")
    if kind not in _DEFAULT_PLACES or (colon and not place):
        raise pytest.UsageError(f'--tfh-cov-report takes term, html:DIR, xml:FILE or lcov:FILE, not "{text}".')
    path = base / Path(place or _DEFAULT_PLACES[kind]).expanduser()
    if kind != "html" and os.path.isdir(path):
        raise pytest.UsageError(f"--tfh-cov-report: cannot write to {path}: it is a folder.")
    options.require_writable("--tfh-cov-report", path if kind == "html" else path.parent)
    return kind, path


def _percentage(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 100:
        raise pytest.UsageError(f'--tfh-cov-fail-under takes a number from 0 to 100, not "{text}".')
    return number


class CoveragePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = _read_options(config)
        self._base = Path(os.path.realpath(rootdir.project(config)))
        self._verdicts: dict[str, int] = {}
        self._notes: dict[str, None] = {}
        # For each file, from `_base`: its lines without the secrets that each process has met.
        self._masks: dict[str, list[dict[int, str]]] = {}
        self._nodes: list[Any] = []
        self._lines: list[str] = []
        self._failures: list[str] = []

    @cached_property
    def tally(self) -> Tally:
        """Only a process that runs a test with `tf` has one."""
        from pytest_tfharness.features.coverage.tally import Tally

        return Tally(self._options.folders, self._base)

    def meter_for(self, runner: Runner) -> RunnerHooks:
        from pytest_tfharness.features.coverage.measuring import Meter

        return Meter(self.tally, runner)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Progress is sent with each report, so that a worker which crashes loses no more than its last test."""
        report = yield
        if "tally" in vars(self) and any((progress := self.tally.take()).values()):
            vars(report)[_RECORD] = progress
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if progress := getattr(report, _RECORD, None):
            self._add(progress)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._nodes.append(node)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """This runs after pytest has torn down the last fixtures, which may run commands."""
        last = (self.tally.take(), self._masked_lines()) if "tally" in vars(self) else None
        if hasattr(self._config, "workerinput"):
            vars(self._config)["workeroutput"][_RECORD] = last
            return
        # Workers' output is read only now, since xdist calls no hook for one that ends after an interruption.
        for record in filter(None, [last, *(getattr(node, "workeroutput", {}).get(_RECORD) for node in self._nodes)]):
            self._add_last(*record)
        if session.exitstatus == pytest.ExitCode.INTERRUPTED:
            self._notes["The run was interrupted, so some gaps may be false."] = None
        unmeasured = self._config.option.collectonly or self._config.getoption("setupplan", False)
        if not unmeasured and session.exitstatus != pytest.ExitCode.USAGE_ERROR:
            self._report()
            for text in (*(f"FAIL: {line}" for line in self._failures), "\n".join(self._lines)):
                setup_of(self._config).add_to_summary("Coverage", text)
            if self._failures and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._lines or self._failures:
            terminalreporter.section("tfharness coverage")
        for line in self._lines:
            terminalreporter.write_line(line)
        for line in self._failures:
            terminalreporter.write_line(f"FAIL: {line}", red=True, bold=True)

    def _add(self, progress: Progress) -> None:
        for key, verdict in progress["verdicts"].items():
            self._verdicts[key] = max(verdict, self._verdicts.get(key, 0))
        self._notes.update(dict.fromkeys(progress["notes"]))

    def _add_last(self, progress: Progress, masks: dict[bytes, dict[int, str]]) -> None:
        self._add(progress)
        for name, mask in masks.items():
            self._masks.setdefault(os.fsdecode(name), []).append(mask)

    def _masked_lines(self) -> dict[bytes, dict[int, str]]:
        """Only this process knows its stacks' secrets, and one of them may be written in the source."""
        from pytest_tfharness.model import secrets

        if not secrets.ALL or all(kind != "html" for kind, _ in self._options.targets):
            return {}
        from pytest_tfharness.features.coverage.publishing import masked_lines

        files = self.tally.files
        return {os.fsencode(os.path.relpath(file, self._base)): masked_lines(file, secrets.ALL) for file in files}

    def _report(self) -> None:
        from pytest_tfharness.features.coverage import report
        from pytest_tfharness.features.coverage.inventory import take_inventory

        wanted, start = self._options, Path(os.path.realpath(self._config.invocation_params.dir))
        inventory = take_inventory(wanted.folders)
        rows = report.rows_of(inventory, self._verdicts, self._base)
        score = report.Score.of(rows)
        if not rows:
            self._lines.append(f"There is nothing to cover under {', '.join(map(str, wanted.folders))}.")
        elif wanted.terminal:
            self._lines += report.for_terminal(rows, start)
        else:
            self._lines.append(f"Total: {score}, with {score.missed} missed and {score.left_out} left out.")
        remarks = [*(f"Left out whole: {problem}" for problem in inventory.problems), *self._notes]
        if rows and wanted.targets:
            remarks += self._publish(rows, start)
        if wanted.fail_under is not None:
            reached = f"coverage of the configuration is {score}" if score.counted else "no block was counted"
            if score.reaches(wanted.fail_under):
                remarks.append(f"The required coverage of {wanted.fail_under:g}% was reached.")
            else:
                self._failures.append(f"{reached}, and --tfh-cov-fail-under requires {wanted.fail_under:g}%.")
        if remarks:
            self._lines += ["", *map(report.printable, remarks)]

    def _publish(self, rows: list[Row], start: Path) -> list[str]:
        from pytest_tfharness.features.coverage.publishing import publish
        from pytest_tfharness.model.errors import HarnessError

        masks = {Path(os.path.normpath(self._base / name)): found for name, found in self._masks.items()}
        try:
            publish(rows, self._options.targets, start, masks)
        except (HarnessError, OSError) as error:
            self._failures.append(str(error))
            return []
        return [f"The {kind.upper()} report is in {path}" for kind, path in self._options.targets]
