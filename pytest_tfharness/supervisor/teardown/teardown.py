"""The order of one workspace's teardown: take stock, delete what no state holds, and then empty each state."""

from __future__ import annotations

import contextlib
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal import losses
from pytest_tfharness.journal.entry import Loss
from pytest_tfharness.journal.ledger import DestroyInputs, Ledger
from pytest_tfharness.journal.leftovers import may_hold_resources, remaining, unaccounted
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.errors import HarnessError, StateUnreadable
from pytest_tfharness.model.events import parse_events
from pytest_tfharness.model.notes import LEFT_BEHIND
from pytest_tfharness.model.state import State, count, managed, parse_state
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.protocol.requests import Context
from pytest_tfharness.supervisor.commands.inert import acts_on_destroy
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace
from pytest_tfharness.supervisor.teardown.destroyer import Destroyer, put_back_alone, put_back_with_the_rest
from pytest_tfharness.supervisor.teardown.reachable import empty_within_reach, look_at_state
from pytest_tfharness.supervisor.teardown.recovery import Recovery
from pytest_tfharness.supervisor.teardown.teardown_commands import TeardownCommands

_LINES_SHOWN = 10


class Teardown:
    def __init__(self, workspace: SupervisedWorkspace, report: TeardownReport) -> None:
        self._workspace = workspace
        self._entry = workspace.entry
        self.job = Job(workspace.run, timeout=workspace.run.settings.cleanup_timeout, teardown=True)
        self.report = report
        self.causes: list[str] = []
        # True if all that is left of ours will go with the workspace's folder.
        self._goes_with_folder = False
        # The configuration that made the objects of the ledger which was last updated.
        self._entered: Configuration | None = None
        # Read now, since teardown undoes edits to the copy and blanks its `import` blocks.
        self._imports = workspace.command_journal.imports_in(self.commands_for("default", None).context)

    def run(self) -> str | None:
        """Returns None if nothing is left. Otherwise it returns why, which is "" if the entry says it all."""
        entry, workspace = self._entry, self._workspace
        with workspace.working(self.job):
            workspace.relaying.drain(self.job)
            ledgers = self.ledgers()
            self.within_hooks(lambda: self._destroy(ledgers), whole=True)
        for outcome in self.job.outcomes:
            output = CommandOutput(workspace.folder, outcome.number)
            streams = output.for_report()
            self.report.outcomes.append(replace(outcome, output=streams))
        if self.causes or (remaining(entry) and not self._goes_with_folder) or unaccounted(entry):
            return "\n\n".join(dict.fromkeys([*self.causes, *self._continued_provisioners()]))
        for ledger in ledgers:
            self.note_what_was_left(ledger)
        return None

    def _continued_provisioners(self) -> Iterator[str]:
        """Under `on_failure = continue` the engine reports no error, so what they printed is the only cause."""
        for outcome in (outcome for outcome in self.job.outcomes if outcome.ok):
            output = CommandOutput(self._workspace.folder, outcome.number)
            events = parse_events(output.for_report()[0].content)
            for address in dict.fromkeys(event.address for event in events if event.type == "provision_errored"):
                said = [e["hook"]["output"] for e in events if e.type == "provision_progress" and e.address == address]
                yield "\n  ".join([f"The provisioner of {address} printed:", *said[-_LINES_SHOWN:]])
                yield from filter(None, [self._workspace.isolation.explanation(output, 0, teardown=False)])

    def keep(self) -> None:
        """Note whose each object is now, so that a sweep can tell it from what the user then does by hand."""
        with self._workspace.working(self.job):
            for ledger in self.ledgers() if self._workspace.store.private else ():
                commands = self.commands_for(ledger.workspace, ledger.inputs)
                with swallowed(HarnessError, OSError):
                    self._workspace.command_journal.update_ledger(ledger, commands.state(), self._imports)

    def tidy(self) -> None:
        """For a workspace that stays up: delete only what no state holds, which the next run would trip on."""
        entry, workspace = self._entry, self._workspace
        if not (entry.losses or entry.killed or any(ledger.intents for ledger in entry.ledgers)):
            self.keep()
            return
        with workspace.working(self.job), self._noting_failure():
            workspace.relaying.drain(self.job)
            self.within_hooks(lambda: self._delete_lost(self.ledgers()), whole=False)
        if self.causes:
            self.commands_for("default", None).note(
                f"cleaning up after a killed command failed: {self.causes[0]}", LEFT_BEHIND
            )

    def within_hooks(self, proceed: Callable[[], None], *, whole: bool) -> None:
        for hook in reversed(self._workspace.hooks):
            proceed = partial(hook.around_teardown, self, proceed, whole=whole)
        proceed()

    def latest_context(self) -> Context:
        workspace, inputs = self._workspace, self._entry.latest_inputs()
        self.commands_for("default", inputs).return_to_copy()
        env = workspace.command_journal.original_env_of(inputs)
        return Context(workspace.folder / self._entry.root, env, attachments=inputs.attachments)

    def may_hold_resources(self) -> bool:
        """The states are read too, since a ledger does not know yet of what was made by hand."""
        with swallowed(HarnessError, OSError):
            return any(
                may_hold_resources(self._entry) or managed(self.commands_for(ledger.workspace, None).state())
                for ledger in self.ledgers()
            )
        return True

    def _delete_lost(self, ledgers: list[Ledger]) -> None:
        ready = [ledger for ledger in ledgers if self._update_ledger(ledger)]
        for ledger in ready if self._entry.killed and not self._workspace.store.private else ():
            # This needs the lock, and so breaks one that a killed command of ours still holds.
            self.commands_for(ledger.workspace, ledger.inputs).run("plan", "-input=false", "-json", "-refresh=false")
        for loss in self._entry.losses[::-1]:
            recovery = self._recover(loss, ready)
            # Their provisioners may not have finished, so the next apply must not take them for whole.
            for ledger in [ledger for ledger in ready if recovery.returned and ledger.workspace == loss.workspace]:
                commands = self.commands_for(ledger.workspace, ledger.inputs)
                Destroyer(commands, ledger, commands.enter()).remove(recovery.returned)
            self._conclude(loss, recovery)
        if not self.causes:
            self._entry.killed.clear()

    def _destroy(self, ledgers: list[Ledger]) -> None:
        ready = [ledger for ledger in ledgers if self._update_ledger(ledger)]
        if self._needs_no_engine(ledgers):
            self._goes_with_folder = True
            return
        # What a kill lost is newer than what the state holds, and may depend on that.
        recoveries = {id(loss): self._recover(loss, ready) for loss in reversed(self._entry.losses)}
        for ledger in ready:
            with self._noting_failure():
                self._empty(ledger)
        for loss in list(self._entry.losses):
            self._conclude(loss, recoveries.get(id(loss)))

    def _needs_no_engine(self, ledgers: list[Ledger]) -> bool:
        """Whether a destroy would only empty the state, unseen. Anything out of the ordinary gets the engine."""
        entry = self._entry
        if len(ledgers) != 1 or self.causes or entry.losses or entry.killed or unaccounted(entry):
            return False
        (ledger,) = ledgers
        if ledger.set_aside or ledger.dropped or ledger.provisioned or ledger.objects != ledger.created():
            return False
        if not (configuration := self._entered):
            return False
        state = self._workspace.reader.as_last_read()
        return self._workspace.is_inert(configuration, state) and not acts_on_destroy(configuration, state)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except (HarnessError, OSError) as error:
            self.causes.append(str(error))

    def commands_for(self, named: str, inputs: DestroyInputs | None) -> TeardownCommands:
        return TeardownCommands(
            self._workspace, self.job, named, inputs or self._entry.latest_inputs(), self.report.notes
        )

    def ledgers(self) -> list[Ledger]:
        """Last used first, with one for each named workspace that was made without us."""
        entry = self._entry
        # Nothing in the state of a borrowed or a scratch workspace is ours.
        if entry.borrowed or entry.scratch:
            return []
        for named in self._workspace.store.named_workspaces():
            if not entry.ledger_of(named):
                entry.ledgers.insert(0, Ledger(named))
        return entry.ledgers[::-1]

    def _update_ledger(self, ledger: Ledger) -> bool:
        """Says whether the ledger now agrees with its state."""
        workspace, commands = self._workspace, self.commands_for(ledger.workspace, ledger.inputs)
        unsaved = workspace.command_journal.unsaved_states()
        held = ledger.addresses("ours", "imported", "doubtful")
        concerns_us = held or ledger.intents or ledger.set_aside or ledger.dropped or unsaved
        if not workspace.store.readable and not concerns_us and not (ledger.inputs and ledger.inputs.has_applied):
            return False
        with self._noting_failure():
            if concerns_us or not workspace.store.private:
                self._entered = commands.enter()
                self._imports.update(self._entered.imports)
            state = self._whole_state(ledger, commands)
            workspace.command_journal.update_ledger(ledger, state, self._imports)
            # Entering the inputs may have moved a copy.
            for digest, path in workspace.command_journal.unsaved_states().items():
                if ledger.unsaved.get(digest):
                    self._rescue(path, ledger, commands)
            if self._entry.destroy_imported:
                ledger.reassign("imported", "ours")
            return True
        return False

    def _whole_state(self, ledger: Ledger, commands: TeardownCommands) -> State:
        """Put the last good state back if the file has lost resources since. Nothing is overwritten unkept."""
        last_good = self._workspace.store.last_good(ledger.workspace)
        if not last_good or not last_good.copy.exists():
            return commands.state()
        with swallowed(StateUnreadable):
            state = commands.state()
            if not ledger.lost_from(state) or not managed(state).keys() <= {was.address for was in ledger.objects}:
                return state
        if last_good.path.exists():
            shutil.copyfile(last_good.path, self._workspace.folder / f"damaged-{time.time_ns()}.tfstate")
        last_good.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(last_good.path, last_good.copy.read_bytes())
        commands.note("the state file was damaged, so teardown used the last good copy")
        return commands.state()

    def _rescue(self, path: Path, ledger: Ledger, commands: TeardownCommands) -> None:
        """Store the unsaved state if it has all that the backend has, and all that it adds is known to be lost."""
        own = [loss for loss in self._entry.losses if loss.workspace == ledger.workspace]
        if not own:
            return
        if not (content := self._workspace.reader.in_clear(self.job, commands.context, path)):
            return
        unsaved, held = parse_state(content, str(path)), managed(commands.state()).keys()
        added = managed(unsaved).keys() - held
        if not held < managed(unsaved).keys() or ledger.lineage not in ("", unsaved.lineage):
            return
        lost = added & {address for loss in own for address in loss.unrecorded}
        commands.push(content, known_ours=sorted(lost), force=True)
        path.rename(path.with_suffix(".pushed"))
        for loss in own:
            loss.closed += [r.number for r in losses.held_by(unsaved, Recovery(commands, loss).open, lost)]

    def _recover(self, loss: Loss, ready: list[Ledger]) -> Recovery:
        commands = self.commands_for(loss.workspace, loss.inputs)
        recovery = Recovery(commands, loss)
        ledger = next((ledger for ledger in ready if ledger.workspace == loss.workspace), None)
        with self._noting_failure():
            if recovery.open and ledger and not loss.own_state:
                holder = self.commands_for(ledger.workspace, ledger.inputs)
                provisioned = holder.enter().destroy_provisioners
                recovery.close_updates(state := holder.state(), ledger.addresses("ours"))
                # With another configuration or other variables, an address could lead to another account.
                if holder.inputs.same_as(loss.inputs):
                    recovery.put_back(state, provisioned)
                if recovery.open:
                    look_at_state(holder, ledger)
            recovery.delete()
        return recovery

    def _empty(self, ledger: Ledger) -> None:
        real_backend = not self._workspace.store.readable
        held = ledger.addresses("ours") or (real_backend and ledger.addresses("imported"))
        if held or ledger.set_aside or ledger.dropped:
            commands = self.commands_for(ledger.workspace, ledger.inputs)
            destroyer = Destroyer(commands, ledger, commands.enter())
            put_back_with_the_rest(commands, ledger)
            empty_within_reach(commands, ledger, destroyer)
        while ledger.dropped:
            drop = ledger.dropped[-1]
            ledger.inputs = drop.inputs
            commands = self.commands_for(ledger.workspace, drop.inputs)
            destroyer = Destroyer(commands, ledger, commands.enter())
            put_back_alone(commands, ledger, drop)
            empty_within_reach(commands, ledger, destroyer)

    def _conclude(self, loss: Loss, earlier: Recovery | None) -> None:
        commands = self.commands_for(loss.workspace, loss.inputs)
        recovery = earlier or Recovery(commands, loss)
        with self._noting_failure():
            # An object in the state may have stood in the way the first time.
            recovery.delete()
            provisioned = commands.enter().destroy_provisioners if loss.unrecorded else ()
            if recovery.conclude(provisioned):
                self._entry.losses.remove(loss)

    def note_what_was_left(self, ledger: Ledger) -> None:
        commands = self.commands_for(ledger.workspace, ledger.inputs)
        for was in ledger.released:
            commands.note(
                f"{was.address} ({was}) was removed from the state by hand, so it was not destroyed", LEFT_BEHIND
            )
        if foreign := ledger.addresses("foreign"):
            commands.note(f"its backend holds {count(len(foreign), 'resource')} of another party, such as {foreign[0]}")
