"""A Terragrunt unit's commands. Terragrunt runs around each, and around the teardown, so that its hooks do too."""

from __future__ import annotations

import contextlib
import os
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import structs

from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.config.variable_values import given_by_flags
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.features.terragrunt import mock_outputs
from pytest_tfharness.features.terragrunt.engine_calls import environment_of, save_plan_for_hooks, with_extra_arguments
from pytest_tfharness.features.terragrunt.exclusion import allow_destroy
from pytest_tfharness.features.terragrunt.generated import regenerating
from pytest_tfharness.features.terragrunt.invocation import (
    PREPARE_ONLY,
    EngineCall,
    Invocation,
    Setting,
    Stopper,
    works_for,
)
from pytest_tfharness.features.terragrunt.layout import config_file
from pytest_tfharness.features.terragrunt.mock_outputs import Consulted, Evaluation, MockUse
from pytest_tfharness.features.terragrunt.offline import Offline
from pytest_tfharness.features.terragrunt.program import find_terragrunt
from pytest_tfharness.features.terragrunt.record import NAME, WRAPPER, GeneratedWith, Unit
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.choices import mock_names
from pytest_tfharness.model.diagnostics import Diagnostic, errors_in
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.offline.decision import decide
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.hooks import SupervisorHooks, TeardownWork
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace

_START_NO_PROVIDER = {"fmt", "version"}


@dataclass
class _Ending:
    """`problem` is what Terragrunt said, if it failed for another reason than the engine's failure."""

    ran_engine: bool = False
    problem: str | None = None
    # True if it ended well without running the engine, as an `exclude` block makes it.
    declined: bool = False


@dataclass(frozen=True)
class _MockCheck:
    """`mocks` says whether Terragrunt may use any, and `problem` why it cannot evaluate the unit at all."""

    mocks: bool
    use: MockUse | None = None
    problem: str | None = None


