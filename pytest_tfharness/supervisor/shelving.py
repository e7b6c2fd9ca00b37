"""Which reusable workspaces stay up for the next run."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import may_hold_resources
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.teardown.teardown import Teardown
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace


def stays_up(workspace: SupervisedWorkspace, report: TeardownReport, in_use: Mapping[str, Entry]) -> bool:
    """If not, it is to be torn down as any other is. `in_use` has this run's open workspaces, by id."""
    entry, shelf = workspace.entry, RunFolder(workspace.folder.parent)
    if not entry.batch and not entry.losses:
        return False  # No command has ever changed it.
    Teardown(workspace, report).settle()
    waiting = (other for _, other in shelf.entries() if isinstance(other, Entry))
    if any(entry.id in other.needs for other in waiting):
        return True
    if not may_hold_resources(entry):
        return False
    if why := _obstacle(entry, shelf, in_use):
        report.notes.append(f'stack "{entry.name}" is not kept for reuse, since {why}.')
    return not why


def _obstacle(entry: Entry, shelf: RunFolder, in_use: Mapping[str, Entry]) -> str | None:
    others = {key: other for key, other in in_use.items() if key != entry.id}
    # Once an edit drops it from the source, the next apply would destroy it.
    if spared := entry.spared():
        return f"it holds {spared[0]}, which it did not create"
    for need in (others[key] for key in entry.needs if key in others):
        shelved = shelf.entry(need.lender or need.id)
        if not isinstance(shelved, Entry) or _obstacle(shelved, shelf, others):
            return f'it needs "{need.name}"'
    return None
