"""The supervisor's side of a workspace: each command is journalled, run, and accounted for."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import snapshot
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import arguments
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.initialiser import InitFailed
from pytest_tfharness.engine.statefile import move_state, selected_workspace
from pytest_tfharness.model.engine import is_tofu, load_engine
from pytest_tfharness.model.errors import HarnessError, StateUnreadable, UsageError
from pytest_tfharness.model.events import Event, began_changing, creations, parse_events
from pytest_tfharness.model.state import State, count, empty_state, managed, providers_in
from pytest_tfharness.supervisor.backends import Backend, Served
from pytest_tfharness.supervisor.fingerprint import fingerprint
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.journal import Entry, Intent, Recipe
from pytest_tfharness.supervisor.launcher import Facilities, Launcher
from pytest_tfharness.supervisor.ledger import Ledger, events_in_text
from pytest_tfharness.supervisor.messages import Command, Outcome
from pytest_tfharness.supervisor.preparation import Preparation


class Site:
    def __init__(self, entry: Entry, facilities: Facilities, served: Served | None, env: Mapping[str, str]) -> None:
        self.entry = entry
        self.facilities = facilities
        self.folder = facilities.run.folder / entry.id
        self.engine = load_engine(entry.engine)
        self.backend = Backend(entry, self.folder, served)
        readable = [
            Path(path) for path in (entry.top, entry.mirror, *entry.dev_overrides.values()) if path and path != "/"
        ]
        self.launcher = Launcher(facilities, self.engine, self.folder, readable, self._unblock)
        self.preparation = Preparation(entry, self.backend, self.launcher)
        # The environment that goes with `entry.recipe`. It is never written to disk.
        self.env = env
        self.jobs: set[Job] = set()
        self.closing = False
        self._lock = threading.RLock()
        self._changing = 0
        # What the ledger expected when each unsettled command started.
        self._expected_before: dict[str, Mapping[str, str]] = {}
        self._seeded: set[str] = set()

    def save(self, *, durable: bool = False) -> None:
        with self._lock:
            self.facilities.run.save(self.entry, durable=durable)

    @contextlib.contextmanager
    def working(self, job: Job) -> Iterator[None]:
        with self._lock:
            if self.closing and not job.cleanup:
                raise UsageError(f'stack "{self.entry.name}" has been torn down.')
            self.jobs.add(job)
        try:
            yield
        finally:
            with self._lock:
                self.jobs.discard(job)
            job.done.set()

    def stop_work(self) -> list[Job]:
        """Refuse new commands, and interrupt those that run."""
        with self._lock:
            self.closing = True
            jobs = [job for job in self.jobs if not job.cleanup]
        for job in jobs:
            job.interrupt()
        return jobs

    def swap_copy(self, incoming: str, generation: int, root: str) -> None:
        """Make the folder `incoming` the workspace's copy, in which the root module will be `root`."""
        with self._lock:
            old = self.folder / self.entry.root
            self.facilities.discard_spares(old)
            move_state(old, self.folder / incoming / Path(root).relative_to("tree"))
            (self.folder / "tree").rename(self.folder / f"tree-{self.entry.generation}")
            (self.folder / incoming).rename(self.folder / "tree")
            self.entry.generation, self.entry.root = generation, root
            self.save()

    def perform(self, job: Job, command: Command, launched: Callable[[], None] = lambda: None) -> list[Outcome]:
        """Run the command, after any `init` that it needs. The last outcome is the one that counts."""
        outcomes: list[Outcome] = []
        root = self.folder / command.root
        env = self.preparation.with_overrides(command.env)
        workspace = selected_workspace(root, env)
        name = arguments.subcommand(command.args)
        changes = arguments.changes_state(command.args)
        try:
            self._require_room(workspace)
            if name in arguments.NEED_NO_INIT and not command.init_only:
                args = self.preparation.by_hand(job, command, root, env)
                return [self.launcher.execute(job, args, root, env, number=command.number, launched=launched)]
            self._look(workspace, root, env, strict=changes or name == "plan")
            providers = self.preparation.providers(job, command, env, outcomes)
            if self.entry.backend != "local" and not self.entry.borrowed and workspace not in self.entry.ledgers:
                self._require_empty(workspace, root, env)
            if self.entry.backend != "local" and not self.entry.borrowed and not job.cleanup:
                self._seed_backend(job, workspace, root, env)
            if command.init_only:
                return outcomes
            args = list(command.args)
            if name in arguments.TAKE_VARIABLES:
                args = arguments.with_flags(args, self.preparation.variable_flags(args, command.var_files))
            if changes:
                self._intend(command, workspace, providers.configuration, job.cleanup)
            elif name == "plan" and not self.entry.borrowed and not self._provisioned:
                self.entry.recipe, self.env = self._recipe(command, providers.configuration), command.env
                self.save()
            last_good = self.backend.last_good(workspace) if changes else None
            outcome = None
            try:
                outcome = self.launcher.execute(
                    job, args, root, env, number=command.number, providers=providers, last_good=last_good,
                    launched=launched,
                )  # fmt: skip
                # An engine that fails in good order exits with 1, and has released its lock.
                if outcome.killed or outcome.exit_code not in (0, 1):
                    self.entry.killed.append([outcome.started, time.time()])
            finally:
                unrecorded = self._conclude(command, outcome) if changes else []
            return [*outcomes, replace(outcome, unrecorded=unrecorded)]
        except InitFailed:
            return outcomes
        except Stopped:
            stopped = Outcome(command.number, command.args, 1, job.started, time.time() - job.started)
            return [
                *outcomes,
                replace(stopped, interrupted=job.interrupted, killed=job.killed, overdue=job.overdue),
            ]

    def read_state(self, workspace: str, root: Path, env: Mapping[str, str]) -> State:
        def pull() -> bytes:
            # A job of its own: the command that we are accounting for may have been stopped.
            job = Job(self.facilities.run, self.entry.name, grace=self.facilities.grace, timeout=300)
            outcome = self.launcher.execute(job, ["state", "pull", "-no-color"], root, without_cli_args(env))
            if not outcome.ok:
                said = self.launcher.read(outcome.number, "err").decode("utf-8", "replace").strip()
                raise StateUnreadable(f'the state of stack "{self.entry.name}" cannot be pulled:\n{said}')
            return self.launcher.read(outcome.number)

        state = self.backend.read(workspace, pull, busy=self._changing > 0)
        self.preparation.in_state = providers_in(state)
        self.launcher.words |= {resource.type for resource in state.values()}
        return state

    def events(self, number: str) -> list[Event]:
        stdout = self.launcher.read(number)
        texts = (text.decode("utf-8", "replace") for text in (stdout, self.launcher.read(number, "err")))
        return parse_events(stdout) or events_in_text(*texts)

    def adopt_recipe(self, intent: Intent, events: Sequence[Event], env: Mapping[str, str], ok: bool) -> None:
        """A command that failed before it touched anything, say on a bad variable, is no guide to teardown."""
        touched = ok or began_changing(events)
        if intent.recipe and ((touched and intent.recipe.firm) or not self._provisioned):
            self.entry.recipe, self.env = replace(intent.recipe, firm=touched and intent.recipe.firm), env

    def settle(self, number: str, events: Sequence[Event], state: State, *, harmless: bool = False) -> None:
        with self._lock:
            intent = self.entry.intents.pop(number)
            ledger = self.entry.ledgers[intent.workspace]
            before = self._expected_before.pop(number, ledger.expected)
            if intent.command in ("apply", "destroy"):
                ledger.note_overwritten(before, events, state)
            ledger.settle(intent.command, events, state, intent.imports, harmless)

    @property
    def _provisioned(self) -> bool:
        return bool(self.entry.recipe and self.entry.recipe.firm)

    def _look(self, workspace: str, root: Path, env: Mapping[str, str], *, strict: bool) -> None:
        """Learn which providers and types the state needs.

        `strict` refuses a damaged state: the engine takes an empty file for none, and creates everything again.
        """
        if self.entry.backend == "remote":
            return
        try:
            with self._lock:
                self.read_state(workspace, root, env)
        except StateUnreadable:
            if strict:
                raise

    def _require_empty(self, workspace: str, root: Path, env: Mapping[str, str]) -> None:
        state = self.read_state(workspace, root, env)
        if found := sorted(managed(state)):
            raise UsageError(
                f'the backend of stack "{self.entry.name}" already holds {count(len(found), "resource")},'
                f" such as {found[0]}.\n  Teardown would destroy what the test did not create."
                " Point backend= at an empty state, or share one with twin()."
            )

    def _seed_backend(self, job: Job, workspace: str, root: Path, env: Mapping[str, str]) -> None:
        """Interrupted before a backend has any snapshot, an old Terraform forgets the creates that then finish.

        Done at the first command, since it would make a saved plan stale. If it fails, so will the apply's writes.
        """
        if is_tofu(self.engine) or self.engine.version >= "1.5" or workspace in self._seeded:
            return
        self._seeded.add(workspace)
        if not self.read_state(workspace, root, env).lineage:
            import uuid

            write_atomically(seed := self.folder / "seed.tfstate", empty_state(str(uuid.uuid4())))
            # Nobody else can be using our own server yet, and a test may count its locks.
            args = ["state", "push", *["-lock=false"] * bool(self.backend.served), str(seed)]
            self.launcher.execute(job, args, root, without_cli_args(env))

    def _intend(self, command: Command, workspace: str, configuration: Configuration, cleanup: bool) -> None:
        with self._lock:
            ledger = self.entry.ledgers.setdefault(workspace, Ledger())
            if self.entry.backend != "remote" and not self._changing:
                ledger.review(self.read_state(workspace, self.folder / command.root, command.env))
            if last_good := self.backend.last_good(workspace):
                last_good.capture()
            recipe = None if cleanup else self._recipe(command, configuration)
            name = arguments.subcommand(command.args)
            self.entry.intents[command.number] = Intent(name, workspace, recipe, command.imports, time.time())
            self.entry.needs = sorted({*self.entry.needs, *command.needs})
            self.entry.batch = self.entry.batch or command.batch or time.time()
            try:
                self.save(durable=True)
            except OSError:
                del self.entry.intents[command.number]
                raise
            self._changing += 1
            self._expected_before[command.number] = ledger.expected

    def _conclude(self, command: Command, outcome: Outcome | None) -> list[str]:
        """Account for a command, and return the addresses that it began to create and the state lacks."""
        intent, events = self.entry.intents[command.number], self.events(command.number)
        unrecorded = list(creations(events))
        with self._lock:
            self._changing -= 1
            self.adopt_recipe(intent, events, command.env, bool(outcome and outcome.ok))
            if (last_good := self.backend.last_good(intent.workspace)) and not self._changing:
                last_good.repair()
                last_good.capture()
        # If the state cannot be read now, the intent stays in the journal for teardown to settle.
        with swallowed(HarnessError), self._lock:
            state = self.read_state(intent.workspace, self.folder / command.root, command.env)
            harmless = bool(outcome and outcome.crash and outcome.crash["harmless"])
            self.settle(command.number, events, state, harmless=harmless)
            unrecorded = [address for address in unrecorded if address not in state]
        with swallowed(OSError):
            self.save()
        return unrecorded

    def _recipe(self, command: Command, configuration: Configuration) -> Recipe:
        text = json.dumps(snapshot(configuration, self.folder / Path(command.root).parts[0]))
        name = f"configuration-{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"
        if not (self.folder / name).exists():
            write_atomically(self.folder / name, text.encode())
        # A provisioner's `$NAME` can aim it as surely as a provider's own variable.
        mentioned = set(re.findall(r"\$\{?([A-Z][A-Z0-9_]+)", text))
        marks = fingerprint(command.env, {*command.chosen, *mentioned}, configuration.providers, self.entry.id)
        firm = arguments.subcommand(command.args) in arguments.PROVISIONING
        return Recipe(self.entry.generation, self.entry.root, name, command.var_files, marks, firm)

    def _require_room(self, workspace: str) -> None:
        """The engine empties the state file before it rewrites it, so a full disk would lose the state."""
        free, needed = shutil.disk_usage(self.folder).free, self.backend.room_needed(workspace)
        if free < needed:
            raise HarnessError(
                f"the disk that holds {self.folder.parent.parent} is full: {free // 1000} kB free,"
                f" {needed // 1000} kB needed.\n  The command was not started. Make room, or move TFH_HOME."
            )

    def _unblock(self) -> None:
        self.launcher.traps.release_held()
        if self.backend.served:
            self.backend.served.traps.release_held()
