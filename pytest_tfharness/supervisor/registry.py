"""The workspaces and state servers of one run, and the order in which they are torn down."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from pytest_tfharness.concurrency.schedule import DEFAULT_JOBS, Schedule
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.journal import generations
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import (
    explain_failure,
    how_to_inspect,
    may_hold_resources,
    remaining,
    unaccounted,
)
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.journal.shelf import Shelf
from pytest_tfharness.model.choices import mock_names
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.relay.traps import Traps
from pytest_tfharness.supervisor.mocks import Mocks
from pytest_tfharness.supervisor.order import batches, dependents_in
from pytest_tfharness.supervisor.revival import restore
from pytest_tfharness.supervisor.run import RunContext
from pytest_tfharness.supervisor.shelving import stays_up
from pytest_tfharness.supervisor.teardown.teardown import Teardown
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace

if TYPE_CHECKING:
    from pytest_tfharness.relay.mock.world import MockWorld
    from pytest_tfharness.supervisor.state_server import HttpBackend


class Registry:
    def __init__(self, run: RunContext) -> None:
        self.run = run
        self.servers: dict[str, HttpBackend] = {}
        # Workspaces that stay on disk: kept, failed, or passed over by a sweep.
        self.left: list[Entry] = []
        self._workspaces: dict[str, SupervisedWorkspace] = {}
        self._unwanted_servers: set[str] = set()
        self._abandoned = False
        self._tearing_down = threading.Lock()
        self._servers_lock = threading.Lock()

    def __getitem__(self, workspace: str) -> SupervisedWorkspace:
        if not (found := self._workspaces.get(workspace)):
            raise UsageError("that workspace has been torn down.")
        return found

    def all(self) -> list[SupervisedWorkspace]:
        return list(self._workspaces.values())

    def add(
        self, entry: Entry, env: Mapping[str, str], copy_of: str | None = None, *, checks_names: bool = False
    ) -> SupervisedWorkspace:
        """A workspace that is a `copy_of` another finds that one's mocked objects."""
        server = self.serve(entry.server) if entry.server else None
        mocks = Mocks(entry, self[copy_of].mocks.world if copy_of else self._new_world(entry), checks_names)
        self._workspaces[entry.id] = SupervisedWorkspace(entry, self.run, server, env, mocks)
        return self._workspaces[entry.id]

    def resume(self, entry: Entry, env: Mapping[str, str]) -> list[str]:
        """Make a workspace from the shelf ready for a new copy. Returns notes for the user."""
        report = TeardownReport(entry.id, entry.name)
        # As for a teardown, this process must not end meanwhile.
        with self._tearing_down:
            restore(self.run, entry)
            workspace = SupervisedWorkspace(entry, self.run, None, env, Mocks(entry, self._new_world(entry)))
            workspace.mocks.hang_up()
            workspace.accounts.revive()
            Teardown(workspace, report).settle()
            self.run.discard_spares(workspace.folder / entry.root)
            workspace.accounts.save()
            generations.prune(workspace.folder, entry)
        return report.notes

    def _new_world(self, entry: Entry) -> MockWorld | None:
        if not mock_names(entry.choices):
            return None
        from pytest_tfharness.relay.mock.returns import Returns
        from pytest_tfharness.relay.mock.world import MockWorld

        return MockWorld(entry.name, Returns(self.run.journal.folder_of(entry) / "returns.json"))

    def serve(self, server: str) -> HttpBackend:
        from pytest_tfharness.supervisor.state_server import HttpBackend

        if server not in self.servers:
            self.servers[server] = HttpBackend(self.run.journal.server_folder(server), Traps())
        return self.servers[server]

    def stop_servers(self, servers: Iterable[str] = ()) -> None:
        """Stop these state servers, each as soon as no workspace has its state there."""
        with self._servers_lock:
            self._unwanted_servers.update(servers)
            for server in self._unwanted_servers - {workspace.entry.server for workspace in self.all()}:
                self._unwanted_servers.remove(server)
                self.servers.pop(server).close()
                if all(entry.server != server for entry in self.left):
                    remove_tree(self.run.journal.server_folder(server))

    def with_dependents(self, ids: Iterable[str]) -> dict[str, SupervisedWorkspace]:
        known = dict(self._workspaces)
        found = {key: known[key] for key in ids if key in known}
        while more := {key: w for key, w in known.items() if key not in found and found.keys() & w.entry.needs}:
            found.update(more)
        return found

    def tear_down(
        self, ids: Iterable[str], *, keep: bool = False, peers: Iterable[RunFolder] = ()
    ) -> list[TeardownReport]:
        """Tear these workspaces down, and before them any that depend on them.

        `peers` are the runs that may have left a workspace which needs one of them.
        """
        doomed = self.with_dependents(ids)
        found = (entry for run in peers if doomed and run != self.run.journal for _, entry in run.entries())
        elsewhere = [entry for entry in found if isinstance(entry, Entry) and not entry.borrowed]
        jobs = [job for workspace in doomed.values() for job in workspace.stop_work()]
        for workspace in doomed.values():
            for traps in workspace.traps:
                traps.disarm()
        for job in jobs:
            job.done.wait()
        reports: list[TeardownReport] = []

        def tear_down_one(key: str) -> bool:
            try:
                reports.append(self._tear_down(doomed[key], keep, elsewhere))
            except OSError as error:
                self.left.append(entry := self._workspaces.pop(key).entry)
                message = explain_failure(self.run.home, entry, str(error))
                reports.append(TeardownReport(key, entry.name, "failed", message))
            return True

        with self._tearing_down:
            for batch in batches([w.entry for key, w in doomed.items() if key in self._workspaces]):
                Schedule(dependents_in(batch), tear_down_one, DEFAULT_JOBS).run()
        self.stop_servers()
        return reports

    def abandon(self) -> None:
        """Stop tearing down, gracefully. What is left stays in the journal."""
        self._abandoned = True
        for workspace in self.all():
            for job in list(workspace.jobs):
                job.interrupt()

    def close(self) -> None:
        from pytest_tfharness.staging import prune

        self.left += [workspace.entry for workspace in self.all()]
        self._workspaces.clear()
        self.stop_servers(list(self.servers))
        self.run.close()
        prune(self.run.home)

    def _tear_down(self, workspace: SupervisedWorkspace, keep: bool, elsewhere: list[Entry]) -> TeardownReport:
        from pytest_tfharness.staging import recycle

        entry, home = workspace.entry, self.run.home
        report, problem = TeardownReport(entry.id, entry.name, notes=workspace.notes), None
        # What depends on this workspace cannot be destroyed later unless this one is still there.
        dependents = [other for other in (*self.left, *elsewhere) if entry.id in other.upstream()]
        blockers = [other.name for other in dependents if may_hold_resources(other)]
        for traps in workspace.traps:
            traps.clear()
        shelved = False
        if entry.reuse and not workspace.accounts.revived:
            shelved = stays_up(workspace, report, {other.entry.id: other.entry for other in self.all()})
            entry.keep = shelved or self.run.settings.keep == "always"
        if shelved:
            report.fate = "kept"
        elif (entry.borrowed or entry.scratch) and not entry.losses:
            pass
        elif keep or entry.keep or any(other.keep for other in dependents):
            entry.keep, report.fate, report.message = True, "kept", how_to_inspect(home, entry)
            Teardown(workspace, report).keep()
        elif self._abandoned:
            problem = "The sweep was interrupted."
        elif blockers:
            problem = f'It was not destroyed, because stack "{blockers[0]}" still depends on it.'
        else:
            try:
                problem = Teardown(workspace, report).run()
            except Exception:
                problem = f"This is a bug in pytest-tfharness:\n{traceback.format_exc()}"
        if problem is not None:
            report.fate, report.message = "failed", explain_failure(home, entry, problem)
            report.addresses = [*remaining(entry), *unaccounted(entry)]
        self.run.discard_spares(workspace.folder / entry.root)
        if report.fate == "destroyed":
            workspace.relaying.overwrites.remove_files_left()
            self.run.journal.discard(entry, lambda tree: recycle(tree, home))
        else:
            entry.problem = report.message if report.fate == "failed" else None
            report.state = workspace.reader.latest
            if not shelved:
                self.left.append(entry)
            with swallowed(OSError):
                workspace.accounts.save()
            if entry.reuse:
                Shelf(RunFolder(workspace.folder.parent)).release(entry.id, self.run.journal)
        if not entry.scratch:
            workspace.mocks.hang_up()
        del self._workspaces[entry.id]
        return report
