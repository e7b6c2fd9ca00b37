"""What a test, a fixture or a `with` block owns, and tearing it down."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import CleanupFailed, HarnessError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.model.state import Resource, managed
from pytest_tfharness.supervisor.advice import sweep_command
from pytest_tfharness.supervisor.client import Client, SupervisorGone, result
from pytest_tfharness.supervisor.messages import Teardown
from pytest_tfharness.supervisor.session import Session
from pytest_tfharness.workspace.directory import Directory
from pytest_tfharness.workspace.probes import Probes


class Owned(Protocol):
    _directory: Directory
    _probes: Probes


# By workspace id. Tearing one workspace down takes those that depend on it along, whoever owns them.
_everything: weakref.WeakValueDictionary[str, Owned] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class Scope:
    """`label` is the test or fixture, for the journal."""

    label: str = ""
    workspaces: list[Owned] = field(default_factory=list)
    # State servers and providers that the supervisor runs for it.
    services: list[tuple[Client, str]] = field(default_factory=list)

    def own(self, workspace: Owned) -> None:
        self.workspaces.append(workspace)
        _everything[workspace._directory.holding.entry.id] = workspace

    def close(self, session: Session, *, failed: bool = False) -> None:
        workspaces, services = self.workspaces, self.services
        self.workspaces, self.services = [], []
        try:
            tear_down(session, workspaces, failed=failed)
        finally:
            for client, name in services:
                session.endure(client.send("stop_service", name=name).answer)


def tear_down(
    session: Session,
    workspaces: Sequence[Owned],
    *,
    failed: bool,
    finish: str = "",
    patience: float | None = None,
) -> None:
    """`finish` takes all that is "shared" too, or "everything"; after `patience` the supervisor goes on alone."""
    workspaces = [w for w in workspaces if not w._directory.holding.fate and not w._directory.holding.client.inherited]
    if session.detached or not (workspaces or (finish and session.running)):
        return
    keep = failed and session.settings.keep == "failed"
    with session.listener.cleaning():
        deferred = _stop_commands(session, workspaces)
        probed = {workspace._directory.holding.entry.id: _to_probe(workspace) for workspace in workspaces}
        reports: list[Teardown] = []
        clients = [w._directory.holding.client for w in workspaces] + ([session.client] if finish else [])
        for client in dict.fromkeys(clients):
            mine = [w._directory.holding.entry.id for w in workspaces if w._directory.holding.client is client]
            request = (
                client.send("finish", extent=finish, keep=keep)
                if finish
                else client.send("retire", workspaces=mine, keep=keep)
            )
            deferred = session.endure(request.answer, patience) or deferred
            if not request.answer.done():
                session.detach()
                return
            try:
                reports += [Teardown.load(fields) for fields in result(request.answer)]
            except SupervisorGone as error:
                reports += [_abandoned(session, client, workspace, error) for workspace in mine]
        for report in reports:
            _take_in(session, report, probed.get(report.id, []))
    failures = [report for report in reports if report.fate == "failed"]
    if deferred and session.listener.deferred:
        session.listener.deferred(deferred)
    elif deferred and not failures:
        raise deferred
    if failures:
        addresses = [address for report in failures for address in report.addresses]
        raise CleanupFailed("\n\n".join(report.message for report in failures), addresses)


def _stop_commands(session: Session, workspaces: Iterable[Owned]) -> BaseException | None:
    """Their results are read now, because their output goes with the workspace."""
    holdings = [workspace._directory.holding for workspace in workspaces]
    operations = [operation for holding in holdings for operation in list(holding.operations)]
    for operation in operations:
        operation._stop()
    interruptions = [session.endure(operation._request.answer) for operation in operations]
    for holding in holdings:
        holding.catch_up()
    return next(filter(None, interruptions), None)


def _to_probe(workspace: Owned) -> list[Resource]:
    holding = workspace._directory.holding
    with swallowed(HarnessError):
        if workspace._probes.probes and not holding.entry.borrowed:
            imported = holding.client.ask("imported", workspace=holding.entry.id)
            return [r for address, r in managed(workspace._directory.state()).items() if address not in imported]
    return []


def _take_in(session: Session, report: Teardown, probed: list[Resource]) -> None:
    for note in [*report.notes, *[report.message] * (report.fate == "kept")]:
        session.listener.note(note)
    if not (workspace := _everything.get(report.id)):
        return
    holding = workspace._directory.holding
    holding.fate = report.fate
    if report.fate == "destroyed":
        holding.applied = Applied()
    for outcome in report.outcomes:
        session.listener.finished(report.name, workspace._directory.take_in(outcome), outcome.native)
    if report.fate != "destroyed":
        return
    try:
        report.addresses = workspace._probes.survivors(probed)
        report.message = workspace._probes.describe_survivors(report.addresses) + "\nRemove that by hand."
        report.fate = "failed" if report.addresses else report.fate
    except Exception as error:
        report.fate, report.message = "failed", f'a probe of "{report.name}" failed after destroy: {error!r}'


def _abandoned(session: Session, client: Client, workspace: str, error: SupervisorGone) -> Teardown:
    """A supervisor that was told to stop has cleaned up; one that was killed has not."""
    name = _everything[workspace]._directory.name
    if not (client.run.folder / workspace / "entry.json").exists():
        return Teardown(workspace, name)
    retry = sweep_command(session.group.home, "sweep", "--yes", workspace)
    return Teardown(workspace, name, "failed", f'stack "{name}" was not torn down: {error}\nTo do so, run:\n  {retry}')
