"""The workspaces of one run, and the order in which they are destroyed."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Collection, Iterable, Mapping

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.relay.traps import Traps
from pytest_tfharness.supervisor.advice import failure, how_to_inspect, remaining
from pytest_tfharness.supervisor.backends import Served
from pytest_tfharness.supervisor.cleanup import Cleanup
from pytest_tfharness.supervisor.journal import Entry
from pytest_tfharness.supervisor.launcher import Facilities
from pytest_tfharness.supervisor.messages import Teardown
from pytest_tfharness.supervisor.schedule import DEFAULT_JOBS, Schedule
from pytest_tfharness.supervisor.site import Site


class Custody:
    def __init__(self, facilities: Facilities) -> None:
        self.facilities = facilities
        self.sites: dict[str, Site] = {}
        self.servers: dict[str, Served] = {}
        # Workspaces that stay on disk: kept, failed, or passed over by a sweep.
        self.left: list[Entry] = []
        self._unwanted_servers: set[str] = set()
        self._abandoned = False
        self._retiring = threading.RLock()

    def take(self, entry: Entry, env: Mapping[str, str]) -> Site:
        site = Site(entry, self.facilities, self.serve(entry.server) if entry.server else None, env)
        self.sites[entry.id] = site
        return site

    def serve(self, server: str) -> Served:
        if server not in self.servers:
            from pytest_tfharness.supervisor.state_server import StateServer

            traps = Traps()
            self.servers[server] = Served(StateServer(self.facilities.run.server_folder(server), traps), traps)
        return self.servers[server]

    def stop_servers(self, servers: Iterable[str] = ()) -> None:
        """Stop these state servers, each as soon as no workspace has its state there."""
        with self._retiring:
            self._unwanted_servers.update(servers)
            for server in self._unwanted_servers - {site.entry.server for site in list(self.sites.values())}:
                self._unwanted_servers.remove(server)
                self.servers.pop(server).server.close()
                if all(entry.server != server for entry in self.left):
                    remove_tree(self.facilities.run.server_folder(server))

    def retire(self, ids: Iterable[str], *, keep: bool = False) -> list[Teardown]:
        """Tear these workspaces down, and before them any that depend on them."""
        doomed = self.with_dependents(ids)
        jobs = [job for site in doomed.values() for job in site.stop_work()]
        for site in doomed.values():
            site.launcher.traps.disarm()
            if site.backend.served:
                site.backend.served.traps.disarm()
        for job in jobs:
            job.done.wait()
        reports: list[Teardown] = []

        def retire_one(workspace: str) -> bool:
            reports.append(self._retire(doomed[workspace], keep))
            return True

        with self._retiring:
            doomed = {workspace: site for workspace, site in doomed.items() if workspace in self.sites}
            for batch in _batches([site.entry for site in doomed.values()]):
                dependents: dict[str, list[str]] = {entry.id: [] for entry in batch}
                for entry in batch:
                    for need in dependents.keys() & entry.needs:
                        dependents[need].append(entry.id)
                Schedule(dependents, retire_one, DEFAULT_JOBS).run()
            self.stop_servers()
        return reports

    def abandon(self) -> None:
        """Stop tearing down, gracefully. What is left stays in the journal."""
        self._abandoned = True
        for site in list(self.sites.values()):
            for job in list(site.jobs):
                job.interrupt()

    def close(self) -> None:
        self.stop_servers(list(self.servers))
        self.facilities.close()

    def with_dependents(self, ids: Iterable[str]) -> dict[str, Site]:
        sites = dict(self.sites)
        doomed = {workspace: sites[workspace] for workspace in ids if workspace in sites}
        while more := {w: s for w, s in sites.items() if w not in doomed and doomed.keys() & s.entry.needs}:
            doomed.update(more)
        return doomed

    def _retire(self, site: Site, keep: bool) -> Teardown:
        entry, home = site.entry, self.facilities.home
        report = Teardown(entry.id, entry.name)
        # What depends on this workspace cannot be destroyed later unless this one is still there.
        holders = [other for other in self.left if entry.id in other.needs]
        blockers = [other.name for other in holders if remaining(other) or other.intents]
        site.launcher.traps.clear()
        if site.backend.served:
            site.backend.served.traps.clear()
        if entry.borrowed or entry.scratch:
            pass
        elif keep or entry.keep or any(other.keep for other in holders):
            entry.keep, report.fate, report.message = True, "kept", how_to_inspect(home, entry)
        elif self._abandoned:
            failure(home, entry, report, "The sweep was interrupted.")
        elif blockers:
            failure(
                home,
                entry,
                report,
                f'It was not destroyed, because stack "{blockers[0]}" still depends on it.',
            )
        else:
            try:
                report = Cleanup(site).run()
            except Exception:
                failure(home, entry, report, f"This is a bug in pytest-tfharness:\n{traceback.format_exc()}")
        self.facilities.discard_spares(site.folder / entry.root)
        if report.fate == "destroyed":
            self.facilities.run.discard(entry.id)
        else:
            entry.problem = report.message if report.fate == "failed" else None
            self.left.append(entry)
            with swallowed(OSError):
                site.save()
        del self.sites[entry.id]
        return report


def _batches(entries: Collection[Entry]) -> list[list[Entry]]:
    """Last applied first. A test may pass values between stacks by hand, so only stacks that were applied
    together, as a graph, are known to be safe to destroy together."""
    when = {entry.id: entry.batch or entry.created for entry in entries}
    for _ in entries:
        late = {e.id: when[need] for e in entries for need in e.needs if when.get(need, 0) > when[e.id]}
        if not late:
            break
        when.update(late)
    batches: dict[float, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (when[entry.id], entry.created), reverse=True):
        batches.setdefault(when[entry.id], []).append(entry)
    return list(batches.values())
