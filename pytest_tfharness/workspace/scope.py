"""What a test, a fixture or a `with` block owns, and tearing it down."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pytest_tfharness.client.connection import Client, SupervisorGone
from pytest_tfharness.client.session import Session
from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.leftovers import sweep_command
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import CleanupFailed, HarnessError
from pytest_tfharness.model.notes import LEFT_BEHIND, Note
from pytest_tfharness.model.state import Resource, managed
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.protocol.requests import ListSpared, StopService, TearDown
from pytest_tfharness.workspace.allocation import Allocator
from pytest_tfharness.workspace.results import read_result
from pytest_tfharness.workspace.runner import Runner

_NO_FAILURES = ("Skipped", "SkipTest", "XFailed", "Exit", "GeneratorExit")
# By workspace id. Tearing one workspace down takes those that depend on it along, whoever owns them.
_everything: weakref.WeakValueDictionary[str, Runner] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class Scope:
    """`label` is the test or fixture, for the journal."""

    label: str = ""
    # It is asked for only when needed, since it may have to reserve something.
    allocator: Callable[[], Allocator] = Allocator
    runners: list[Runner] = field(default_factory=list)
    # State servers and providers that the supervisor runs for it.
    services: list[tuple[Client, str]] = field(default_factory=list)

    def own(self, runner: Runner) -> None:
        self.runners.append(runner)
        _everything[runner.state.id] = runner

    def close(self, session: Session, *, failed: bool = False) -> None:
        runners, services = self.runners, self.services
        self.runners, self.services = [], []
        try:
            tear_down(session, runners, failed=failed)
        finally:
            for client, name in services:
                session.endure(client.send(StopService(name)).answer)


def is_failure(error: BaseException | None) -> bool:
    """`pytest.fail`, a time limit and `sys.exit` fail a test too. A skip, an xfail and a Ctrl-C do not."""
    return error is not None and not isinstance(error, KeyboardInterrupt) and type(error).__name__ not in _NO_FAILURES


def tear_down(
    session: Session,
    runners: Sequence[Runner],
    *,
    failed: bool,
    extent: Literal["shared", "everything"] | None = None,
    patience: float | None = None,
) -> None:
    """`extent` is that of the `TearDown` request. After `patience` seconds the supervisor goes on alone."""
    runners = [runner for runner in runners if not runner.state.fate and not runner.state.client.inherited]
    if session.detached or not (runners or (extent and session.running)):
        return
    keep = failed and session.settings.keep == "failed"
    with session.listener.tearing_down():
        deferred = _stop_commands(session, runners)
        for runner in runners:
            _note_doomed(runner)
            # A plan or a state that outlives the copy may yet need their types.
            runner.copy.provider_binaries()
        # There is more than one client if a supervisor died and another took its place.
        by_client: dict[Client, list[Runner]] = {session.client: []} if extent else {}
        for runner in runners:
            by_client.setdefault(runner.state.client, []).append(runner)
        reports: list[TeardownReport] = []
        for client, own in by_client.items():
            pending = client.send(TearDown([runner.state.id for runner in own], keep, extent))
            deferred = session.endure(pending.answer, patience) or deferred
            if not pending.answer.done():
                session.detach()
                return
            try:
                reports += pending.result()
            except SupervisorGone as error:
                reports += [_abandoned(session, runner, error) for runner in own]
            except HarnessError as error:
                reports += [_not_torn_down(session, runner, error) for runner in own]
                reports += [] if own else [TeardownReport("", "", "failed", f"teardown failed: {error}")]
        for report in reports:
            _take_in(session, report)
    failures = [report for report in reports if report.fate == "failed"]
    if deferred and session.listener.deferred:
        session.listener.deferred(deferred)
    elif deferred and not failures:
        raise deferred
    if failures:
        addresses = [address for report in failures for address in report.addresses]
        raise CleanupFailed(secrets.mask("\n\n".join(report.message for report in failures)), addresses)


def _stop_commands(session: Session, runners: Sequence[Runner]) -> BaseException | None:
    """Their results are read now, because their output goes with the workspace."""
    commands = [command for runner in runners for command in list(runner.state.commands)]
    for command in commands:
        command.pending.stop()
    interruptions = [session.endure(command.pending.answer) for command in commands]
    for runner in runners:
        runner.state.catch_up()
    return next(filter(None, interruptions), None)


def _note_doomed(runner: Runner) -> None:
    """Tell the probes what teardown is about to destroy."""
    state = runner.state
    with swallowed(HarnessError):
        if state.probes and not state.borrowed:
            state.probes.destroyed += doomed(runner)


def doomed(runner: Runner) -> list[Resource]:
    """What a teardown would destroy now."""
    state = runner.state
    spared = () if state.borrowed else state.client.ask(ListSpared(state.id))
    return [resource for address, resource in managed(runner.read_state()).items() if address not in spared]


def _take_in(session: Session, report: TeardownReport) -> None:
    for note in report.notes:
        session.listener.note(note)
    if report.fate == "kept" and report.message:
        session.listener.note(Note(report.message, LEFT_BEHIND))
    if not (runner := _everything.get(report.id)):
        return
    runner.state.close(report)
    for outcome in report.outcomes:
        session.listener.finished(report.name, read_result(runner.copy, runner.state.folder, outcome), outcome.native)
    if report.fate != "destroyed":
        return
    if report.message:
        report.fate = "failed"
    try:
        if survivors := runner.state.probes.survivors():
            report.fate, report.addresses = "failed", survivors
            report.message = runner.state.probes.describe_survivors(survivors) + "\nRemove that by hand."
        runner.copy.staged.check_links()
    except Exception as error:
        report.fate, report.message = "failed", f'a check of "{report.name}" failed after destroy: {error!r}'


def _abandoned(session: Session, runner: Runner, error: SupervisorGone) -> TeardownReport:
    """A supervisor that was told to stop has torn everything down; one that was killed has not."""
    state = runner.state
    if not (state.folder / "entry.json").exists():
        return TeardownReport(state.id, state.name)
    return _not_torn_down(session, runner, error)


def _not_torn_down(session: Session, runner: Runner, error: HarnessError) -> TeardownReport:
    state = runner.state
    retry = sweep_command(session.group.home, "sweep", "--yes", state.id)
    message = f'stack "{state.name}" was not torn down: {error}\nTo do so, run:\n  {retry}'
    return TeardownReport(state.id, state.name, "failed", message)
