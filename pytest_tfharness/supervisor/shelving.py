"""What the supervisor does for a workspace that outlives the run: around each command, and in place of a teardown."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from pytest_tfharness.config.provisioned import after_moves, provisioned_blocks
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.initialiser import InitFailed, read_for_engine
from pytest_tfharness.journal.entry import Entry, Reuse
from pytest_tfharness.journal.leftovers import cannot_reuse, may_hold_resources
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.protocol.messages import RunCommand
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.teardown.teardown import Teardown
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace


@contextlib.contextmanager
def around_command(workspace: SupervisedWorkspace, job: Job, command: RunCommand) -> Iterator[None]:
    if not (reuse := workspace.entry.reuse):
        yield
        return
    if command.spec.provisions or command.spec.name == "plan":
        _destroy_stranded(workspace, reuse, job, command)
    reuse.busy.append(running := (job.started, None))
    try:
        yield
        if reuse.provisioned and command.spec.applies:
            _note_updates(workspace, reuse, command)
    finally:
        # By the file system's own clock, which can lag behind ours.
        os.utime(workspace.folder)
        reuse.busy[reuse.busy.index(running)] = (job.started, workspace.folder.stat().st_mtime)


def _destroy_stranded(workspace: SupervisedWorkspace, reuse: Reuse, job: Job, command: RunCommand) -> None:
    """The engine skips the destroy-time provisioner of an object that is tainted, or whose block an edit has removed.

    An edited one may not remove what the old one would have. A teardown would have run the old one, so such an
    object of an earlier run is destroyed first, as that run had it.
    """
    context = command.context
    with job.holding(workspace.first_command), swallowed(InitFailed, Stopped):
        if workspace.is_continued or not reuse.provisioned:
            workspace.is_continued = True
            return
        configuration = read_for_engine(workspace.engine, context.root, context.env)
        if configuration.has_remote_modules:
            configuration = workspace.init.ensure(job, context).configuration
        provisioned = provisioned_blocks(configuration)
        still = {
            block: said
            for block, said in reuse.provisioned.items()
            if said.items() <= provisioned.get(after_moves(block, configuration.called), {}).items()
        }

        def is_stranded(found: Tracked) -> bool:
            block = without_keys(found.address)
            return found.owner == "ours" and block in reuse.provisioned and (found.tainted or block not in still)

        entry = workspace.entry
        if stranded := [found for ledger in entry.ledgers for found in ledger.objects if is_stranded(found)]:
            whole = [found.address for found in stranded if not found.tainted]
            if whole and (dependents := _waiting_on(workspace)):
                why = (
                    f'an edit has changed the destroy-time provisioner of {whole[0]}, which "{dependents[0]}" may need.'
                )
                raise cannot_reuse(workspace.run.home, entry, why)
            Teardown(workspace, TeardownReport(entry.id, entry.name, notes=workspace.notes)).remove(is_stranded)
        reuse.provisioned, workspace.is_continued = still, True


def _note_updates(workspace: SupervisedWorkspace, reuse: Reuse, command: RunCommand) -> None:
    """That is what the edit would do in production too, so it is only pointed out."""
    for event in CommandOutput(workspace.folder, command.number).events():
        updated = event.type == "apply_complete" and event.action == "update"
        if updated and without_keys(str(event.address)) in reuse.provisioned:
            workspace.notes.append(
                f'stack "{workspace.entry.name}": {event.address} was updated in place, so no provisioner ran. If its'
                " destroy-time provisioner reads a value that changed, it may miss what was first created."
            )


def stays_up(workspace: SupervisedWorkspace, report: TeardownReport, in_use: Mapping[str, Entry]) -> bool:
    """If not, it is to be torn down as any other is. `in_use` has this run's open workspaces, by id."""
    entry, shelf = workspace.entry, RunFolder(workspace.folder.parent)
    if not entry.batch and not entry.losses:
        return False  # No command has ever changed it.
    (teardown := Teardown(workspace, report)).settle()
    if not _waiting_on(workspace):
        if not may_hold_resources(entry):
            return False
        if why := _obstacle(entry, shelf, in_use):
            if workspace.run.settings.keep != "always":
                report.notes.append(f'stack "{entry.name}" is not kept for reuse, since {why}.')
            return False
    for ledger in entry.ledgers:
        teardown.note_what_was_left(ledger)
    return True


def _waiting_on(workspace: SupervisedWorkspace) -> list[str]:
    """The names of the stacks on its shelf that depend on it."""
    shelved = (entry for _, entry in RunFolder(workspace.folder.parent).entries() if isinstance(entry, Entry))
    return [entry.name for entry in shelved if workspace.entry.id in entry.needs]


def _obstacle(entry: Entry, shelf: RunFolder, in_use: Mapping[str, Entry]) -> str | None:
    others = {key: other for key, other in in_use.items() if key != entry.id}
    if why := entry.obstacle_to_reuse():
        return why
    for need in (others[key] for key in entry.needs if key in others):
        shelved = shelf.entry(need.lender or need.id)
        if not isinstance(shelved, Entry) or _obstacle(shelved, shelf, others):
            return f'it needs "{need.name}"'
    return None
