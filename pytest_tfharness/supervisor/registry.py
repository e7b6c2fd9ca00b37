"""The workspaces and state servers of one run, and the order in which they are torn down."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from pytest_tfharness.concurrency.schedule import DEFAULT_JOBS, Schedule
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, remove_tree
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import (
    explain_failure,
    how_to_inspect,
    may_hold_resources,
    remaining,
    sweep_command,
    unaccounted,
)
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.relay.armed_faults import ArmedFaults
from pytest_tfharness.supervisor import background, order
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.supervised_workspace import FromTest, HookMaker, Origin, SupervisedWorkspace
from pytest_tfharness.supervisor.teardown.teardown import Teardown

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.state.http_backend import HttpBackend


class Registry:
    def __init__(self, run: RunContext, make_hooks: HookMaker) -> None:
        self.run = run
        self._make_hooks = make_hooks
        self.servers: dict[str, HttpBackend] = {}
        # Workspaces that stay on disk: kept, failed, or passed over by a sweep.
        self.left: list[Entry] = []
        self._workspaces: dict[str, SupervisedWorkspace] = {}
        # For each workspace that could not be added, the report that says why.
        self._not_added: dict[str, TeardownReport] = {}
        self._unwanted_servers: set[str] = set()
        self._abandoned = False
        # The process does not end while this is held.
        self.tearing_down = threading.Lock()
        self._servers_lock = threading.Lock()

    def __getitem__(self, workspace: str) -> SupervisedWorkspace:
        if report := self._not_added.get(workspace):
            raise HarnessError(report.message)
        if not (found := self._workspaces.get(workspace)):
            raise UsageError("that workspace has been torn down.")
        return found

    def all(self) -> list[SupervisedWorkspace]:
        return list(self._workspaces.values())

    def add(self, entry: Entry, env: Mapping[str, str], origin: Origin) -> SupervisedWorkspace:
        self._workspaces[entry.id] = self.supervise(entry, env, origin)
        return self._workspaces[entry.id]

    def supervise(self, entry: Entry, env: Mapping[str, str], origin: Origin) -> SupervisedWorkspace:
        """One that this run does not tear down, unless it is added."""
        server = self.serve(entry.server) if entry.server else None
        return SupervisedWorkspace(
            entry, self.run, server, env, origin, lambda it: self._make_hooks(it, self._workspaces)
        )

    def register(self, entry: Entry, env: Mapping[str, str], *, checks_names: bool) -> None:
        """Add a test's workspace. pytest does not wait for that, so it hears of a failure with its next request."""
        try:
            workspace = self.add(entry, env, FromTest(checks_names))
        except Exception as error:
            message = f'stack "{entry.name}" could not be set up: {background.explain(error)}'
            self._not_added[entry.id] = TeardownReport(entry.id, entry.name, "failed", secrets.mask(message))
            self.left.append(entry)
            return
        workspace.command_journal.save()
        # Made now, it needs no sync of its own: the first durable save of the entry beside it does that.
        private_folder(workspace.folder / "commands")

    def serve(self, server: str) -> HttpBackend:
        from pytest_tfharness.supervisor.state.http_backend import HttpBackend, Snapshots

        if server not in self.servers:
            self.servers[server] = HttpBackend(Snapshots(self.run.journal.server_folder(server)), ArmedFaults())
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
        found = order.with_dependents(known.keys() & ids, {key: it.entry.needs for key, it in known.items()})
        return {key: workspace for key, workspace in known.items() if key in found}

    def tear_down(
        self, ids: Iterable[str], *, keep: bool = False, peers: Iterable[RunFolder] = ()
    ) -> list[TeardownReport]:
        """Tear these workspaces down, and before them any that depend on them.

        `peers` are the runs that may have left a workspace which needs one of them. Whatever goes wrong, each
        workspace gets a report.
        """
        ids = list(ids)
        doomed = self.with_dependents(ids)
        reports = [report for key in ids if (report := self._not_added.pop(key, None))]
        try:
            self._tear_down_all(doomed, keep, peers, reports)
        except BaseException as error:
            reports += self.give_up(doomed, error)
        with background.noting("stopping a state server"):
            self.stop_servers()
        if unreported := background.take_unreported():
            reports.append(TeardownReport("", "", "failed", unreported))
        return reports

    def give_up(self, ids: Iterable[str], error: BaseException) -> list[TeardownReport]:
        """Leave for a sweep those of these workspaces that are still open, because of an error that nobody expected."""
        reports = []
        with self.tearing_down:
            for workspace in filter(None, map(self._workspaces.get, list(ids))):
                reports.append(report := TeardownReport(workspace.entry.id, workspace.entry.name))
                self._fail(workspace.entry, report, background.explain(error))
                self._put_away(workspace, report)
        if not reports:
            background.note("a teardown", error)
        return reports

    def abandon(self) -> None:
        """Stop tearing down, gracefully. What is left stays in the journal."""
        self._abandoned = True
        for workspace in self.all():
            for job in list(workspace.jobs):
                job.interrupt()

    def close(self) -> None:
        from pytest_tfharness.staging.spares import prune

        self.left += [workspace.entry for workspace in self.all()]
        self._workspaces.clear()
        self.stop_servers(list(self.servers))
        self.run.close()
        prune(self.run.home)

    def _tear_down_all(
        self,
        doomed: Mapping[str, SupervisedWorkspace],
        keep: bool,
        peers: Iterable[RunFolder],
        reports: list[TeardownReport],
    ) -> None:
        jobs = [job for workspace in doomed.values() for job in workspace.stop_work()]
        for workspace in doomed.values():
            for faults in workspace.faults:
                faults.disarm()
        for job in jobs:
            job.done.wait()
        found = (entry for run in peers if doomed and run != self.run.journal for _, entry in run.entries())
        elsewhere = [entry for entry in found if isinstance(entry, Entry) and not entry.borrowed]

        def tear_down_one(key: str) -> bool:
            workspace = doomed[key]
            report = TeardownReport(key, workspace.entry.name, notes=workspace.notes)
            with self._reporting(workspace.entry, report):
                self._tear_down(workspace, report, keep, elsewhere)
            self._put_away(workspace, report)
            reports.append(report)
            return True

        with self.tearing_down:
            for batch in order.batches([w.entry for key, w in doomed.items() if key in self._workspaces]):
                Schedule(batch, tear_down_one, DEFAULT_JOBS).run()

    def _tear_down(
        self, workspace: SupervisedWorkspace, report: TeardownReport, keep: bool, elsewhere: list[Entry]
    ) -> None:
        entry = workspace.entry
        # What depends on this workspace cannot be destroyed later unless this one is still there.
        dependents = [other for other in (*self.left, *elsewhere) if entry.id in other.upstream()]
        blockers = [other.name for other in dependents if other.problem or may_hold_resources(other)]
        for faults in workspace.faults:
            faults.clear()
        if any(hook.stays_up(report) for hook in workspace.hooks):
            entry.keep, report.fate = True, "kept"
            return
        if (entry.borrowed or entry.scratch) and not entry.losses:
            return
        if keep or entry.keep or any(other.keep for other in dependents):
            entry.keep, report.fate, report.message = True, "kept", how_to_inspect(self.run.home, entry)
            self.left.append(entry)
            Teardown(workspace, report).keep()
        elif self._abandoned:
            self._fail(entry, report, "The sweep was interrupted.")
        elif blockers:
            self._fail(entry, report, f'It was not destroyed, because stack "{blockers[0]}" still depends on it.')
        elif (problem := Teardown(workspace, report).run()) is not None:
            self._fail(entry, report, problem)

    def _put_away(self, workspace: SupervisedWorkspace, report: TeardownReport) -> None:
        """Delete the folder of a workspace that was destroyed, or else record why it stays."""
        entry, run = workspace.entry, self.run
        with self._reporting(entry, report):
            run.discard_spares(workspace.folder / entry.root)
            workspace.test_gone()
            workspace.large_stack.close()
        if report.fate == "destroyed":
            try:
                from pytest_tfharness.staging.spares import recycle

                workspace.relaying.overwrites.remove_files_left()
                run.journal.discard(entry, lambda tree: recycle(tree, run.home))
            except BaseException as error:
                what = f'stack "{entry.name}" was destroyed, but its folder {workspace.folder} could not be removed.'
                report.fate, report.message = "failed", secrets.mask(f"{what}\n{background.explain(error)}")
        else:
            with self._reporting(entry, report):
                entry.problem = report.message if report.fate == "failed" else None
                with swallowed(OSError):
                    workspace.command_journal.save()
                report.state = workspace.reader.latest
                if entry.kept_in:
                    RunFolder(workspace.folder.parent).give_back(entry.id, run.journal)
        del self._workspaces[entry.id]

    @contextlib.contextmanager
    def _reporting(self, entry: Entry, report: TeardownReport) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._fail(entry, report, background.explain(error))

    def _fail(self, entry: Entry, report: TeardownReport, cause: str) -> None:
        """The workspace stays for a sweep, and so does all that it depends on. An earlier failure is the one told."""
        if report.fate == "failed":
            return
        try:
            report.addresses = [*remaining(entry), *unaccounted(entry)]
            message = explain_failure(self.run.home, entry, cause)
        except Exception:
            # The error that brought us here may lie in the entry itself.
            retry = sweep_command(self.run.home, "sweep", "--yes", entry.id)
            message = secrets.mask(f'teardown of stack "{entry.name}" failed.\n\n{cause}\nTo retry, run:\n  {retry}')
        report.fate, report.message, entry.problem, entry.keep = "failed", message, message, False
        if all(other is not entry for other in self.left):
            self.left.append(entry)