class SupervisedUnit(SupervisorHooks):
    def __init__(self, workspace: SupervisedWorkspace) -> None:
        unit = workspace.entry.part(Unit)
        assert unit is not None
        self._workspace = workspace
        self.unit = unit
        self.launcher = workspace.launcher
        self._lock = threading.Lock()
        self._secrets = Secrets(secrets.ALL)
        # The variables files of each saved plan, by its command's words. Terragrunt gives its apply none.
        self._planned: dict[tuple[str, ...], Sequence[str]] = {}

    @property
    def _folder(self) -> Path:
        return Path(os.path.realpath(self.launcher.folder / self.unit.folder))

    def around_command(self, job: Job, command: RunCommand, proceed: Callable[[RunCommand], None]) -> None:
        if command.spec.name in ("", "version"):
            proceed(command)
            return

        def initialise(call: EngineCall) -> None:
            env = without_cli_args(environment_of(call, command.context))
            self._workspace.init.ensure(job, replace(command.context, env=env))

        def carry_out(call: EngineCall) -> str | None:
            proceed(adapted := self._as_terragrunt_has_it(command, call))
            save_plan_for_hooks(adapted)
            return None if job.outcomes[-1].ok else self._errors(job.outcomes[-1])

        words = command.spec.words
        checked = self._check_mocks(job, command)
        if checked.problem:
            ending = _Ending(problem=checked.problem)
        else:
            ending = self._invoke(job, ["--", *words], command.context, carry_out, initialise, mocks=checked.mocks)
        if not ending.ran_engine:
            job.check_wanted()
            job.outcomes.append(
                Outcome(command.number, ["terragrunt", *words], 1, job.started, time.time() - job.started)
            )
        if checked.use:
            job.outcomes[-1].details.append(checked.use)
        if ending.problem:
            job.outcomes[-1] = replace(job.outcomes[-1], interrupted=job.interrupted, overdue=job.overdue)
            job.outcomes[-1].errors.append(Diagnostic("error", "Terragrunt failed", ending.problem))

    def _check_mocks(self, job: Job, command: RunCommand) -> _MockCheck:
        """Raises if the command needs a mock output and is no plan. One that needs none is to run without them."""
        spec, context, name = command.spec, command.context, self.launcher.entry.name
        consulted = self._consulted(context)
        any_empty = any(each.empty for each in consulted)
        if not (any_empty or self.unit.may_merge):
            return _MockCheck(mocks=False)
        if spec.destroys or not spec.evaluates:
            return _MockCheck(mocks=True)

        def evaluate(mocks: bool) -> Evaluation:
            return self._evaluate(job, command, mocks=mocks)

        as_written = evaluate(True)
        if as_written.problem:
            said = textwrap.indent(as_written.problem, "    ")
            if error := mock_outputs.not_applied(name, consulted, f"\n  Terragrunt says:\n{said}"):
                raise error
            # Without mocks it has a placeholder for no outputs, which would hide that error. Others it meets again.
            return _MockCheck(mocks=False, problem=as_written.problem if any_empty else None)
        use = mock_outputs.find_mock_use(as_written, evaluate, consulted)
        # Only a plan that is read at once can be marked as not to be applied.
        if use and not command.show:
            raise mock_outputs.refusal(name, use, consulted)
        return _MockCheck(mocks=use is not None, use=use)

    def _consulted(self, context: Context) -> list[Consulted]:
        file = context.attachments.get(mock_outputs.CONSULTED)
        return msgspec.json.decode((self.launcher.folder / file).read_bytes(), type=list[Consulted]) if file else []

    def _evaluate(self, job: Job, command: RunCommand, *, mocks: bool) -> Evaluation:
        """Terragrunt is stopped as soon as it has read the unit, so no hook runs and no file is generated."""
        setting = replace(self._setting(command.context, mocks=mocks), config=mock_outputs.REPORTER)
        found = None
        with self._started(job, ["--", *command.spec.words], setting) as (invocation, stopper):
            for call in invocation.calls(stopper.check):
                if call.words[:1] == [mock_outputs.REPORT]:
                    found = msgspec.json.decode(call.words[1], type=Evaluation)
                invocation.process.kill()
        job.check_wanted()
        if invocation.outdated:
            return self._evaluate(job, command, mocks=mocks)
        if found:
            return found
        # A path in the copy is the user's own, after that of the tree.
        tree = os.path.realpath(self.launcher.folder / "tree")
        said = mock_outputs.without_reporter(invocation.error_text())
        return Evaluation(problem=self._secrets.mask(said.replace(tree, "")))

    def around_teardown(self, work: TeardownWork, proceed: Callable[[], None], *, whole: bool) -> None:
        """The unit's hooks run only around a whole teardown that has something to destroy."""
        journal = self._workspace.command_journal

        def destroy(env: Mapping[str, str] | None) -> bool:
            # Without Terragrunt a sweep has neither inputs nor credentials, and might destroy in another account.
            if env is not None or not self._workspace.reopening:
                journal.teardown_env = env or {}
                proceed()
            return not work.causes

        if not whole:
            try:
                destroy(self.engine_context(work.job, work.latest_context()).env)
            finally:
                journal.teardown_env = {}
        elif not work.may_hold_resources():
            proceed()
        elif problem := self._run_destroy(work.job, work.latest_context(), destroy):
            if work.may_hold_resources():
                work.causes.append(problem)
            else:
                work.report.message = secrets.mask(f"{problem}\nIts resources were destroyed all the same.")

    def _run_destroy(
        self, job: Job, context: Context, destroy: Callable[[Mapping[str, str] | None], bool]
    ) -> str | None:
        """Call `destroy` once, between the unit's hooks, with the environment from Terragrunt if that gives one.

        Returns why Terragrunt failed, if it did. A hook that fails is no reason to leave resources behind.
        """
        problem, destroyed, config = None, [], config_file(self._folder, self.unit.config)

        def carry_out(call: EngineCall) -> str | None:
            destroyed.append(destroy(environment_of(call, context)))
            return None if destroyed[-1] else "Teardown failed."

        for words in (("--", "destroy", "-auto-approve"), PREPARE_ONLY):
            try:
                if self.unit.protected:
                    allow_destroy(config)
                ending = self._invoke(job, words, context, carry_out)
                if ending.declined:
                    allow_destroy(config)
                    ending = self._invoke(job, words, context, carry_out)
                problem = problem or ending.problem
            except (HarnessError, OSError) as error:
                problem = problem or str(error)
            if destroyed:
                break
        else:
            destroy(None)
        return problem and self._failure(problem)

    def engine_context(self, job: Job, context: Context) -> Context:
        """The context with Terragrunt's environment, for a command that runs with no hooks, as one run by hand does."""
        found: list[Mapping[str, str]] = []
        ending = self._invoke(job, PREPARE_ONLY, context, lambda call: found.append(environment_of(call, context)))
        if ending.problem:
            raise HarnessError(self._failure(ending.problem))
        return replace(context, env=found[0], given_to_wrapper=context.env)

    def _failure(self, problem: str) -> str:
        return f'Terragrunt failed for unit "{self.launcher.entry.name}":\n{problem}'

    def _invoke(
        self,
        job: Job,
        words: Sequence[str],
        context: Context,
        carry_out: Callable[[EngineCall], str | None],
        initialise: Callable[[EngineCall], None] = lambda call: None,
        *,
        mocks: bool = True,
    ) -> _Ending:
        """`words` follow `terragrunt run`. `carry_out` gives any errors of the engine, for an `error_hook` to match."""
        ending, errors, raised = _Ending(), None, None
        with (
            self._fresh_files(ending, mocked=mocks),
            self._started(job, words, self._setting(context, mocks=mocks)) as (invocation, stopper),
        ):
            for call in invocation.calls(stopper.check):
                try:
                    if call.words[:1] == ["init"] and list(words[:2]) != ["--", "init"]:
                        initialise(call)
                    elif not ending.ran_engine:
                        ending.ran_engine, errors = True, carry_out(call)
                except Exception as error:
                    raised, errors = error, str(error) or "The engine did not start."
                stopper.give_hooks_grace()
                call.answer(int(bool(errors)), errors or "")
        if raised:
            raise raised
        if invocation.outdated and not ending.ran_engine:
            return self._invoke(job, words, context, carry_out, initialise, mocks=mocks)
        if invocation.exit_code and not errors:
            ending.problem = invocation.error_text()
        elif not ending.ran_engine:
            ending.problem = "It did not run the engine. The unit may have an exclude block with no_run."
            ending.declined = True
        return ending

    @contextlib.contextmanager
    def _fresh_files(self, ending: _Ending, *, mocked: bool) -> Iterator[None]:
        """Around a run of Terragrunt, which must not find files that were generated with worse than it has."""
        with self._lock:
            before = self.unit.generated_with
            stale = before == "guesses" or (before == "mocks" and not mocked)
            if self.unit.generated:
                self._note_generated_with("mocks" if mocked else "outputs")
        try:
            with regenerating(
                [self._folder / path for path in self.unit.generated if stale], lambda: ending.ran_engine
            ):
                yield
        finally:
            if stale and not ending.ran_engine:
                with self._lock:
                    self._note_generated_with(before)

    def _note_generated_with(self, what: GeneratedWith) -> None:
        if what != self.unit.generated_with:
            self.unit = replace(self.unit, generated_with=what)
            self.launcher.entry.set_part(self.unit)
            self._workspace.command_journal.save()

    def _setting(self, context: Context, *, mocks: bool) -> Setting:
        launcher, program = self.launcher, Path(self.unit.program)
        file = context.attachments.get(NAME)
        stored = values.loads((launcher.folder / file).read_bytes()) if file else {}
        if not mocks:
            stored |= {each.path: mock_outputs.PLACEHOLDER for each in self._consulted(context) if each.empty}
        outputs = {Path(os.path.normpath(self._folder / path)): found for path, found in stored.items()}
        isolation = launcher.relaying.isolation
        isolation.require_programs_confined(WRAPPER)
        return Setting(
            program=program if program.exists() else find_terragrunt(launcher.run.home, context.env)[0],
            unit=self._folder,
            env=context.env,
            engine=launcher.engine,
            outputs=lambda cwd: next((found for unit, found in outputs.items() if works_for(unit, cwd)), None),
            hook_refusal=self._hook_refusal,
            offline=Offline.of(launcher.entry.choices, isolation.cutoff, isolation.state_server_ports()),
            config=self.unit.config,
            merges_mocks=mocks,
        )

    @contextlib.contextmanager
    def _started(self, job: Job, words: Sequence[str], setting: Setting) -> Iterator[tuple[Invocation, Stopper]]:
        launcher = self.launcher
        output, journal = CommandOutput(launcher.folder, launcher.next_number()), launcher.run.journal
        with contextlib.closing(Invocation(setting, ["run", *setting.config_flags, *words], output)) as invocation:
            job.current, key = ("terragrunt", output), str(invocation.process.pid)
            with swallowed(OSError):
                journal.note_process(key, invocation.process.identity, engine=False, interrupted=False)
            yield invocation, Stopper(job, invocation, launcher.run.settings.grace)
        journal.forget_process(key)

    def _hook_refusal(self, call: EngineCall) -> str | None:
        """A hook's engine launches its own providers, so no mock can stand in for one."""
        engine, entry = self.launcher.engine, self.launcher.entry
        if engine.image:
            return "the engine runs in a container"
        if not (names := mock_names(entry.choices)):
            return None
        try:
            spec = CommandSpec.parse(call.words, call.env)
            if spec.name in _START_NO_PROVIDER:
                return None
            # A hook can run before the workspace has looked at its providers, or can itself fetch a module.
            found = read_for_engine(engine, call.cwd, call.env, spec.value("test-directory"))
        except (UsageError, OSError) as error:
            return f"it might use a provider that is to be mocked, and finding out failed ({error})"
        decision = decide(entry.choices, found.providers, found.types)
        if mocked := sorted({*entry.mocked, *entry.mocked_types, *decision.mocked, *decision.mocked_types}):
            return f"the workspace mocks {', '.join(mocked)}, and a hook's engine would use the real provider"
        # As with `-chdir`, which comes before the command's name.
        if not spec.name:
            return f"it could reach another stack's providers, and these are to be mocked: {', '.join(names)}"
        return None

    def _as_terragrunt_has_it(self, command: RunCommand, call: EngineCall) -> RunCommand:
        spec, context, folder = command.spec, command.context, self.launcher.folder
        env = with_extra_arguments(environment_of(call, context), spec, call.words)
        configuration = read_for_engine(self.launcher.engine, context.root, env)
        spec = replace(CommandSpec.parse(spec.words, env), planned_by=spec.planned_by)
        var_files = list(context.var_files)
        if spec.planned_by:
            var_files = list(self._planned.get(spec.planned_by.words, var_files))
        elif given := given_by_flags(spec.env_flags, configuration):
            text = values.dumps(given)
            var_files.insert(0, f"variables/{values.digest(text)[:16]}.tfvars.json")
            write_atomically(private_folder(folder / "variables").parent / var_files[0], text.encode())
        self._planned[spec.words] = var_files
        learn_secrets(self._secrets, configuration, [folder / name for name in var_files], env)
        self._workspace.relaying.secrets.update(self._secrets.spellings)
        return structs.replace(
            command, spec=spec, context=replace(context, env=env, var_files=var_files, given_to_wrapper=context.env)
        )

    def _errors(self, outcome: Outcome) -> str:
        output = CommandOutput(self.launcher.folder, outcome.number)
        said = [f"Error: {error.summary}\n\n{error.detail}" for error in errors_in(output.events())]
        return "\n".join([*said, output.text(output.stderr)]).strip() or "The engine failed."
