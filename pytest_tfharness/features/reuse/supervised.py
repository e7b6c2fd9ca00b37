"""What the supervisor does for a workspace that outlives the run: around each command, and in place of a teardown."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Collection, Iterator, Mapping

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.initialiser import InitFailed, read_for_engine
from pytest_tfharness.features.reuse import authors
from pytest_tfharness.features.reuse.provisioned_blocks import after_moves
from pytest_tfharness.features.reuse.provisioner_files import first_edit, provisioner_inputs
from pytest_tfharness.features.reuse.record import Reuse, obstacle_to_reuse
from pytest_tfharness.journal import path_record
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.ledger import DestroyInputs
from pytest_tfharness.journal.leftovers import cannot_reuse, may_hold_resources
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.addresses import is_data, without_keys
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.notes import Note
from pytest_tfharness.model.state import State, stored_objects
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.hooks import EngineRun, SupervisorHooks
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.supervised_workspace import Neighbours, SupervisedWorkspace
from pytest_tfharness.supervisor.teardown.destroyer import Destroyer
from pytest_tfharness.supervisor.teardown.teardown import Teardown

_IF_SETTINGS_CHANGED = (
    "In a test, put the settings back, or start afresh with `tfharness sweep`. If you know that the provider can still"
    " reach the resource, give pytest --tfh-ignore-environment once."
)


class SupervisedReuse(SupervisorHooks):
    def __init__(self, workspace: SupervisedWorkspace, neighbours: Neighbours) -> None:
        reuse = workspace.entry.part(Reuse)
        assert reuse is not None
        self._reuse = reuse
        self._workspace = workspace
        self._neighbours = neighbours
        self._store = RunFolder(workspace.folder.parent)
        # True once this run has applied, and so has dealt with what the earlier one left.
        self._continued = False
        self._lock = threading.Lock()
        workspace.history.inherit(_IF_SETTINGS_CHANGED)

    def around_command(self, job: Job, command: RunCommand, proceed: Callable[[RunCommand], None]) -> None:
        spec, tree, root = command.spec, self._workspace.folder / "tree", command.context.root
        if spec.provisions or spec.name == "plan":
            with job.holding(self._lock), swallowed(InitFailed, Stopped):
                if self._reuse.provisioned and not self._continued:
                    self._destroy_stranded(job, command)
                self._continued |= spec.provisions
        # A twin has a copy of its own, which no later run takes up. A wrapper's hooks can run with any command.
        may_write = root.is_relative_to(tree) and (
            spec.configures or spec.changes_folder or self._workspace.entry.wrapper
        )
        with authors.command_running(tree, root, applies=spec.provisions) if may_write else contextlib.nullcontext():
            proceed(command)
        if self._reuse.provisioned and spec.applies:
            self._note_updates(command)

    @contextlib.contextmanager
    def around_engine(self, run: EngineRun) -> Iterator[None]:
        """A file that the test changes between two applies keeps the digest that it had at the first."""
        if run.command.spec.provisions and not run.job.teardown:
            with run.job.holding(self._lock):
                known, now = self._reuse.provisioned, self._inputs_now(run.configuration)
                self._reuse.provisioned = known | {block: known.get(block, {}) | it for block, it in now.items()}
        yield

    def state_read(self, state: State) -> None:
        if provisioned := self._reuse.provisioned:
            first = (found.address for found in stored_objects(state) if found.instance.get("create_before_destroy"))
            self._reuse.created_first = [address for address in first if without_keys(address) in provisioned]

    def stays_up(self, report: TeardownReport) -> bool:
        """A sweep destroys it like any other."""
        if self._workspace.reopening:
            return False
        if self._is_worth_keeping(report):
            return True
        self._workspace.entry.keep = self._workspace.run.settings.keep == "always"
        return False

    def _is_worth_keeping(self, report: TeardownReport) -> bool:
        workspace, entry = self._workspace, self._workspace.entry
        if not entry.applied_at and not entry.losses:
            return False  # No command has ever changed it.
        (teardown := Teardown(workspace, report)).tidy()
        if not self._dependents():
            if not may_hold_resources(entry):
                return False
            in_use = {other.entry.id: other.entry for other in list(self._neighbours.values())}
            if why := _obstacle(entry, self._store, in_use):
                if workspace.run.settings.keep != "always":
                    report.notes.append(Note(f'stack "{entry.name}" is not kept for reuse, since {why}.'))
                return False
        for ledger in entry.ledgers:
            teardown.note_what_was_left(ledger)
        return True

    def _destroy_stranded(self, job: Job, command: RunCommand) -> None:
        """Destroy, as the earlier run had it, each object whose destroy-time provisioner would not run as it was.

        The engine skips that of an object which is tainted, or whose block an edit has removed. One whose text or files
        were edited may not remove what the old one would have. This is looked at until the run's first apply, since
        the test may write such a file after a plan.
        """
        workspace, entry, reuse, context = self._workspace, self._workspace.entry, self._reuse, command.context
        configuration = read_for_engine(workspace.engine, context.root, context.env)
        if configuration.has_remote_modules:
            configuration = workspace.init.ensure(job, context).configuration
        now, applying = self._inputs_now(configuration), command.spec.provisions
        edits = {
            block: first_edit(then, now.get(after_moves(block, configuration.called), {}), applying=applying)
            for block, then in reuse.provisioned.items()
        }
        still = {block: then for block, then in reuse.provisioned.items() if edits[block] is None}

        def is_stranded(found: Tracked) -> bool:
            block = without_keys(found.address)
            return found.owner == "ours" and block in reuse.provisioned and (found.tainted or block not in still)

        if stranded := [found for ledger in entry.ledgers for found in ledger.objects if is_stranded(found)]:
            whole = [found.address for found in stranded if not found.tainted]
            causes = [
                f"{file} was edited, and the destroy-time provisioner of {address} could read it."
                for address in whole
                if (file := edits[without_keys(address)])
            ]
            if whole and (dependents := self._dependents()):
                why = f"an edit has changed the destroy-time provisioner of {whole[0]}, which"
                raise cannot_reuse(
                    workspace.run.home, entry, " ".join([why, f'"{dependents[0]}" may need.', *causes[:1]])
                )
            workspace.notes += [Note(f'stack "{entry.name}": {cause}') for cause in causes[:1]]
            _destroy_some(workspace, is_stranded)
        reuse.provisioned = still

    def _inputs_now(self, configuration: Configuration) -> dict[str, dict[str, str]]:
        """What the destroy-time provisioners could read. The configuration may be that of a twin."""
        if not configuration.destroy_provisioners:
            return {}
        folder = self._workspace.folder
        tree = folder / configuration.root.relative_to(folder).parts[0]
        files = authors.listed(tree, configuration.root).files
        return provisioner_inputs(configuration, tree, files, path_record.recorded(folder).values())

    def _note_updates(self, command: RunCommand) -> None:
        """That is what the edit would do in production too, so it is only pointed out."""
        workspace = self._workspace
        for event in CommandOutput(workspace.folder, command.number).events():
            updated = event.type == "apply_complete" and event.action == "update"
            if updated and without_keys(str(event.address)) in self._reuse.provisioned:
                text = (
                    f'stack "{workspace.entry.name}": {event.address} was updated in place, so no provisioner ran. If'
                    " its destroy-time provisioner reads a value that changed, it may miss what was first created."
                )
                workspace.notes.append(Note(text))

    def _dependents(self) -> list[str]:
        """The names of the stacks in the store that depend on it."""
        stored = (entry for _, entry in self._store.entries() if isinstance(entry, Entry))
        return [entry.name for entry in stored if self._workspace.entry.id in entry.needs]


def _destroy_some(workspace: SupervisedWorkspace, wanted: Callable[[Tracked], bool]) -> None:
    """Destroy objects with the inputs that made them, and then come back to the current copy."""
    entry = workspace.entry
    teardown = Teardown(workspace, TeardownReport(entry.id, entry.name, notes=workspace.notes))
    current = teardown.commands_for("default", DestroyInputs(entry.generation, entry.root))

    def destroy() -> None:
        for ledger in teardown.ledgers():
            if addresses := [found.address for found in ledger.objects if wanted(found)]:
                commands = teardown.commands_for(ledger.workspace, ledger.inputs)
                _require_no_dependents(commands.state(), addresses)
                Destroyer(commands, ledger, commands.enter()).remove(addresses)
                commands.note(f"destroyed first, to run a destroy-time provisioner: {', '.join(addresses)}")

    try:
        with workspace.working(teardown.job):
            teardown.within_hooks(destroy, whole=False)
    except HarnessError as error:
        why = f"what an earlier run made with a destroy-time provisioner cannot be destroyed first.\n\n{error}\n"
        raise cannot_reuse(workspace.run.home, entry, why) from None
    finally:
        entry.restored = None
        current.return_to_copy()


def _obstacle(entry: Entry, store: RunFolder, in_use: Mapping[str, Entry]) -> str | None:
    others = {key: other for key, other in in_use.items() if key != entry.id}
    if why := obstacle_to_reuse(entry):
        return why
    for need in (others[key] for key in entry.needs if key in others):
        stored = store.entry(need.lender or need.id)
        if not isinstance(stored, Entry) or _obstacle(stored, store, others):
            return f'it needs "{need.name}"'
    return None


def _require_no_dependents(state: State, addresses: Collection[str]) -> None:
    """A destroy would take them along, and one may be what the user is reusing the workspace for."""
    for found in stored_objects(state):
        needed = [a for a in addresses if without_keys(a) in found.instance.get("dependencies", ())]
        if needed and found.address not in addresses and not is_data(found.address):
            raise HarnessError(
                f"{found.address} depends on {needed[0]}, and would go with it. If you have renamed that, add a `moved`"
                " block. Otherwise, first run once with the old provisioner and a `count` of 0."
            )
