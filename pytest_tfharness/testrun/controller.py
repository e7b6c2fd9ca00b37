"""The plugin in xdist's controller, which runs no test but answers for its workers' cleanup."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.notes import LEFT_BEHIND, STILL_CLEANING, Note
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.signals import Signals
from pytest_tfharness.testrun.summary import Summary

if TYPE_CHECKING:
    from pytest_tfharness.journal.entry import Entry
    from pytest_tfharness.journal.group import Group


class Controller:
    def __init__(self, config: pytest.Config, workers: int) -> None:
        self._config = config
        self._home = Home.locate()
        self._id = os.urandom(8).hex()
        self._workers = workers
        self._nodes: list[Any] = []
        self._named_engines = False
        self._interrupted = False
        self._signalled = False
        self._summary = Summary(config)
        config.pluginmanager.register(self._summary, "tfharness-summary")
        self._signals = Signals(self._on_signal)

    @property
    def _in_use(self) -> bool:
        """Whether a worker on this host has collected a test that uses tf."""
        return (self._home.runs / "groups" / self._id).exists()

    @cached_property
    def _group(self) -> Group:
        from pytest_tfharness.journal.group import Group

        return Group(self._id, self._home)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._nodes.append(node)
        number = len(self._nodes)
        replacement = number > self._workers
        node.workerinput["tfharness"] = {
            "group": self._id,
            "member": f"worker-replacement-{number}" if replacement else f"worker-{number}",
            "join": replacement and (self._in_use or self._summary.used),
            "workers": self._workers,
            "started": options.started(self._config),
            "pid": os.getpid(),
            "place": [os.uname().nodename, str(self._home.runs)],
        }

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        terminal = self._config.pluginmanager.getplugin("terminalreporter")
        if terminal and not self._named_engines and self._in_use and self._config.get_verbosity() >= 0:
            from pytest_tfharness.testrun.engines import Engines

            self._named_engines = True
            terminal.write_line(f"\n{Engines(self._config, self._home).header()}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if record := getattr(node, "workeroutput", {}).pop("tfharness", None):
            self._summary.add(record)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """Around xdist's ending of its workers, which would cut their teardown short, and inside pytest's summary."""
        self._signalled, signalled = True, self._signalled
        left = []
        try:
            if self._in_use:
                left = self._await_cleanup(signalled)
        except KeyboardInterrupt:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
            self._summary.note(STILL_CLEANING)
        finally:
            self._signals.restore()
        try:
            return (yield)
        finally:
            # After an interruption, xdist calls no hook for a worker that ends.
            for node in self._nodes:
                self.pytest_testnodedown(node)
            for entry, text in left:
                if self._summary.mentions(entry.id):
                    continue
                if entry.keep:
                    self._summary.note(Note(text, LEFT_BEHIND))
                else:
                    self._summary.leak(text)
            self._summary.conclude(session)

    def _await_cleanup(self, signalled: bool) -> list[tuple[Entry, str]]:
        """Returns what the workers have left."""
        from pytest_tfharness.journal.leftovers import left_by

        group = self._group
        group.finish()
        # A Ctrl-C reaches the workers by itself, and being told twice would look like a second one.
        tell_at = time.monotonic() + (2 if self._interrupted and not signalled else 0)
        while not group.idle:
            if time.monotonic() >= tell_at:
                group.stop()
            time.sleep(0.02)
        left = [found for run in group.runs() for found in left_by(run, self._home)]
        group.remove_if_idle()
        return left

    def _on_signal(self, number: signal.Signals) -> None:
        if not self._in_use and not self._summary.used:
            self._signals.restore()
            signal.raise_signal(number)
        elif not self._signalled and not self._interrupted:
            self._signalled = True
            raise KeyboardInterrupt(number.name)
