"""The supervisor's side of a workspace: each command is prepared, journalled, run, and accounted for."""

from __future__ import annotations

import contextlib
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import overridden
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.initialiser import InitFailed
from pytest_tfharness.journal import generations
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.ledger import DestroyInputs
from pytest_tfharness.journal.settings_history import HISTORY_FILE, SettingsHistory
from pytest_tfharness.model.engine import is_tofu, load_engine
from pytest_tfharness.model.errors import HarnessError, StateUnreadable, UsageError
from pytest_tfharness.model.notes import Note
from pytest_tfharness.model.state import State, empty_state
from pytest_tfharness.offline.readers import is_remote
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.relay.interceptors import Interceptor
from pytest_tfharness.supervisor.commands.delete_checks import Deletes
from pytest_tfharness.supervisor.commands.inert import is_inert
from pytest_tfharness.supervisor.commands.init import Init, Substitutes
from pytest_tfharness.supervisor.commands.isolation import Isolation
from pytest_tfharness.supervisor.commands.journalling import CommandJournal, CommandReport
from pytest_tfharness.supervisor.commands.large_stacks import LargeStack
from pytest_tfharness.supervisor.commands.launcher import Launcher, ReadyCommand
from pytest_tfharness.supervisor.commands.native_creates import check_native_creates
from pytest_tfharness.supervisor.commands.plan_check import NotApplied, PlanCheck
from pytest_tfharness.supervisor.commands.plan_showing import PlanShowing
from pytest_tfharness.supervisor.commands.relaying import Providers, Relaying
from pytest_tfharness.supervisor.commands.settings_checks import SettingsChecks
from pytest_tfharness.supervisor.commands.state_reader import StateReader
from pytest_tfharness.supervisor.hooks import EngineRun, SupervisorHooks, around_engine
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.state.stores import open_store

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.state.http_backend import HttpBackend


# A run's open workspaces, by id.
Neighbours = Mapping[str, "SupervisedWorkspace"]
HookMaker = Callable[["SupervisedWorkspace", Neighbours], Iterable[SupervisorHooks]]


@dataclass(frozen=True)
class Reopening:
    """For a workspace that is loaded from disk. Its run is over, so the user may have worked in it by hand."""

    # Says why those inputs must not be used in this process's environment, if they must not.
    objection: Callable[[DestroyInputs], str | None] = lambda inputs: None


@dataclass(frozen=True)
class FromTest:
    """For a workspace that a test has just made."""

    # Whether the stack must use each name that the workspace itself is to mock.
    checks_names: bool


Origin = FromTest | Reopening


