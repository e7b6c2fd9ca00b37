"""A workspace lives as long as the test or fixture that made it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

import pytest

from pytest_tfharness.client.session import Session
from pytest_tfharness.journal.group import Membership
from pytest_tfharness.model.errors import CleanupFailed
from pytest_tfharness.testrun import options, rootdir
from pytest_tfharness.testrun.setup import Allocators, FixtureSetup, Owner
from pytest_tfharness.workspace.scope import Scope, is_failure, tear_down

# A worker that stops early cannot know that the others will, and they may be waiting for it.
_PATIENCE_WHEN_STOPPING = 10.0


class Lifetimes:
    def __init__(
        self,
        run: pytest.Session,
        session: Session,
        setting_up: Sequence[FixtureSetup],
        membership: Membership | None,
        report_late: Callable[[str], None],
        allocators: Allocators,
    ) -> None:
        self._run = run
        self._session = session
        self._setting_up = setting_up
        self._membership = membership
        self._report_late = report_late
        self._open: dict[object, Scope] = {}
        self._allocators = allocators
        self._shared = Scope(allocator=partial(allocators.of, None))
        self._sharing = False
        self._item: pytest.Item | None = None
        self._close_item: Callable[[], None] = lambda: None
        # The last fixture whose teardown began. It is open until that has ended.
        self._leaving: FixtureSetup | None = None
        self.phase: str | None = None
        # During a test's teardown: the test that is to follow, if any.
        self.next_item: pytest.Item | None = None
        # Once pytest has no test to pin an error on, raising one would break its own shutdown.
        self.finishing = False

    def owner(self) -> Owner | None:
        """The fixture or the test whose code is running."""
        if self._leaving in self._open:
            return self._leaving
        return self._setting_up[-1] if self._setting_up else self._item

    def current(self) -> Scope:
        if isinstance(owner := self.owner(), FixtureSetup):
            return self.of_fixture(owner)
        if self._item is None:
            return self._open.setdefault(self._run, Scope())
        if self._item not in self._open:
            self._open[self._item] = Scope(self._item.nodeid, partial(self._allocators.of, self._item))
            if self.phase != "teardown":
                # Added after those of the test's fixtures, so it runs before them.
                self._close_item = self._closer(self._item)
                self._item.addfinalizer(self._close_item)
        return self._open[self._item]

    def of_fixture(self, fixture: FixtureSetup) -> Scope:
        if fixture not in self._open:
            label = f"fixture {fixture.definition.argname} of {fixture.request.node.nodeid or 'the session'}"
            self._open[fixture] = Scope(label, partial(self._allocators.of, fixture))
            fixture.request.addfinalizer(self._closer(fixture))
        return self._open[fixture]

    def open(self, label: str) -> tuple[Scope, Callable[[], None]]:
        """A scope that lasts until the function is called, or the run ends."""
        scope = Scope(label)
        self._open[scope] = scope
        return scope, self._closer(scope)

    def fixture_ready(self, fixture: FixtureSetup) -> None:
        """Added last, this runs first, so the fixture also owns what it makes after its `yield`."""
        if self._session.settings.keep == "failed":
            # pytest reports an error in a fixture's teardown only when every other teardown is over too.
            finalizers = fixture.definition._finalizers  # noqa: SLF001
            finalizers[:] = map(self._counting_failure, finalizers)
        fixture.request.addfinalizer(lambda: setattr(self, "_leaving", fixture))

    def _counting_failure(self, finalizer: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            try:
                finalizer()
            except BaseException as error:
                self._session.failures += is_failure(error)
                raise

        return run

    def abandon_fixture(self, fixture: FixtureSetup, interruption: BaseException) -> None:
        """pytest runs no finalizer of a fixture whose setup was interrupted."""
        self._session.notice(interruption)
        self.finishing = True
        self._closer(fixture)()

    def whole_run(self) -> Scope:
        if not self._sharing:
            self._sharing = True
            # Session fixtures that were set up before this moment are torn down after it.
            self._run.addfinalizer(lambda: self._guarded(lambda: self._finish("shared")))
        return self._shared

    def folders(self) -> list[Path]:
        """Beside the test file (or the fixture's own), then in `tfh_stacks`, then from rootdir."""
        config = self._run.config
        beside = [self._item.path.parent] if self._item else []
        for fixture in self._setting_up[-1:]:
            code = getattr(fixture.definition.func, "__code__", None)
            beside += [Path(code.co_filename).parent] if code else []
        return [*beside, *map(Path, options.values(config, "stacks")), rootdir.project(config)]

    def close_everything(self) -> None:
        self.finishing = True
        for owner in reversed(list(self._open)):
            self._closer(owner)()
        self._guarded(lambda: self._finish("everything"))

    def _finish(self, extent: Literal["shared", "everything"]) -> None:
        self._sharing = False
        if self._membership:
            self._membership.leave()
        run, maxfail = self._run, self._run.config.getvalue("maxfail")
        stopping = run.shouldstop or self.finishing or (run.shouldfail and not (maxfail and run.testsfailed >= maxfail))
        patience = _PATIENCE_WHEN_STOPPING if self._membership and stopping and extent == "shared" else None
        tear_down(
            self._session,
            self._shared.runners,
            failed=self._session.failures > 0,
            extent=extent,
            patience=patience,
        )

    def _closer(self, owner: object) -> Callable[[], None]:
        failures = self._session.failures

        def close() -> None:
            try:
                if scope := self._open.pop(owner, None):
                    self._guarded(lambda: scope.close(self._session, failed=self._session.failures > failures))
            finally:
                self._allocators.leave(owner)

        return close

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except CleanupFailed as error:
            if not self.finishing:
                raise
            self._report_late(str(error))

    def _during(self, item: pytest.Item, phase: str) -> Generator[None, None, None]:
        __tracebackhide__ = True
        self._item, self.phase = item, phase
        try:
            return (yield)
        finally:
            self.phase = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._during(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        return (yield from self._during(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> Generator[None, None, None]:
        self.next_item = nextitem
        if item in self._open:
            # Once more, to come before any fixture that the test asked for after it had made a workspace.
            item.addfinalizer(self._close_item)
        try:
            return (yield from self._during(item, "teardown"))
        finally:
            self._item = None
            self._closer(item)()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._session.failures += report.failed

    def adopt_running_test(self, item: pytest.Item) -> None:
        """For a run whose first use of tf is `request.getfixturevalue("tf")`, in the middle of a test."""
        self._item = self._item or item
