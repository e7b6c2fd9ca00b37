"""What a command needs before it starts: an initialised folder, and a source for each provider."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config import remote_state_blocks
from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import set_substitutes
from pytest_tfharness.config.variable_values import automatic_tfvars
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.initialiser import Initialiser, read_for_engine
from pytest_tfharness.engine.selections import Selection
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.engine import full_address, is_tofu, registry
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.notes import APPROXIMATED, Note
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import Decision
from pytest_tfharness.offline.provisioners import skipped_provisioners
from pytest_tfharness.offline.refusals import Conflicts
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.relay.reattach import parse_reattach, resolve_reattach
from pytest_tfharness.supervisor.commands.isolation import Isolation
from pytest_tfharness.supervisor.commands.launcher import Launcher
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.state.stores import BackendFlags, StateStore


@dataclass
class Init:
    entry: Entry
    store: StateStore
    launcher: Launcher
    isolation: Isolation
    substitutes: Substitutes
    # For the workspace's teardown to report.
    notes: list[Note]
    # The providers that the state needed when it was last read.
    in_state: frozenset[str] = frozenset()
    # Whether a command has had a provider that the user builds or runs.
    has_supplied: bool = False
    # An upgrade may drop a provider, and that does not make the test's address for it a mistake.
    _ever_required: frozenset[str] = frozenset()
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def ensure(
        self, job: Job, context: Context, command: RunCommand | None = None, *, tests: str | None = None
    ) -> Providers:
        """Initialise the folder if need be, for `command` if there is one. Raises `InitFailed` and `UsageError`.

        `tests` is a `-test-directory`, where the command has none.
        """
        tests = (command and command.spec.value("test-directory")) or tests
        force = bool(command and command.init_only)
        with job.holding(self._lock):
            initialiser = self._initialiser(job, context, tests)
            configuration = initialiser.read() if self.entry.borrowed else initialiser.fetch_modules()
            configuration = self._with_links_copied(initialiser, configuration)
            required = frozenset(configuration.providers) | self.in_state
            self._ever_required |= required
            local_names = {address: sorted(configuration.providers.get(address, ())) for address in required}
            self.entry.providers = self.entry.providers | local_names
            known = self.entry.types
            self.entry.types = known | {
                a: sorted(types.union(known.get(a, ()))) for a, types in configuration.types.items()
            }
            attached = self._attached(context.env, lenient=job.teardown)
            overridden = self._overridden(context.env, required, lenient=job.teardown)
            supplied = frozenset({*attached, *overridden})
            self.has_supplied |= bool(supplied)
            # Every command that can reach a provider or a backend comes this way first.
            conflicts = self._conflicts(configuration, supplied, lenient=job.teardown)
            self.isolation.decide_again(local_names, conflicts, teardown=job.teardown)
            self.isolation.check(configuration, context, command)
            if self.entry.borrowed:
                selection = initialiser.installed()
            else:
                selection = initialiser.ensure(configuration, self.in_state, supplied, force=force)
            if selection.is_fallback and (note := Note(_fallback_note(selection))) not in self.notes:
                self.notes.append(note)
            if command and command.spec.configures:
                self.substitutes.write(configuration, self.isolation.decision, context, teardown=job.teardown)
        return Providers(configuration, selection, attached, overridden)

    def fetch_modules(self, job: Job, context: Context) -> None:
        """Only the first part of `ensure`, which needs no provider. Raises `InitFailed` and `UsageError`."""
        with job.holding(self._lock):
            initialiser = self._initialiser(job, context, None)
            try:
                initialiser.get()
            finally:
                self._with_links_copied(initialiser, initialiser.read())

    def _with_links_copied(self, initialiser: Initialiser, configuration: Configuration) -> Configuration:
        if configuration.has_remote_modules and not self.entry.borrowed:
            from pytest_tfharness.staging.linked_modules import copy_linked_modules

            if copy_linked_modules(initialiser.root, configuration.data, self.launcher.run.home):
                return initialiser.read()
        return configuration

    def run_own_init(self, job: Job, command: RunCommand, launched: Callable[[], None]) -> None:
        """The test's own `run("init")` still keeps to the mirror, and away from the stack's backend."""
        spec, context = command.spec, command.context
        initialiser = self._initialiser(job, context, spec.value("test-directory"))
        migrates = spec.is_on("migrate-state") or spec.is_on("force-copy")
        backend = [flag for flag in initialiser.backend_flags if not migrates or flag != "-reconfigure"]

        def run(flags: list[str], extra: dict[str, str]) -> bool:
            extended, flags = replace(context, env={**context.env, **extra}), [*backend, *flags]
            return self.launcher.launch(job, spec, extended, flags=flags, number=command.number, launched=launched).ok

        initialiser.run_own_init(spec, run)

    def _initialiser(self, job: Job, context: Context, tests: str | None) -> Initialiser:
        def run(args: list[str], extra: dict[str, str]) -> bool:
            extended = replace(context, env={**context.env, **extra})
            return self.launcher.launch(job, CommandSpec.parse(args), extended).ok

        def try_run(args: list[str], extra: dict[str, str]) -> bool:
            if not (succeeded := run(args, extra)) and not job.interrupted and not job.killed:
                job.outcomes.pop()
            return succeeded

        engine, root = self.launcher.engine, context.root
        from_env = {name: value for name, value in context.env.items() if name.startswith("TF_VAR_")}
        variables = digest([context.var_files, from_env, [path.read_bytes() for path in automatic_tfvars(root)]])
        backend = BackendFlags()
        if not self.entry.borrowed:
            configuration = read_for_engine(engine, root, context.env)
            self.isolation.check_backend(configuration, context.env)
            backend = self.store.aim(configuration, variables)
        return Initialiser(
            engine=engine,
            home=self.launcher.run.home,
            root=root,
            env=context.env,
            mirror=Path(self.entry.mirror) if self.entry.mirror else None,
            backend_flags=backend.flags,
            backend_digest=backend.digest,
            variables_digest=variables,
            tests=tests,
            run=run,
            try_run=try_run,
            teardown=job.teardown,
            check_wanted=job.check_wanted,
        )

    def _conflicts(self, configuration: Configuration, supplied: frozenset[str], *, lenient: bool) -> Conflicts:
        """A teardown or a sweep uses the relay for a mock, whatever it was told."""
        return Conflicts(
            native=not self.launcher.run.settings.relay and not lenient,
            container=bool(self.launcher.engine.image),
            real_backend=self.entry.backend == "remote" and not self.entry.borrowed,
            runs_engine=configuration.runs_engine and not lenient,
            supplied=supplied,
        )

    def _attached(self, env: Mapping[str, str], *, lenient: bool) -> dict[str, dict[str, object]]:
        if not (text := env.get("TF_REATTACH_PROVIDERS")):
            return {}
        try:
            if self.launcher.engine.image:
                raise UsageError("an engine in a container cannot attach to a provider that runs outside it.")
            return resolve_reattach(parse_reattach(text), self._ever_required, registry(self.launcher.engine))
        except UsageError:
            # The debugger may be gone by teardown, when any copy of the provider is better than a leak.
            if lenient:
                return {}
            raise

    def _overridden(self, env: Mapping[str, str], required: frozenset[str], *, lenient: bool) -> frozenset[str]:
        if not lenient and (unknown := sorted(self.entry.dev_overrides.keys() - self._ever_required)):
            raise UsageError(
                f'dev_overrides names "{unknown[0]}", which stack "{self.entry.name}" does not require.'
                + suggest(unknown[0], required)
            )
        engine = self.launcher.engine
        named = [*read_cli_config(env, tofu=is_tofu(engine)).dev_overrides, *self.entry.dev_overrides]
        return frozenset(full_address(source, registry(engine)) for source in named) & required


def _fallback_note(selection: Selection) -> str:
    releases = ", ".join(f"{package.address} {package.version}" for package in selection.packages)
    return f"`init` failed with the providers' registry or mirror, so releases on this machine were used: {releases}"


@dataclass
class Substitutes:
    """Puts override blocks in the copy: for remote states, and for provisioners that are to be skipped."""

    entry: Entry
    folder: Path
    # For the workspace's teardown to report.
    notes: list[Note]
    _checked: bool = False

    def write(self, configuration: Configuration, decision: Decision, context: Context, *, teardown: bool) -> None:
        """Raises UsageError."""
        if self.entry.borrowed:
            return
        # A later edit may drop a block, and that does not make its name a mistake.
        if not self._checked and not teardown:
            remote_state_blocks.require_known(configuration, context.remote_states, self.entry.name)
            self._checked = True
        files = {key: self.folder / name for key, name in context.remote_states.items()}
        blocks = remote_state_blocks.redirections(configuration, files) if files else {}
        for skipped in skipped_provisioners(configuration, decision):
            blocks.setdefault(skipped.folder, []).append(skipped.override)
            note = Note(
                f'stack "{self.entry.name}": the {" and ".join(skipped.kinds)} provisioner of {skipped.resource} is'
                " skipped, since an offline workspace has no machine for it to connect to",
                APPROXIMATED,
            )
            if note not in self.notes:
                self.notes.append(note)
        for folder in configuration.folders:
            set_substitutes(folder, blocks.get(folder, []), self.folder)
