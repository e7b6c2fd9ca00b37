"""What a command needs before it starts: an initialised folder, its providers, and its variable files."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.cli_config import read_cli_config, with_dev_overrides
from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.engine import arguments
from pytest_tfharness.engine.home import remove_tree, write_atomically
from pytest_tfharness.engine.initialiser import Initialiser
from pytest_tfharness.engine.statefile import data_folder
from pytest_tfharness.model.engine import full_address, is_tofu, registry
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.relay.reattach import parse_reattach, resolve_reattach
from pytest_tfharness.supervisor.backends import Backend
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.journal import Entry
from pytest_tfharness.supervisor.launcher import Launcher
from pytest_tfharness.supervisor.messages import Command, Outcome
from pytest_tfharness.supervisor.wiring import Providers


@dataclass
class Preparation:
    entry: Entry
    backend: Backend
    launcher: Launcher
    # The providers that the state needed when it was last read.
    in_state: frozenset[str] = frozenset()
    # An upgrade may drop a provider, and that does not make the test's address for it a mistake.
    _ever_required: frozenset[str] = frozenset()
    _initialising: threading.Lock = field(default_factory=threading.Lock)

    def providers(self, job: Job, command: Command, env: Mapping[str, str], outcomes: list[Outcome]) -> Providers:
        """Initialise the command's folder if need be. Each engine process that takes is added to `outcomes`."""
        root = self.launcher.folder / command.root
        with self._initialising:
            initialiser = self._initialiser(job, command, root, env, outcomes)
            configuration = initialiser.read() if self.entry.borrowed else initialiser.fetch_modules()
            required = frozenset(configuration.providers) | self.in_state
            self._ever_required |= required
            attached = self._attached(env, self._ever_required, lenient=job.cleanup)
            overridden = self._overridden(env, required, lenient=job.cleanup)
            if self.entry.borrowed:
                selection = initialiser.installed()
            else:
                supplied = frozenset({*attached, *overridden})
                selection = initialiser.ensure(configuration, self.in_state, supplied, force=command.init_only)
        return Providers(configuration, selection, attached, overridden)

    def variable_flags(self, args: Sequence[str], var_files: Sequence[str]) -> list[str]:
        # A saved plan carries its variables, all but the ephemeral ones. OpenTofu 1.11 still wants them all:
        # it compares the plan's with whatever tfvars and TF_VAR_ give.
        saved = arguments.applies_saved_plan(args) and not (
            is_tofu(self.launcher.engine) and self.launcher.engine.version >= "1.11"
        )
        files = [name for name in var_files if not saved or ".ephemeral." in name]
        return [f"-var-file={self.launcher.folder / name}" for name in files]

    def _initialiser(
        self, job: Job, command: Command, root: Path, env: Mapping[str, str], outcomes: list[Outcome]
    ) -> Initialiser:
        def run(args: list[str], extra: dict[str, str]) -> bool:
            outcomes.append(self.launcher.execute(job, args, root, {**env, **extra}))
            return outcomes[-1].ok

        flags: list[str] = []
        digest = ""
        if not self.entry.borrowed:
            flags, digest = self.backend.point(root, read_configuration(root, tofu=is_tofu(self.launcher.engine)))
        mirror = Path(self.entry.mirror) if self.entry.mirror else None
        variables = [f"-var-file={self.launcher.folder / name}" for name in command.var_files]
        home = self.launcher.facilities.home
        return Initialiser(
            self.launcher.engine, home, root, env, mirror, flags, digest, variables, run, job.check_wanted
        )

    def by_hand(self, job: Job, command: Command, root: Path, env: Mapping[str, str]) -> list[str]:
        """The test's own `run("init")` still keeps to the mirror, and away from the stack's backend."""
        if arguments.subcommand(command.args) != "init":
            return command.args
        initialiser = self._initialiser(job, command, root, env, [])
        remove_tree(data_folder(root, env) / "providers")
        migrating = {"-migrate-state", "-force-copy"} & set(command.args)
        flags = [flag for flag in initialiser.backend_flags if not (migrating and flag == "-reconfigure")]
        flags += initialiser.plugin_flags(frozenset(initialiser.read().providers))
        return arguments.with_flags(command.args, flags)

    def _attached(
        self, env: Mapping[str, str], required: frozenset[str], *, lenient: bool
    ) -> dict[str, dict[str, object]]:
        if not (text := env.get("TF_REATTACH_PROVIDERS")):
            return {}
        try:
            if self.launcher.engine.image:
                raise UsageError("an engine in a container cannot attach to a provider that runs outside it.")
            return resolve_reattach(parse_reattach(text), required, registry(self.launcher.engine))
        except UsageError:
            # The debugger may be gone by teardown, when any copy of the provider is better than a leak.
            if lenient:
                return {}
            raise

    def _overridden(self, env: Mapping[str, str], required: frozenset[str], *, lenient: bool) -> frozenset[str]:
        for source in () if lenient else self.entry.dev_overrides.keys() - self._ever_required:
            raise UsageError(
                f'dev_overrides names "{source}", which stack "{self.entry.name}" does not require.'
                + suggest(source, required)
            )
        named = read_cli_config(env, tofu=is_tofu(self.launcher.engine)).dev_overrides
        return frozenset(full_address(source, registry(self.launcher.engine)) for source in named) & required

    def with_overrides(self, env: Mapping[str, str]) -> Mapping[str, str]:
        if not self.entry.dev_overrides:
            return env
        text = with_dev_overrides(read_cli_config(env, tofu=is_tofu(self.launcher.engine)), self.entry.dev_overrides)
        write_atomically(self.launcher.folder / "cli.tfrc", text.encode())
        return {**env, "TF_CLI_CONFIG_FILE": str(self.launcher.folder / "cli.tfrc")}
