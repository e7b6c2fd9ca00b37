"""Keeps a workspace's journal entry true: an intent before each command, and the ledger after it."""

from __future__ import annotations

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import snapshot
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal.entry import Entry, Intent, Recipe
from pytest_tfharness.journal.fingerprint import fingerprint
from pytest_tfharness.journal.ledger import Ledger, events_in_text
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import Event, began_changing, creations
from pytest_tfharness.model.state import State, count, managed
from pytest_tfharness.model.values import digest
from pytest_tfharness.protocol.messages import Context, RunCommand
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.reader import StateReader
from pytest_tfharness.supervisor.stores import StateStore


@dataclass
class Record:
    """The caller sets `outcome`. `unrecorded` is then what the command began to create and the state lacks."""

    outcome: Outcome | None = None
    unrecorded: list[str] = field(default_factory=list)


class Accounts:
    def __init__(
        self, entry: Entry, journal: RunFolder, store: StateStore, reader: StateReader, env: Mapping[str, str]
    ) -> None:
        self._entry = entry
        self._journal = journal
        self._folder = journal.folder / entry.id
        self._store = store
        self._reader = reader
        # The environment that goes with `entry.recipe`. It is never written to disk.
        self.env = env
        self._turn = threading.Lock()
        self._saving = threading.Lock()
        # What the ledger expected when each unsettled command started.
        self._expected_before: dict[str, Mapping[str, str]] = {}

    def save(self, *, durable: bool = False) -> None:
        with self._saving:
            self._journal.save(self._entry, durable=durable)

    def reading_context(self, asked: Context) -> Context:
        """A state is read with the variables and environment that wrote it, which may say where it is."""
        for running in list(self._reader.writers.values()):
            return replace(running, root=asked.root)
        recipe = self._entry.recipe
        return Context(asked.root, self.env, recipe.var_files) if recipe else asked

    def require_unoccupied(self, job: Job, context: Context) -> None:
        if context.named_workspace not in self._entry.ledgers and (found := managed(self._reader.state(job, context))):
            raise UsageError(
                f'the backend of stack "{self._entry.name}" already holds {count(len(found), "resource")},'
                f" such as {min(found)}.\n  Teardown would destroy what the test did not create."
                " Point backend= at an empty state, or share one with twin()."
            )

    @contextlib.contextmanager
    def journalled(self, job: Job, command: RunCommand, configuration: Configuration) -> Iterator[Record]:
        """Surrounds the run of a command."""
        record = Record()
        if command.spec.changes_state:
            with job.holding(self._turn):
                self._intend(job, command, configuration)
        elif command.spec.name == "plan" and not self._entry.borrowed and not self._provisioned:
            self._entry.recipe, self.env = self._recipe(command, configuration), command.context.env
            self.save()
        try:
            yield record
        finally:
            # An engine that fails in good order exits with 1, and has released its lock.
            if (outcome := record.outcome) and (outcome.killed or outcome.exit_code not in (0, 1)):
                self._entry.killed.append([outcome.started, time.time()])
            if command.spec.changes_state:
                with self._turn:
                    self._conclude(job, command, record)

    def events(self, number: str) -> list[Event]:
        output = CommandOutput(self._folder, number)
        return output.events() or events_in_text(output.text(output.stdout), output.text(output.stderr))

    def adopt_recipe(self, intent: Intent, events: Sequence[Event], env: Mapping[str, str], ok: bool) -> None:
        """A command that failed before it touched anything, say on a bad variable, is no guide to teardown."""
        touched = ok or began_changing(events)
        if intent.recipe and ((touched and intent.recipe.firm) or not self._provisioned):
            self._entry.recipe, self.env = replace(intent.recipe, firm=touched and intent.recipe.firm), env

    def settle(self, number: str, state: State, *, harmless: bool = False) -> None:
        intent, events = self._entry.intents.pop(number), self.events(number)
        ledger = self._entry.ledgers[intent.workspace]
        before = self._expected_before.pop(number, ledger.expected)
        if intent.command in ("apply", "destroy"):
            ledger.note_overwritten(before, events, state)
        ledger.settle(intent.command, events, state, intent.imports, harmless)

    @property
    def _provisioned(self) -> bool:
        return bool(self._entry.recipe and self._entry.recipe.firm)

    def _intend(self, job: Job, command: RunCommand, configuration: Configuration) -> None:
        entry, workspace = self._entry, command.context.named_workspace
        ledger = entry.ledgers.setdefault(workspace, Ledger())
        if self._store.readable and not self._reader.writers:
            ledger.review(self._reader.state(job, command.context))
        if last_good := self._store.last_good(workspace):
            last_good.capture()
        recipe = None if job.teardown else self._recipe(command, configuration)
        entry.intents[command.number] = Intent(command.spec.name, workspace, recipe, list(command.imports), time.time())
        entry.needs = sorted({*entry.needs, *command.needs})
        entry.batch = entry.batch or command.batch or time.time()
        try:
            self.save(durable=True)
        except OSError:
            del entry.intents[command.number]
            raise
        self._reader.writers[command.number] = command.context
        self._expected_before[command.number] = ledger.expected

    def _conclude(self, job: Job, command: RunCommand, record: Record) -> None:
        intent, events, outcome = self._entry.intents[command.number], self.events(command.number), record.outcome
        record.unrecorded = list(creations(events))
        self.adopt_recipe(intent, events, command.context.env, bool(outcome and outcome.ok))
        if (last_good := self._store.last_good(intent.workspace)) and len(self._reader.writers) == 1:
            last_good.repair()
            last_good.capture()
        del self._reader.writers[command.number]
        # If the state cannot be read now, the intent stays in the journal for teardown to settle.
        with swallowed(HarnessError):
            state = self._reader.state(job, command.context)
            self.settle(command.number, state, harmless=bool(outcome and outcome.crash and outcome.crash["harmless"]))
            record.unrecorded = [address for address in record.unrecorded if address not in state]
        with swallowed(OSError):
            self.save()

    def _recipe(self, command: RunCommand, configuration: Configuration) -> Recipe:
        context, entry = command.context, self._entry
        text = json.dumps(snapshot(configuration, self._folder / context.root.relative_to(self._folder).parts[0]))
        name = f"configuration-{digest(text)[:16]}.json"
        if not (self._folder / name).exists():
            write_atomically(self._folder / name, text.encode())
        # A provisioner's `$NAME` can aim it as surely as a provider's own variable.
        mentioned = set(re.findall(r"\$\{?([A-Z][A-Z0-9_]+)", text))
        marks = fingerprint(context.env, {*command.chosen, *mentioned}, configuration.providers, entry.id)
        return Recipe(entry.generation, entry.root, name, list(context.var_files), marks, command.spec.provisions)
