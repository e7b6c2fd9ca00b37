"""Deselects the tests that cannot be affected, and says what it did. Under xdist, each worker does the same."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from types import SimpleNamespace
from typing import Any

import pytest

from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.changed.git_changes import Changes, changes_since
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.testrun import options, rootdir
from pytest_tfharness.testrun.setup import setup_of

_KEY = "tfharness_changed"


@dataclass(frozen=True)
class _Outcome:
    """Tests are known by their ids."""

    reasons: dict[str, str]
    left_out: list[str]
    needs_all: str
    """The option, if any, because of which none was left out."""


class Selection:
    def __init__(self, config: pytest.Config, ref: str) -> None:
        self._config = config
        self._ref = ref
        self._outcome: _Outcome | None = None
        # Git is asked once and before any test runs, so that a file which appears later cannot set workers at odds.
        given = getattr(config, "workerinput", {}).get(_KEY)
        self._changes = Changes(**json.loads(given)) if given else self._ask_git()

    def _ask_git(self) -> Changes:
        config, home = self._config, Home.locate()
        outputs = [config.getoption(name, None) for name in ("xmlpath", "log_file", "basetemp")]
        outputs += [*(options.value(config, name) for name in ("report", "debug")), home.runs, home.cache]
        try:
            return changes_since(self._ref, rootdir.project(config), [*map(os.path.realpath, filter(None, outputs))])
        except UsageError as error:
            raise pytest.UsageError(f"--tfh-changed: {error}") from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = _encoded(self._changes)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        """Last, so that a `-k` which matches nothing is not taken for a run with nothing to do."""
        if not items:
            return
        needs_all = next(iter(setup_of(config).needs_every_test), "")
        reasons = [f"{needs_all} needs every test"] * len(items) if needs_all else self._reasons(items)
        pairs = list(zip(items, reasons, strict=True))
        left_out = [item for item, reason in pairs if not reason]
        items[:] = [item for item, reason in pairs if reason]
        if left_out:
            config.hook.pytest_deselected(items=left_out)
        running = {item.nodeid: reason for item, reason in pairs if reason}
        self._outcome = _Outcome(running, [item.nodeid for item in left_out], needs_all)
        if hasattr(config, "workeroutput"):
            config.workeroutput[_KEY] = _encoded(self._outcome)

    def _reasons(self, items: list[pytest.Item]) -> list[str]:
        if not self._changes.paths:
            return [""] * len(items)
        from pytest_tfharness.features.changed.item_inputs import ItemReader
        from pytest_tfharness.features.changed.verdicts import Project, reasons_to_run

        config = self._config
        ini = os.path.realpath(config.inipath) if config.inipath else None
        project = Project(os.path.realpath(rootdir.project(config)), ini, config.getini("python_files"))
        reader = ItemReader(config, self._changes.top)
        return reasons_to_run([reader.read(item) for item in items], self._changes, project)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self._outcome is None and (given := getattr(node, "workeroutput", {}).get(_KEY)):
            self._outcome = _Outcome(**json.loads(given))
            # xdist does not pass on what its workers deselect, so pytest's last line would lack them.
            if self._outcome.left_out and (reporter := self._config.pluginmanager.get_plugin("terminalreporter")):
                # Other plugins go through these, and take each for an item or a report.
                stand_ins = (SimpleNamespace(nodeid=nodeid) for nodeid in self._outcome.left_out)
                reporter.stats.setdefault("deselected", []).extend(stand_ins)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not (outcome := self._outcome):
            return
        setup_of(self._config).add_to_summary("What was left out", self._summary(outcome))
        if not outcome.reasons and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not (outcome := self._outcome):
            return
        if self._config.get_verbosity() > 0 and outcome.reasons:
            terminalreporter.section("tfharness: why each test ran")
            for test, reason in outcome.reasons.items():
                terminalreporter.write_line(f"{test}: {reason}")
        more = outcome.reasons and not outcome.needs_all and self._config.get_verbosity() <= 0
        terminalreporter.write_line(f"tfharness: {self._summary(outcome)}{' -v says why each ran.' if more else ''}")

    def _summary(self, outcome: _Outcome) -> str:
        if outcome.needs_all:
            return f"--tfh-changed left out no test, since {outcome.needs_all} needs them all."
        total, count = len(outcome.left_out) + len(outcome.reasons), len(self._changes.paths)
        left_out = f"left out {len(outcome.left_out)} of {total} test{'s' * (total != 1)}"
        changed = f"{count} file{'s have' if count != 1 else ' has'} changed since {self._ref}"
        if not outcome.reasons:
            return f"nothing to do: {changed}, and no test can be affected; {left_out}."
        return f"{changed}; {left_out}, which cannot be affected."


def _encoded(record: Changes | _Outcome) -> str:
    """xdist cannot send a file's name that is no valid text, and JSON escapes one."""
    return json.dumps(asdict(record))
