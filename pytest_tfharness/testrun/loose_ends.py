"""Fails a test for what it set up and never used or looked at.

What a fixture of wider scope set up may be for any of its tests, in any worker, so the end of the run judges that.
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.model.loose_ends import LooseEnd, failure_for
from pytest_tfharness.testrun.setup import FixtureSetup, Owner, setup_of


class LooseEnds:
    def __init__(self, config: pytest.Config, owner: Callable[[], Owner | None]) -> None:
        self._config = config
        self._owner = owner
        # Those of the running test, by the phase at whose end they are due.
        self._due: dict[str, list[LooseEnd]] = {"call": [], "teardown": []}
        self._of_fixtures: defaultdict[FixtureSetup, list[LooseEnd]] = defaultdict(list)
        self._passing = True
        self._inexcusable: BaseException | None = None

    def add(self, end: LooseEnd) -> None:
        owner = self._owner()
        if isinstance(owner, FixtureSetup) and owner.request.scope != "function":
            self._of_fixtures[owner].append(end)
        elif owner:
            # A fixture may yet look at it after its `yield`.
            later = isinstance(owner, FixtureSetup) and inspect.isgeneratorfunction(owner.definition.func)
            self._due["teardown" if later else "call"].append(end)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        yield
        ends, self._due["call"] = self._due["call"], []
        self._judge(ends)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
            # With --setup-only, the test has not had its chance.
            if not self._config.getoption("setuponly", False):
                self._judge([*self._due["call"], *self._due["teardown"]])
        finally:
            self._due, self._passing = {"call": [], "teardown": []}, True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # An xfail mark expects the stack to be at fault, and not the test.
        if call.excinfo and call.excinfo.value is self._inexcusable and hasattr(report, "wasxfail"):
            del report.wasxfail
            report.outcome = "failed"
        if call.when != "teardown":
            self._passing &= report.passed
        return report

    def _judge(self, ends: Sequence[LooseEnd]) -> None:
        found = [(end, complaint) for end in ends if self._passing and (complaint := end.complaint())]
        if failure := failure_for(complaint for _, complaint in found):
            # An error that stopped the work explains why the rest was never used.
            self._inexcusable = None if any(end.is_error for end, _ in found) else failure
            raise failure

    def of_wider_fixtures(self) -> list[dict[str, Any]]:
        """Plain data for `unsettled`, which can cross xdist."""
        found = []
        for fixture, ends in self._of_fixtures.items():
            name, node = fixture.definition.argname, fixture.request.node
            users = (item for item in setup_of(self._config).collected if name in item.fixturenames)
            tests = [fixture.test.nodeid, *(item.nodeid for item in users if node in item.listchain())]
            found += [
                {
                    "key": f"{node.nodeid} {name} {number} {end.place}",
                    "fixture": name,
                    "complaint": end.complaint(),
                    "is_error": end.is_error,
                    "tests": tests,
                }
                for number, end in enumerate(ends)
                if end.is_error or self._collected_whole(fixture)
            ]
        return found

    def _collected_whole(self, fixture: FixtureSetup) -> bool:
        """Whether the run's arguments take in every test that could ask for the fixture."""
        config, code = self._config, getattr(fixture.definition.func, "__code__", None)
        defined = Path(code.co_filename) if code else config.rootpath / "conftest.py"
        if config.getoption("lf", False) or config.getoption("ignore") or config.getoption("ignore_glob"):
            return False
        if config.args_source != pytest.Config.ArgsSource.ARGS:
            return True
        node = fixture.request.node
        seen_from = defined if defined == fixture.test.path else defined.parent
        reach = (seen_from if isinstance(node, pytest.Session) else node.path).resolve()
        return any(reach.is_relative_to((config.invocation_params.dir / given).resolve()) for given in config.args)


def unsettled(records: Iterable[Mapping[str, Any]], outcomes: Mapping[str, str]) -> Iterator[str]:
    """The complaints that stand, of all that `of_wider_fixtures` gave in any process. `outcomes` are by test."""
    by_key: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for record in records:
        by_key[record["key"]].append(record)
    for same in by_key.values():
        first, complaints = same[0], [record["complaint"] for record in same]
        fates = {outcomes.get(test) for record in same for test in record["tests"]}
        if first["is_error"]:
            stands = any(complaints) and "passed" in fates and "failed" not in fates
        else:
            # A test that failed, was skipped or did not run might have used it.
            stands = all(complaints) and fates == {"passed"}
        if stands:
            complaint = next(filter(None, complaints))
            yield f'{complaint}\n  The fixture "{first["fixture"]}" set it up, and all its tests have ended.'
