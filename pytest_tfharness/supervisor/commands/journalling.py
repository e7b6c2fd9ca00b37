"""Keeps a workspace's journal entry true: an intent before each command, and the ledger after it."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.journal.causes import LossCause
from pytest_tfharness.journal.created import abandoning
from pytest_tfharness.journal.entry import Entry, Loss
from pytest_tfharness.journal.evidence import read_events
from pytest_tfharness.journal.ledger import DestroyInputs, Drop, Intent, Ledger
from pytest_tfharness.journal.migration import find_proof
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.journal.settlement import DROPPING, settle
from pytest_tfharness.model import values
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.engine import load_engine
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import began_changing, creations
from pytest_tfharness.model.state import State, count, new_lineage
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.commands.destroy_inputs import record_inputs
from pytest_tfharness.supervisor.commands.state_reader import StateReader
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.state.stores import StateStore


@dataclass
class CommandReport:
    """The caller sets `outcome`. `unrecorded` is then what the command began to create and the state lacks."""

    outcome: Outcome | None = None
    unrecorded: list[str] = field(default_factory=list)
    # For a command that works on a state: that state as it was at the start, and its ledger.
    state: State = field(default_factory=lambda: State({}))
    ledger: Ledger | None = None


class CommandJournal:
    def __init__(
        self,
        entry: Entry,
        journal: RunFolder,
        store: StateStore,
        reader: StateReader,
        env: Mapping[str, str],
        *,
        reopened: bool,
    ) -> None:
        self._entry = entry
        self._journal = journal
        self._folder = journal.folder_of(entry)
        self._reader = reader
        self._store = store
        # Whether nobody else can reach the state.
        self.private = store.private
        self._reopened = reopened
        # The environment that the workspace began with, and that of each command. None is ever written to disk.
        self.env = env
        self._contexts: dict[int, tuple[DestroyInputs, Context]] = {}
        # What a wrapper gives the teardown that is running. Its credentials are newer than any earlier command's.
        self.teardown_env: Mapping[str, str] = {}
        # For each saved plan, by its command's words: that command's number, and what it could import.
        self._plans: dict[tuple[str, ...], tuple[str, dict[str, str]]] = {}
        # The state that a ledger last took in, which need not be gone through again.
        self._accounted_for: dict[int, State] = {}
        # What its commands have needed in this run. The entry may also have what those of earlier runs did.
        self._needed: set[str] = set()
        self._turn = threading.Lock()
        self._saving = threading.Lock()
        if reopened:
            self._take_in_killed()

    def save(self, *, durable: bool = False) -> None:
        with self._saving:
            self._journal.save(self._entry, durable=durable)

    def _take_in_killed(self) -> None:
        """Take in the commands that were running when its supervisor died."""
        for ledger in self._entry.ledgers:
            for number, intent in ledger.intents.items():
                self.adopt_inputs(ledger, number)
                output = CommandOutput(self._folder, number).stdout
                ended = output.stat().st_mtime + 1 if output.exists() else intent.started
                self._entry.killed.append([intent.started, ended])

    def env_of(self, inputs: DestroyInputs) -> Mapping[str, str]:
        env = self._contexts[id(inputs)][1].env if id(inputs) in self._contexts else self.env
        variables = {name: value for name, value in env.items() if name.startswith("TF_VAR_")}
        return {**env, **self.teardown_env, **variables}

    def original_env_of(self, inputs: DestroyInputs) -> Mapping[str, str]:
        """As the test had it, with nothing that a wrapper added. The fingerprint of `inputs` is of this."""
        _, context = self._contexts.get(id(inputs), (inputs, None))
        return context.original_env if context else self.env

    def reading_context(self, asked: Context) -> Context:
        """A state is read with the variables and environment that wrote it, which may say where it is."""
        named = asked.named_workspace
        for running in list(self._reader.writers.values()):
            if running.named_workspace == named:
                return replace(running, root=asked.root)
        ledger = self._entry.ledger_of(named)
        if ledger and ledger.inputs:
            return Context(asked.root, self.env_of(ledger.inputs), ledger.inputs.var_files).in_workspace(named)
        return asked if asked.var_files else replace(asked, var_files=self._entry.latest_inputs().var_files)

    @contextlib.contextmanager
    def journalled(
        self, job: Job, command: RunCommand, configuration: Configuration, *, seen: bool = True
    ) -> Iterator[CommandReport]:
        """Surrounds a command. It is `seen` if we get its output."""
        record, spec = CommandReport(), command.spec
        ledger = supplied = None
        if spec.name == "workspace new" and spec.value("state") and spec.operands and self.private:
            # A lineage of its own marks all that the file brings as not ours.
            self._entry.ledgers.append(supplied := Ledger(spec.operands[0], new_lineage()))
            self.save(durable=True)
        elif (spec.changes_state or spec.name == "plan" or command.init_only) and not self._entry.borrowed:
            with job.holding(self._turn):
                record.state = self._reader.state(job, command.context)
                record.ledger = ledger = self._open_ledger(job, command, configuration, record.state)
                self._intend(ledger, record.state, job, command, configuration, seen)
        try:
            yield record
        finally:
            # An engine that fails in good order exits with 1, and has released its lock.
            if (outcome := record.outcome) and not outcome.orderly:
                self._entry.killed.append([outcome.started, time.time()])
            if supplied and (not outcome or (outcome.orderly and not outcome.ok)):
                self._entry.ledgers.remove(supplied)
            elif ledger and spec.changes_state:
                with self._turn:
                    self._conclude(ledger, job, command, record)

    def open_loss(self, command: RunCommand, configuration: Configuration, unrecorded: dict[str, LossCause]) -> Loss:
        """Before a command with a state of its own. All that it creates is as good as lost until it is deleted."""
        inputs = self._record_inputs(command, configuration)
        loss = Loss(command.number, command.context.named_workspace, inputs, unrecorded, own_state=True)
        self._entry.losses.append(loss)
        self._note_needs(command)
        self.save(durable=True)
        return loss

    def update_ledger(self, ledger: Ledger, state: State, imports: Mapping[str, str]) -> None:
        """Bring the ledger up to date with a state that no command of ours is changing.

        `imports` are the configuration's, which a run of the engine by hand would have carried out.
        """
        ledger.note_unsaved(state, self.unsaved_states().keys())
        if ledger.unproven:
            find_proof(ledger, state, self._folder, dict(imports), private=self.private)
        if ledger.intents:
            settle(self._entry, ledger, state, self._folder, private=self.private)
        elif state is not self._accounted_for.get(id(ledger)):
            by_hand = ledger.by_engine(state) or self._reopened
            ledger.review(state, dict(imports) if by_hand else {}, private=self.private, kept=self._reopened)
        self._accounted_for = {id(ledger): state}

    def unsaved_states(self) -> dict[str, Path]:
        """When a backend refuses a write, the engine leaves the state in a file. These are by their digests."""
        if self.private:
            return {}
        roots = {self._entry.root, *(inputs.root for inputs in self._entry.all_inputs())}
        places = [Path(root).relative_to("tree") / "errored.tfstate" for root in sorted(roots)]
        found = {}
        # A twin's copy may hold one too.
        for path in (copy / place for copy in self._folder.glob("*/") for place in places):
            with swallowed(OSError):
                found[values.digest(path.read_bytes())] = path
        return found

    def adopt_inputs(self, ledger: Ledger, number: str) -> None:
        """A command that failed before it touched anything, say on a bad variable, is no guide to teardown."""
        intent = ledger.intents[number]
        if not intent.inputs:
            return
        silent = intent.shows != "events" and CommandOutput(self._folder, number).stdout.exists()
        touched = intent.ending == "ok" or silent or began_changing(read_events(CommandOutput(self._folder, number)))
        intent.inputs.has_applied &= touched
        if intent.inputs.has_applied or not (ledger.inputs and ledger.inputs.has_applied):
            ledger.inputs = intent.inputs

    def imports_in(self, context: Context) -> dict[str, str]:
        """What the copy's configuration imports. One that cannot be read may import anything."""
        try:
            return dict(read_for_engine(load_engine(self._entry.engine), context.root, context.env).imports)
        except UsageError:
            return {"*": ""}

    def _open_ledger(self, job: Job, command: RunCommand, configuration: Configuration, state: State) -> Ledger:
        """That of the state which the command will work on. A backend that holds another party's objects is refused."""
        entry, named = self._entry, command.context.named_workspace
        candidates = [ledger for ledger in entry.ledgers if ledger.workspace == named]
        if not self._store.readable:
            # A real backend's settings can come from anywhere. The state's lineage says whether it is the same one.
            same = [ledger for ledger in candidates if ledger.lineage == state.lineage]
            candidates = same or [ledger for ledger in candidates if not ledger.lineage]
        ledger = candidates[-1] if candidates else Ledger(named)
        if not job.teardown or not candidates:
            entry.ledgers = [*(other for other in entry.ledgers if other is not ledger), ledger]
        if not self._reader.writers.keys() & ledger.intents.keys():
            self.update_ledger(ledger, state, configuration.imports)
        if not job.teardown and (found := ledger.addresses("foreign")):
            raise UsageError(
                f'the backend of stack "{entry.name}" already holds {count(len(found), "resource")},'
                f" such as {min(found)}.\n  The test did not create that, and a command could replace or destroy it."
                " Point backend= at an empty state, or share one with twin()."
            )
        return ledger

    def _intend(
        self, ledger: Ledger, state: State, job: Job, command: RunCommand, configuration: Configuration, seen: bool
    ) -> None:
        entry, spec = self._entry, command.spec
        if spec.name == "plan":
            self._plans[spec.words] = (command.number, dict(configuration.imports))
        if not spec.changes_state:
            if not job.teardown and spec.name == "plan" and not (ledger.inputs and ledger.inputs.has_applied):
                ledger.inputs = self._record_inputs(command, configuration)
                self.save()
            return
        if last_good := self._store.last_good(ledger.workspace):
            last_good.capture()
        inputs = None if job.teardown and seen else self._record_inputs(command, configuration)
        intent = Intent(spec.name, inputs, time.time(), known_ours=list(command.known_ours))
        intent.abandoned = list(configuration.never_destroyed)
        kept = abandoning(state, ledger, entry.is_mocked) if spec.applies and not job.teardown else []
        if not job.teardown and ledger.addresses("ours") and (kept or _may_drop(spec, configuration)):
            intent.drop = Drop(f"before-{command.number}.tfstate", ledger.inputs or self._entry.latest_inputs())
            intent.drop.provisioned, intent.drop.kept = ledger.provisioned, kept
            write_atomically(self._folder / intent.drop.state, values.dumps(state.raw).encode(), durable=True)
        if spec.provisions:
            ledger.provisioned = with_destroy_provisioners(configuration, ledger.provisioned)
        if spec.name == "import":
            intent.imports = {without_keys(operand): "" for operand in spec.operands[:1]}
        elif spec.planned_by and spec.planned_by.words in self._plans:
            intent.plan, intent.imports = self._plans[spec.planned_by.words]
        elif spec.provisions:
            intent.imports = {"*": ""} if spec.saved_plan or not spec.known else dict(configuration.imports)
        if spec.creates and (spec.quiet or not spec.known or not seen):
            intent.shows = "plan" if seen and spec.known and (intent.plan or not spec.saved_plan) else "nothing"
        ledger.intents[command.number] = intent
        self._note_needs(command)
        entry.applied_at = entry.applied_at or command.batch or time.time()
        try:
            self.save(durable=True)
        except OSError:
            del ledger.intents[command.number]
            raise
        self._reader.writers[command.number] = command.context

    def _conclude(self, ledger: Ledger, job: Job, command: RunCommand, record: CommandReport) -> None:
        number, outcome, writers = command.number, record.outcome, self._reader.writers
        if not outcome or outcome.orderly:
            ledger.intents[number].ending = "ok" if outcome and outcome.ok else "failed"
        record.unrecorded = list(creations(read_events(CommandOutput(self._folder, number))))
        self.adopt_inputs(ledger, number)
        renewed = outcome and outcome.ok and command.spec.applies and command.spec.whole and not self._reopened
        if renewed and self._entry.ledgers == [ledger]:
            self._entry.needs = sorted(self._needed)
        alone = writers.keys() & ledger.intents.keys() == {number}
        deleted = False
        if alone and (last_good := self._store.last_good(ledger.workspace)):
            deleted = last_good.copy.exists() and not last_good.path.exists()
            last_good.repair()
            last_good.capture()
        del writers[number]
        # If the state cannot be read now, the intent stays in the journal for teardown to settle.
        with swallowed(HarnessError):
            state = self._reader.state(job, command.context)
            record.unrecorded = [address for address in record.unrecorded if address not in state]
            # Commands that overlap are settled together, since each may have written what another created.
            if alone:
                self.update_ledger(ledger, state, {})
        with swallowed(OSError):
            self.save()
        if deleted and command.spec.creates and not job.teardown:
            raise HarnessError(
                f'the state file of stack "{self._entry.name}" was deleted while `{command.spec.name}` ran, perhaps by'
                " a provisioner's `rm` or `git clean`.\n  The last good copy was put back, and may lack what was"
                " created since. backend=tf.state_server() keeps the state out of the stack's folder."
            )

    def _note_needs(self, command: RunCommand) -> None:
        self._needed.update(command.needs)
        self._entry.needs = sorted({*self._entry.needs, *command.needs})

    def _record_inputs(self, command: RunCommand, configuration: Configuration) -> DestroyInputs:
        inputs = record_inputs(self._entry, self._folder, command, configuration)
        self._contexts[id(inputs)] = (inputs, command.context)
        self._entry.restored = None
        return inputs


def _may_drop(spec: CommandSpec, configuration: Configuration) -> bool:
    """Whether it could take an object out of the state and leave it in the world."""
    return spec.name in DROPPING or (spec.applies and ("removed" in configuration.words or bool(spec.saved_plan)))


def with_destroy_provisioners(configuration: Configuration, earlier: Collection[str]) -> list[str]:
    """The resources, without keys, that are owed one. An `earlier` one whose block is gone may still have objects."""
    if not configuration.destroy_provisioners and not earlier:
        return []
    owed = dict.fromkeys(earlier, True)
    for prefix, module in configuration.called.items():
        for resource in module.all("resource"):
            steps = resource.children("provisioner")
            owed[prefix + ".".join(resource.labels)] = any(step.reference("when") == "destroy" for step in steps)
    return [address for address, has_one in owed.items() if has_one]
