"""The plugin in a process whose tests use `tf`: puts the parts together, and stops the run when it must."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import pytest

from pytest_tfharness.client.session import Listener, Session, describe_activity
from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.leftovers import left_by
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.notes import LEFT_BEHIND, STILL_CLEANING, Note
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.console import Console
from pytest_tfharness.testrun.defaults_lookup import DefaultsLookup
from pytest_tfharness.testrun.engines import Engines
from pytest_tfharness.testrun.lifetimes import Lifetimes
from pytest_tfharness.testrun.limits import TestLimit, deadline
from pytest_tfharness.testrun.loose_ends import LooseEnds
from pytest_tfharness.testrun.masking import Comparisons, Masking, masked
from pytest_tfharness.testrun.recording import Recording
from pytest_tfharness.testrun.setup import setup_of
from pytest_tfharness.testrun.signals import Signals
from pytest_tfharness.testrun.startup import orders
from pytest_tfharness.testrun.summary import Summary
from pytest_tfharness.testrun.tracebacks import skip_test
from pytest_tfharness.workspace.factory import Factory, Host


class Runtime:
    def __init__(self, run: pytest.Session, session: Session) -> None:
        self._run = run
        self._config = config = run.config
        home, settings = session.group.home, session.settings
        self._orders, setup = orders(config), setup_of(config)
        self._console = Console(config)
        self.engines = Engines(config, home)
        self._recording = Recording(detailed=bool(options.value(config, "report")), heading=self._heading)
        session.listener = Listener(
            self._console.say, self._recording.note, self._recording.finished, self._tearing_down, self._defer
        )
        self._session = session
        self._limit = TestLimit(self._session)
        membership = session.group.join(session.member) if self._orders else None
        allocators = setup.make_allocators(session.group)
        self.lifetimes = lifetimes = Lifetimes(
            run, session, setup.setting_up, membership, self._recording.failure, allocators
        )
        self._loose_ends = LooseEnds(config, lifetimes.owner)
        session.listener.set_up = self._loose_ends.add
        self._defaults = DefaultsLookup(setup.setting_up, options.choices(config), setup.module_sources)
        self.host = Host(
            session,
            lifetimes.current,
            lifetimes.folders,
            lifetimes.whole_run,
            self._defaults.current,
            setup.hook_makers,
        )
        self._summary = None if self._orders else Summary(config)
        self._teardowns = 0
        self._over = threading.Event()
        self._woken = False
        # What the deadline interrupted.
        self._cut_short = ""
        self._signals = Signals(self._on_signal)
        started = self._orders.get("started") or options.started(config)
        self._deadline = deadline(options.value(config, "deadline"), started, settings.grace)
        parts = [
            self,
            self.lifetimes,
            self._defaults,
            self._limit,
            self._loose_ends,
            self._recording,
            Masking(config),
            Comparisons(),
            self._summary,
        ]
        for part in filter(None, parts):
            config.pluginmanager.register(part, f"tfharness-{type(part).__name__.lower()}")
        threading.Thread(target=self._keep_watch, name="tfharness watch", daemon=True).start()

    def begin_test(self, request: pytest.FixtureRequest) -> Engine:
        """`request` is that of the `tf` fixture. Returns the engine that it is for."""
        test = setup_of(self._config).setting_up[-1].test
        self.lifetimes.adopt_running_test(test)
        self._defaults.adopt_running_test(test)
        engine = self.engines.get(getattr(request, "param", None))
        # In a worker it starts now, to be ready by the time the first stack is staged.
        _ = self._session.client
        return engine

    def factory_apart(self, engine: Engine, label: str) -> tuple[Factory, Callable[[], None]]:
        """One whose workspaces are no test's or fixture's, and the function that tears them down."""
        scope, close = self.lifetimes.open(label)
        return Factory(replace(self.host, scope=lambda: scope), engine, setup_of(self._config).make_handle), close

    def pytest_report_collectionfinish(self) -> list[str]:
        return [self.engines.header()] if self._config.get_verbosity() >= 0 and not self._orders else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._check_deadline()
        if self._session.overdue:
            skip_test(self._session.overdue)
        self.engines.gate(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self) -> None:
        self._console.clear()

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.lifetimes.finishing = True
        if not isinstance(excinfo.value, pytest.Session.Interrupted):
            self._session.notice(excinfo.value)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, object, object]:
        """Around pytest's own teardown of the fixtures, and inside its summary."""
        self.lifetimes.finishing = True
        try:
            return (yield)
        except KeyboardInterrupt as interruption:
            self._session.notice(interruption)
            self._run.exitstatus = pytest.ExitCode.INTERRUPTED
            return None
        finally:
            self._finish()

    def _finish(self) -> None:
        loose_ends = []
        try:
            self.lifetimes.close_everything()
            if not self._session.interruption:
                loose_ends = self._loose_ends.of_wider_fixtures()
            self._session.close()
            if self._orders and self._session.group.controller is None:
                self._answer_for_crashed_neighbours()
        except KeyboardInterrupt:
            self._session.detach()
            self._run.exitstatus = pytest.ExitCode.INTERRUPTED
        finally:
            self._over.set()
            self._signals.restore()
            self._console.close()
        if self._session.detached:
            setup_of(self._config).summary.append(STILL_CLEANING)
        record = masked({**self._recording.take_last(), "loose_ends": loose_ends})
        if self._summary:
            self._summary.add(record)
            self._summary.conclude(self._run)
        else:
            vars(self._config)["workeroutput"]["tfharness"] = record

    def _answer_for_crashed_neighbours(self) -> None:
        """On another host than the controller's, only a worker can see what a crashed one left."""
        group = self._session.group
        for run in group.runs(crashed_only=True):
            while run.live:
                time.sleep(0.05)
            for entry, text in left_by(run, group.home):
                if entry.keep:
                    self._recording.note(Note(text, LEFT_BEHIND))
                else:
                    self._recording.failure(text)

    def _heading(self, item: pytest.Item) -> list[str]:
        with swallowed(UsageError):
            return [str(self.engines.of(item)), *filter(None, [self._limit.stopped])]
        return []

    @contextlib.contextmanager
    def _tearing_down(self) -> Iterator[None]:
        self._teardowns += 1
        try:
            with self._limit.paused():
                yield
        finally:
            self._teardowns -= 1

    def _defer(self, interruption: BaseException) -> None:
        """An interruption during a teardown lets the other teardowns finish, and then ends the run."""
        if self.lifetimes.phase in ("setup", "call"):
            raise interruption
        self._run.shouldstop = str(interruption) or "interrupted during teardown"
        self._run.exitstatus = pytest.ExitCode.INTERRUPTED

    def _on_signal(self, number: signal.Signals) -> None:
        __tracebackhide__ = True
        woken, self._woken = self._woken, False
        if woken and self._session.overdue:
            if self.lifetimes.phase in ("setup", "call") and not self._teardowns:
                pytest.fail(self._session.overdue + self._cut_short, pytrace=False)
        elif not self._session.interruption and not self.lifetimes.finishing:
            interruption = KeyboardInterrupt("the run is stopping" if woken else number.name)
            self._session.notice(interruption)
            if self.lifetimes.phase == "teardown" and not self._teardowns:
                self._defer(interruption)
            else:
                raise interruption

    def _check_deadline(self) -> None:
        if self._deadline and time.time() >= self._deadline[0] and not self._session.overdue:
            self._run.shouldfail = self._session.overdue = f"{self._deadline[1]} was reached"
            busy = [job for job in self._session.activity() if not job.teardown]
            self._cut_short = f", during {describe_activity(busy)}" if busy else ""
            self._session.halt(self._session.overdue)
            self._console.say(f"{self._session.overdue}{self._cut_short}; stopping and cleaning up.")
            if threading.current_thread() is not threading.main_thread():
                self._wake()

    def _wake(self) -> None:
        self._woken = True
        self._signals.wake_main_thread()

    def _keep_watch(self) -> None:
        look_at, told_to_stop = time.monotonic() + 1, False
        while not self._over.wait(0.1):
            self._check_deadline()
            if self._orders and not told_to_stop and (told_to_stop := self._session.group.stopping):
                self._wake()
            if (now := time.monotonic()) >= look_at:
                if activity := self._session.activity():
                    since = min(job.started for job in activity)
                    self._console.progress(since, lambda: describe_activity(activity))
                else:
                    self._console.clear()
                # A long event stream is slow to read; spend at most a tenth of the time on it.
                look_at = now + max(1, 10 * (time.monotonic() - now))
