"""The shared stacks that this run applied, which stay up for as long as another process may want them."""

from __future__ import annotations

import threading
import time

from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace


class SharedStacks:
    def __init__(self, registry: Registry, group: Group) -> None:
        self._registry = registry
        self._group = group
        self._membership = group.join(f"supervisor-{registry.run.journal.folder.name}") if group.workers else None
        # By workspace: the stack's key in the group, and whether its apply succeeded.
        self._keys: dict[str, str] = {}
        self._applied: dict[str, bool] = {}
        self._finishing = threading.Lock()

    def add(self, workspace: str, key: str) -> None:
        self._keys[workspace] = key
        self._registry[workspace].large_stack.is_lent = True

    def may_feed(self, workspace: str) -> list[SupervisedWorkspace]:
        """The open workspaces that this one could take values from. A shared stack takes none from a test's own."""
        shared = [other for other in self._registry.all() if other.entry.id in self._keys or other.entry.borrowed]
        return shared if workspace in self._keys else self._registry.all()

    def note_apply(self, workspace: str, ok: bool) -> None:
        if workspace in self._keys:
            self._applied[workspace] = ok

    def finish(self, extent: str, *, keep: bool) -> list[TeardownReport]:
        """Tear down the "shared" stacks, once no other process can want them, or "everything", those last."""
        registry = self._registry
        entries = [workspace.entry for workspace in registry.all()]
        # A borrowed stack stays to the end too: a shared one of ours may depend on it, and would go with it.
        last = {entry.id for entry in entries if entry.id in self._keys or entry.borrowed}
        first = set(registry.with_dependents(last)) if extent == "shared" else {entry.id for entry in entries}
        reports = registry.tear_down(first - last, keep=keep)
        with self._finishing:
            try:
                self._tear_down_in_turn(keep, reports)
            except BaseException as error:
                # Another worker may still be using them.
                reports += registry.give_up(last & self._keys.keys(), error)
                self._keys.clear()
            return reports + registry.tear_down(last, keep=keep)

    def _tear_down_in_turn(self, keep: bool, reports: list[TeardownReport]) -> None:
        group = self._group
        if self._membership:
            self._membership.leave()
        while self._keys and group.in_use():
            self._publish_for_dead_worker()
            time.sleep(0.02)
        for key, record in group.records().items() if self._keys else ():
            if record["workspace"] in self._keys:
                reports += self._registry.tear_down([record["workspace"]], keep=keep, peers=group.runs())
                del self._keys[record["workspace"]]
                group.withdraw(key)
            while self._keys and group.record(key) and RunFolder(group.home.runs / record["run"]).live:
                time.sleep(0.02)

    def _publish_for_dead_worker(self) -> None:
        """The apply of a shared stack goes on when its worker dies, since the others are waiting for it."""
        for workspace in self._registry.all():
            entry, key = workspace.entry, self._keys.get(workspace.entry.id)
            if not key or workspace.jobs:
                continue
            if entry.id in self._applied:
                failed = HarnessError(f'the apply of shared stack "{entry.name}" failed.')
                self._group.publish(key, None if self._applied[entry.id] else failed)
            elif not self._group.shared_file(key, "outcome").exists():
                # Nothing was applied, so the next worker that wants the stack can do it.
                self._group.withdraw(key)
                del self._keys[entry.id]