class SupervisedWorkspace:
    def __init__(
        self,
        entry: Entry,
        run: RunContext,
        server: HttpBackend | None,
        env: Mapping[str, str],
        origin: Origin,
        make_hooks: Callable[[SupervisedWorkspace], Iterable[SupervisorHooks]],
    ) -> None:
        self.entry = entry
        self.run = run
        self.reopening = reopening = origin if isinstance(origin, Reopening) else None
        self.folder = run.journal.folder_of(entry)
        self.engine = load_engine(entry.engine)
        self.server = server
        self.store = open_store(entry, self.folder, server)
        # It is filled last, since a feature may want any part of the workspace.
        self.hooks: list[SupervisorHooks] = []
        # For its teardown to report.
        self.notes: list[Note] = []
        checks_names = isinstance(origin, FromTest) and origin.checks_names
        self.isolation = Isolation(run, entry, container=bool(self.engine.image), checks_names=checks_names)
        self.history = SettingsHistory(self.folder / HISTORY_FILE, entry.id, partial(is_remote, entry))
        self.relaying = Relaying(run, self.engine, entry, self.isolation, self.history, self.hooks)
        # The faults that the test has armed, on providers and on the state server.
        self.faults = [self.relaying.faults, server.faults] if server else [self.relaying.faults]
        self.launcher = Launcher(run, entry, self.engine, self.folder, self.relaying, self._release_held)
        substitutes = Substitutes(entry, self.folder, self.notes)
        self.init = Init(entry, self.store, self.launcher, self.isolation, substitutes, self.notes)
        self.reader = run.readers[entry.id] = StateReader(entry, self.store, self.init, self.launcher, self.hooks)
        self.command_journal = CommandJournal(
            entry, run.journal, self.store, self.reader, env, reopened=bool(reopening)
        )
        self.settings_checks = SettingsChecks(entry, self.history, self.launcher, self.reader, bool(reopening))
        self.deletes = Deletes(entry)
        self.large_stack = LargeStack(self.launcher, self.store)
        self.jobs: set[Job] = set()
        # When this run last applied it.
        self.applied_in_run: float | None = None
        # Set once the test has armed a fault or given a probe.
        self.watched = False
        self._closing = False
        self._jobs_lock = threading.Lock()
        self._seeded: set[str] = set()
        self.hooks += make_hooks(self)

    @contextlib.contextmanager
    def working(self, job: Job) -> Iterator[None]:
        with self._jobs_lock:
            if self._closing and not job.teardown:
                raise UsageError(f'stack "{self.entry.name}" has been torn down.')
            self.jobs.add(job)
        try:
            yield
        finally:
            self.jobs.discard(job)
            job.done.set()

    def stop_work(self) -> list[Job]:
        """Refuse new commands, and interrupt those that run."""
        with self._jobs_lock:
            self._closing = True
            jobs = [job for job in list(self.jobs) if not job.teardown]
        for job in jobs:
            job.interrupt()
        return jobs

    def run_command(self, job: Job, command: RunCommand, launched: Callable[[], None] = lambda: None) -> Outcome:
        """Returns the outcome that counts: the command's own, or that of an `init` which failed before it."""
        proceed: Callable[[RunCommand], None] = partial(self._run, job, launched=launched)
        for hook in () if job.teardown else reversed(self.hooks):
            proceed = partial(hook.around_command, job, proceed=proceed)
        try:
            with self.large_stack.admitting(job):
                proceed(command)
        except (InitFailed, NotApplied):
            pass
        except Stopped:
            stopped = Outcome(command.number, list(command.spec.words), 1, job.started, time.time() - job.started)
            job.outcomes.append(replace(stopped, interrupted=job.interrupted, killed=job.killed, overdue=job.overdue))
        return job.outcomes[-1]

    def test_gone(self) -> None:
        for hook in self.hooks:
            hook.test_gone()

    def is_inert(self, configuration: Configuration, state: State) -> bool:
        """Whether nothing outside the state is touched by the engine's work on it, or can see that work."""
        entry = self.entry
        if self.watched or entry.wrapper or self.init.has_supplied or not self.store.private:
            return False
        # Nothing records which providers an earlier run had.
        return not (self.reopening or entry.kept_in) and is_inert(entry, configuration, state)

    def require_usable(self, inputs: DestroyInputs) -> None:
        if self.reopening and (objection := self.reopening.objection(inputs)):
            raise UsageError(objection)

    def _run(self, job: Job, command: RunCommand, launched: Callable[[], None]) -> None:
        spec, context = command.spec, command.context
        self._require_room(context)
        if not spec.needs_init and not command.init_only:
            if spec.name == "init":
                self.init.run_own_init(job, command, launched)
            else:
                self.launcher.launch(job, spec, context, number=command.number, launched=launched)
            return
        if command.init_only and spec.name == "get":
            self.init.fetch_modules(job, context)
            return

        # The state may need providers and types that the configuration no longer names.
        if self.store.readable:
            try:
                self.reader.state(job, context)
            except StateUnreadable:
                # The engine would take an empty file for no state, and create everything again.
                if spec.changes_state or spec.name == "plan":
                    raise
        providers = self.init.ensure(job, context, command)
        if not self.store.private and not self.entry.borrowed and not job.teardown:
            self._seed_backend(job, context)
        relayed = self.relaying.relays_all(providers, spec, context.env)
        if not job.teardown:
            self.settings_checks.before_test_command(job, command, providers, relayed=relayed)
        showing = PlanShowing(self.launcher, job, command, providers)
        engine_run = EngineRun(job, command, providers.configuration, providers.selection, relayed)
        journalled = self.command_journal.journalled(job, command, providers.configuration)

        def running() -> None:
            launched()
            showing.begin()

        with contextlib.closing(showing), overridden(context.root, context.overrides, self.folder):
            with around_engine(self.hooks, engine_run), journalled as record:
                if command.init_only:
                    return
                check = PlanCheck(self.launcher, job, command, providers, launched)
                guards = [*engine_run.interceptors, *self._guards(record, check, relayed=relayed)]
                last_good = self.store.last_good(context.named_workspace) if spec.changes_state else None
                finish = partial(self.launcher.finish, job, last_good=last_good, launched=running)
                inert = relayed and self.is_inert(providers.configuration, record.state)
                prepare = partial(self._prepare, engine_run, providers, guards, inert=inert)
                if inert and self.large_stack.suits(command, providers):
                    outcome = self.large_stack.run(job, command, providers, record.state, prepare, finish)
                else:
                    outcome = finish(prepare(context, []))
                record.outcome = engine_run.outcome = outcome
            shown = showing.finish(outcome)
        job.outcomes[-1] = replace(outcome, unrecorded=record.unrecorded, shown=shown)

    def _prepare(
        self,
        run: EngineRun,
        providers: Providers,
        guards: Sequence[Interceptor],
        context: Context,
        more: Sequence[Interceptor],
        *,
        inert: bool,
    ) -> ReadyCommand:
        ready = self.launcher.prepare(
            run.job,
            run.command.spec,
            context,
            number=run.command.number,
            providers=providers,
            guards=[*more, *guards],
            output_filter=run.output_filter,
        )
        if inert and run.command.spec.name in ("plan", "apply", "destroy") and not run.command.background:
            self.launcher.use_spare(ready)
        return ready

    def _guards(self, record: CommandReport, check: PlanCheck, *, relayed: bool) -> list[Interceptor]:
        """Those on its deletes. What the relay could not stop is checked in a plan now. Raises `NotApplied`."""
        guards: list[Interceptor] = []
        # The test's own `destroy` asks for all that the state holds.
        if record.ledger and (check.command.spec.name != "destroy" or check.job.teardown):
            guards.append(self.deletes.guard(record.ledger, record.state, check, relayed=relayed))
        check_native_creates(check)
        if check.job.teardown:
            guards.append(self.deletes.lifter(self.relaying.overwrites.own_records()))
        return guards

    def swap_copy(self, incoming: Path, generation: int, root: Path, env: Mapping[str, str]) -> None:
        """Make the folder `incoming` the workspace's copy, with its root module at `root` inside it."""
        self.run.discard_spares(self.folder / self.entry.root)
        generations.set_aside(self.folder, self.entry)
        try:
            incoming.rename(self.folder / "tree")
            generations.move_into(self.folder, self.entry, generation, str("tree" / root), env)
        except OSError:
            generations.undo_swap(self.folder, self.entry)
            raise
        self.command_journal.save()

    def _seed_backend(self, job: Job, context: Context) -> None:
        """Interrupted before a backend has any snapshot, an old Terraform forgets the creates that then finish.

        Done at the first command, since it would make a saved plan stale. If it fails, so will the apply's writes.
        """
        if is_tofu(self.engine) or self.engine.version >= "1.5" or context.named_workspace in self._seeded:
            return
        self._seeded.add(context.named_workspace)
        if not self.reader.state(job, context).lineage:
            write_atomically(seed := self.folder / "seed.tfstate", empty_state())
            # Nobody else can be using our own server yet, and a test may count its locks.
            words = ["state", "push", f"-lock={'false' if self.server else 'true'}", str(seed)]
            with job.aside() as side, swallowed(Stopped):
                self.launcher.launch(
                    side, CommandSpec.parse(words), replace(context, env=without_cli_args(context.env))
                )

    def _require_room(self, context: Context) -> None:
        """The engine empties the state file before it rewrites it, so a full disk would lose the state."""
        state = self.store.file(context.named_workspace)
        # The engine writes a state, a backup and its output, and we write a copy.
        needed = 1_000_000 + 4 * (state.stat().st_size if state and state.exists() else 0)
        if (free := shutil.disk_usage(self.folder).free) < needed:
            raise HarnessError(
                f"the disk that holds {self.folder.parent.parent} is full: {free // 1000} kB free,"
                f" {needed // 1000} kB needed.\n  The command was not started. Make room, or move TFH_HOME."
            )

    def _release_held(self) -> None:
        for faults in self.faults:
            faults.release_held()
