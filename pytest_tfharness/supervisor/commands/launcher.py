"""Starts one engine process for a workspace, with its variables and its providers, and waits for it."""

from __future__ import annotations

import itertools
import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_tfharness.config.cli_config import read_cli_config, with_dev_overrides
from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.confinement import Confinement
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.engine.process import LocalProcess, Process, can_be_held
from pytest_tfharness.engine.statefile import LastGoodState
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context
from pytest_tfharness.relay.interceptors import Interceptor
from pytest_tfharness.relay.records import Death
from pytest_tfharness.supervisor.commands.relaying import ProviderLinks, Providers, Relaying
from pytest_tfharness.supervisor.hooks import OutputFilter
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.spare_engines import Pattern, pattern_of, spare_could_run


@dataclass
class ReadyCommand:
    """One that has its arguments, environment and providers. `held` is its process, if that has begun to load."""

    spec: CommandSpec
    args: list[str]
    root: Path
    env: Mapping[str, str]
    output: CommandOutput
    providers: Providers | None
    links: ProviderLinks
    confinement: Confinement | None
    held: LocalProcess | None = None
    output_filter: OutputFilter | None = None
    # Set if a spare engine could run it.
    pattern: Pattern | None = None


@dataclass
class Launcher:
    run: RunContext
    entry: Entry
    engine: Engine
    folder: Path
    relaying: Relaying
    # Lets go of anything that the test holds and the engine may be waiting for.
    unblock: Callable[[], None]
    _numbers: itertools.count[int] = field(default_factory=itertools.count)

    def next_number(self) -> str:
        """A name for a command of our own; a sweep must not reuse those of the supervisor before it."""
        return f"own-{os.getpid()}-{int(time.time())}-{next(self._numbers)}"

    def launch(
        self,
        job: Job,
        spec: CommandSpec,
        context: Context,
        *,
        flags: Sequence[str] = (),
        number: str | None = None,
        launched: Callable[[], None] = lambda: None,
    ) -> Outcome:
        """Run a command that needs no provider."""
        return self.finish(job, self.prepare(job, spec, context, flags=flags, number=number), launched=launched)

    def prepare(
        self,
        job: Job,
        spec: CommandSpec,
        context: Context,
        *,
        flags: Sequence[str] = (),
        number: str | None = None,
        providers: Providers | None = None,
        output_filter: OutputFilter | None = None,
        guards: Sequence[Interceptor] = (),
    ) -> ReadyCommand:
        """The caller must `finish` it or `drop` it."""
        output = CommandOutput(self.folder, number or self.next_number())
        private_folder(output.stdout.parent, durable=True)
        args = spec.argv([*flags, *self.variable_flags(spec, context)])
        env, links = self.environment(context), ProviderLinks()
        if providers:
            env.pop("TF_REATTACH_PROVIDERS", None)
            links = self.relaying.open(
                job,
                providers,
                spec,
                replace(context, env=dict(env)),
                output.receipts,
                teardown=job.teardown,
                guards=guards,
            )
        if links.reattach:
            env["TF_REATTACH_PROVIDERS"] = json.dumps(links.reattach)
        if links.native and is_tofu(self.engine) and not any(name.startswith("TF_LOG") for name in env):
            # OpenTofu shows a provider's panic nowhere but in its log.
            env.update(TF_LOG="error", TF_LOG_PATH=str(output.log))
        if links.service and links.cut and not links.native:
            # An engine that holds only cut schemas has a small heap, and spends a tenth of its time collecting it.
            env.setdefault("GOGC", "300")
        env, confinement = self.relaying.isolation.for_engine(spec, env, links.sockets)
        return ReadyCommand(spec, args, context.root, env, output, providers, links, confinement, None, output_filter)

    def hold(self, ready: ReadyCommand) -> None:
        """Let its engine load now, if it can do without a CLI configuration."""
        if self._can_hold(ready):
            ready.held = self._start_locally(ready, ready.args, ready.output.stdout, held=True)

    def use_spare(self, ready: ReadyCommand) -> None:
        """For an inert stack. Give it an engine that has loaded already, if nothing could tell the difference."""
        configuration = ready.providers.configuration if ready.providers else None
        # A spare brings output files of its own, and so cannot add to those of an earlier process.
        if ready.output.stdout.exists():
            return
        filtered = ready.output_filter is not None
        if not (
            configuration
            and self._can_hold(ready)
            and spare_could_run(self.entry, configuration, ready.args, ready.env, filtered=filtered)
        ):
            return
        argv = [str(self.engine.path), *ready.args]
        ready.pattern, links = pattern_of(argv, ready.root, ready.env, ready.confinement, self.folder)
        ready.held = self.run.spare_engines.take(ready.pattern, links, ready.output.stdout, ready.output.stderr)

    def _can_hold(self, ready: ReadyCommand) -> bool:
        # The CLI configuration says where native providers are, and has the tokens for some backends.
        needs_configuration = bool(ready.links.native) or self.entry.backend == "remote"
        return not needs_configuration and not self.engine.image and can_be_held(self.engine.path)

    def drop(self, job: Job, ready: ReadyCommand) -> list[Death]:
        if held := ready.held:
            held.kill()
            held.release()
            held.wait()
        if ready.output_filter:
            ready.output_filter.close()
        return self.relaying.close(ready.links, teardown=job.teardown)

    def finish(
        self,
        job: Job,
        ready: ReadyCommand,
        last_good: LastGoodState | None = None,
        launched: Callable[[], None] = lambda: None,
    ) -> Outcome:
        """The outcome is also added to the job's."""
        spec, output, providers, links = ready.spec, ready.output, ready.providers, ready.links

        def start() -> Process:
            held, ready.held = ready.held, None
            process = held or self._start(ready)
            job.current = (spec.name, output)
            if links.service:
                links.service.engine_started(process.pid)
            if held:
                held.release()
            launched()
            if ready.pattern:
                self.run.spare_engines.prepare(ready.pattern)
            return process

        # Flags and operands can hold secrets that nobody has marked, so only the flags' names are logged.
        what = f"workspace {self.entry.id}, command {output.number}: {spec.name}"
        log.debug("%s starts with flags %s; native: %s", what, [f for f, _ in spec.own_flags], links.native)
        isolation, started = self.relaying.isolation, time.time()
        refusals = len(isolation.cutoff.traffic.refused)
        try:
            code = job.supervise(start, last_good, self.unblock)
        finally:
            deaths = self.drop(job, ready)
        killed = job.killed or code in (-9, 137)
        log.debug("%s exited with %d; interrupted: %s, killed: %s", what, code, job.interrupted, killed)
        outcome = Outcome(
            number=output.number,
            args=ready.args,
            exit_code=code,
            started=started,
            duration=time.time() - started,
            interrupted=job.interrupted,
            killed=killed,
            overdue=job.overdue,
            crash=_crash(output, providers, deaths) if code and providers and not killed else None,
            native=links.native,
            cut_off=isolation.explanation(output, refusals, teardown=job.teardown) if code and not killed else "",
        )
        job.outcomes.append(outcome)
        return outcome

    def variable_flags(self, spec: CommandSpec, context: Context) -> list[str]:
        has_const = False
        if context.var_files and not spec.evaluates and not is_tofu(self.engine):
            with swallowed(UsageError):
                has_const = read_for_engine(self.engine, context.root, context.env).has_const_variables
        files = context.var_files if spec.takes_variables(self.engine, has_const=has_const) else ()
        # A saved plan carries its variables, all but the ephemeral ones. OpenTofu 1.11 wants them all again, to decrypt
        # the plan and to compare with the plan's. Older ones refuse any.
        wants_all = is_tofu(self.engine) and (self.engine.version >= "1.11" or spec.name != "apply")
        if spec.saved_plan and not wants_all:
            files = [name for name in files if ".ephemeral." in name]
        return [f"-var-file={self.folder / name}" for name in files]

    def environment(self, context: Context) -> dict[str, str]:
        env = {name: value for name, value in context.env.items() if value or name != "TF_REATTACH_PROVIDERS"}
        if self.entry.dev_overrides:
            text = with_dev_overrides(read_cli_config(env, tofu=is_tofu(self.engine)), self.entry.dev_overrides)
            write_atomically(self.folder / "cli.tfrc", text.encode())
            env["TF_CLI_CONFIG_FILE"] = str(self.folder / "cli.tfrc")
        return env

    def _start_locally(self, ready: ReadyCommand, args: list[str], stdout: Path, *, held: bool = False) -> LocalProcess:
        return LocalProcess(
            [str(self.engine.path), *args],
            cwd=ready.root,
            env=ready.env,
            stdout=stdout,
            stderr=ready.output.stderr,
            held=held,
            confinement=ready.confinement,
        )

    def _start(self, ready: ReadyCommand) -> Process:
        args, root, env, output, stdout = ready.args, ready.root, ready.env, ready.output, ready.output.stdout
        if ready.output_filter:
            args, stdout = [args[0], *ready.output_filter.flags, *args[1:]], ready.output_filter.path
        try:
            if not self.engine.image:
                return self._start_locally(ready, args, stdout)
            from pytest_tfharness.engine.container import Container

            entry = self.entry
            shown = (entry.top, entry.mirror, *entry.dev_overrides.values(), env.get("TF_CLI_CONFIG_FILE"))
            readable = [Path(path).absolute() for path in shown if path and path not in ("/", os.devnull)]
            return Container(
                self.engine,
                args,
                cwd=root,
                env=env,
                stdout=stdout,
                stderr=output.stderr,
                writable=self.run.home.runs,
                readable=[self.run.home.cache, *readable],
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot start {self.engine}: {error}") from None


def _crash(output: CommandOutput, providers: Providers, deaths: list[Death]) -> dict[str, Any] | None:
    from pytest_tfharness.relay.crash import explain_crash

    crash = explain_crash(
        deaths=deaths,
        stderr=output.text(output.stderr),
        log=output.text(output.log),
        events=output.events(),
        versions={package.address: package.version for package in providers.selection.packages},
    )
    return {**asdict(crash), "description": crash.describe()} if crash else None
