"""What the supervisor does for a workspace that outlives the run: around each command, and in place of a teardown."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from pytest_tfharness.config.provisioned import after_moves
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.initialiser import InitFailed, read_for_engine
from pytest_tfharness.journal.entry import Entry, Reuse
from pytest_tfharness.journal.leftovers import cannot_reuse, may_hold_resources
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.provisioned import inputs_now
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace
from pytest_tfharness.supervisor.teardown.teardown import Teardown


@contextlib.contextmanager
def around_command(workspace: SupervisedWorkspace, job: Job, command: RunCommand) -> Iterator[None]:
    if not (reuse := workspace.entry.reuse):
        yield
        return
    if command.spec.provisions or command.spec.name == "plan":
        _destroy_stranded(workspace, reuse, job, command)
    from pytest_tfharness.staging import authors

    spec, tree, root = command.spec, workspace.folder / "tree", command.context.root
    # A twin has a copy of its own, which no later run takes up. A wrapper's hooks can run with any command.
    may_write = root.is_relative_to(tree) and (spec.configures or spec.changes_folder or workspace.entry.wrapper)
    with authors.command_running(tree, root, applies=spec.provisions) if may_write else contextlib.nullcontext():
        yield
    if reuse.provisioned and spec.applies:
        _note_updates(workspace, reuse, command)


def _destroy_stranded(workspace: SupervisedWorkspace, reuse: Reuse, job: Job, command: RunCommand) -> None:
    """The engine skips the destroy-time provisioner of an object that is tainted, or whose block an edit has removed.

    One whose text or files were edited may not remove what the old one would have. A teardown would have run the old
    one, so such an object of an earlier run is destroyed first, as that run had it. This is looked at until the run's
    first apply, since the test may write such a file after a plan.
    """
    from pytest_tfharness.staging import first_edit

    context = command.context
    with job.holding(workspace.first_command), swallowed(InitFailed, Stopped):
        if workspace.is_continued or not reuse.provisioned:
            workspace.is_continued |= command.spec.provisions
            return
        configuration = read_for_engine(workspace.engine, context.root, context.env)
        if configuration.has_remote_modules:
            configuration = workspace.init.ensure(job, context).configuration
        now, applying = inputs_now(workspace.folder, configuration), command.spec.provisions
        edits = {
            block: first_edit(then, now.get(after_moves(block, configuration.called), {}), applying=applying)
            for block, then in reuse.provisioned.items()
        }
        still = {block: then for block, then in reuse.provisioned.items() if edits[block] is None}

        def is_stranded(found: Tracked) -> bool:
            block = without_keys(found.address)
            return found.owner == "ours" and block in reuse.provisioned and (found.tainted or block not in still)

        entry = workspace.entry
        if stranded := [found for ledger in entry.ledgers for found in ledger.objects if is_stranded(found)]:
            whole = [found.address for found in stranded if not found.tainted]
            causes = [
                f"{file} was edited, and the destroy-time provisioner of {address} could read it."
                for address in whole
                if (file := edits[without_keys(address)])
            ]
            if whole and (dependents := _waiting_on(workspace)):
                why = (
                    f'an edit has changed the destroy-time provisioner of {whole[0]}, which "{dependents[0]}" may need.'
                )
                raise cannot_reuse(workspace.run.home, entry, " ".join([why, *causes[:1]]))
            workspace.notes += [f'stack "{entry.name}": {cause}' for cause in causes[:1]]
            Teardown(workspace, TeardownReport(entry.id, entry.name, notes=workspace.notes)).remove(is_stranded)
        reuse.provisioned, workspace.is_continued = still, applying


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
    if not entry.applied_at and not entry.losses:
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
