"""Runs one working copy's commands: prepares each, sends it to the supervisor, and takes in how it ended."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from pytest_tfharness.client.operation import Finished, SentCommand
from pytest_tfharness.config.declared import declared_in
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.statefile import local_state_path
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.errors import HarnessError, OutputUnavailable, Reason, StateUnreadable, UsageError
from pytest_tfharness.model.events import began_changing
from pytest_tfharness.model.notes import Note
from pytest_tfharness.model.outputs import Applied, Outputs
from pytest_tfharness.model.result import CommandTimeout, Result
from pytest_tfharness.model.state import State, managed
from pytest_tfharness.offline.decision import Decision, decide
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.stacks.references import Ref, producers
from pytest_tfharness.staging.reach import given_texts
from pytest_tfharness.staging.widening import widen
from pytest_tfharness.workspace.results import error_for, read_result
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.state_handle import StateHandle
from pytest_tfharness.workspace.targets import Target, check_after, check_before, targets_of
from pytest_tfharness.workspace.variables import Variables, Vars, as_mapping
from pytest_tfharness.workspace.working_copy import WorkingCopy

Timeout = float | str | None


@dataclass(eq=False)
class Runner:
    """All that is behind a `Workspace`. The rest of the package works with this, and tests with that."""

    name: str
    copy: WorkingCopy
    state: StateHandle
    variables: Variables
    needs: Sequence[Runner] = ()
    # A twin or a scratch copy gets hooks of its own from these.
    hook_makers: Sequence[Callable[[Runner], RunnerHooks]] = ()
    # What `tf_defaults` gives under the keys that features have added.
    defaults: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # True for a shared stack, which tests may only read.
    read_only: bool = False
    # False while its commands only set the scene for a test, as the apply of an earlier release does for an upgrade.
    under_test: bool = True
    # The test's last command, and whether that got as far as changing anything.
    last_command: RunCommand | None = None
    last_touched: bool = False
    # What the test holds in its place, if a test does.
    handle: Handle | None = None
    # The command that made each saved plan, by its file.
    _plans: dict[Path, RunCommand] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.hooks = [make(self) for make in self.hook_makers]

    def prepare(
        self, words: Sequence[str], overlay: Vars, timeout: Timeout, *, mocked_refs: list[Ref] | None = None
    ) -> RunCommand:
        """Work out what the command means, and write the variables that it needs."""
        state, env = self.state, self.copy.environment()
        state.require_open()
        state.catch_up()
        spec = CommandSpec.parse(words, env)
        if spec.changes_state or spec.changes_folder:
            self.require_writable(spec.name)
        plan = self._plans.get(self._in_copy(spec.operands[-1])) if spec.operands else None
        if plan and spec.name in ("apply", "show"):
            spec, context = spec.of_saved_plan(plan.spec), replace(plan.context, env=env, overrides=())
        else:
            given = as_mapping(overlay, "vars")
            extra = {name for hook in self.hooks for name in hook.extra_variables(spec, given)}
            var_files = self.variables.write(spec, given, mocked_refs, extra)
            remote_states = self._write_remote_states(spec, mocked_refs)
            attached = {name: file for hook in self.hooks for name, file in hook.attachments(spec, mocked_refs).items()}
            in_force = self.variables.in_force(var_files)
            overrides = [blocks for hook in self.hooks if (blocks := hook.adapt_copy(spec, in_force, mocked_refs))]
            context = Context(self.copy.root, env, var_files, attached, None, remote_states, overrides)
        dependencies = self.dependencies(overlay)
        for dependency in dependencies:
            state.secrets.learn_from(dependency.state.secrets)
            self.variables.pass_on(dependency.state.last_outputs)
        command = RunCommand(
            workspace=state.id,
            number="",
            spec=spec,
            context=replace(context, root=self.copy.root),
            timeout=None if timeout is None else parse_duration(timeout),
            chosen=[*self.copy.env, *state.session.changed_variables()],
            needs=plan.needs if plan else [dependency.state.id for dependency in dependencies],
            batch=state.batch,
        )
        if spec.name == "plan" and (file := spec.value("out")):
            self._plans[self._in_copy(file)] = command
        return command

    def start(self, command: RunCommand, *, internal: bool = False) -> SentCommand:
        """Returns once the engine is running, or the command has ended in `init`. An `internal` one is not reported."""
        state, session, spec = self.state, self.state.session, command.spec
        state.require_open()
        if session.overdue and spec.name in ("apply", "plan"):
            unstarted = Result(spec.words, 1, 0.0, 0.0, interrupted=True)
            raise CommandTimeout(f'{spec.name} of stack "{self.name}" was not started: {session.overdue}.', unstarted)
        command, hooks = structs.replace(command, number=f"{next(state.numbers):04}"), () if internal else self.hooks
        for hook in hooks:
            command = hook.before_command(command)
        if not internal:
            # An edit or a variable may lead further than the copy goes.
            var_files = [state.folder / name for name in command.context.var_files]
            self.copy.staged = widen(self.copy.staged, given_texts({}, var_files, command.context.env, spec.words))
        if targets := [] if internal else targets_of(spec):
            check_before(self.name, targets, declared_in(self.copy.configuration()), self.read_state)
        named = command.context.named_workspace
        before = _Before(named, state.applied[named], list(self.declared_outputs()) if spec.applies else [])
        if spec.destroys and spec.applies and state.probes:
            before.state = self.read_state()
        if not internal:
            self.last_command, self.last_touched = command, False

        def take_in(outcomes: list[Outcome]) -> Finished:
            state.commands.pop(sent, None)
            state.secrets.learn(outcomes[-1].secrets)
            results = [read_result(self.copy, state.folder, outcome) for outcome in outcomes]
            results[-1] = replace(results[-1], _asked=(state.id, spec.name))
            state.met.update(event.address for event in results[-1].events if event.address)
            after = self._take_in_change(command, results[-1], before) if spec.changes_state else None
            for outcome, result in zip(outcomes, results, strict=True):
                if not internal or not result.ok:
                    session.listener.finished(self.name, result, outcome.native)
                for note in outcome.notes:
                    session.note_once(note.text, note.topic)
            advice = [text for hook in self.hooks if not results[-1].ok for text in hook.advice(results[-1])]
            error = error_for(self.name, outcomes[-1], results[-1], state, advice)
            mistake = self._unmatched(targets, results[-1], command.context) if targets and not error else None
            shown = self._take_in_show(outcomes[-1].shown)
            finished = Finished(results[-1], error, shown, outcomes[-1].doubts, mistake)
            for hook in hooks:
                hook.after_command(command, outcomes[-1], finished, after)
            for hook in hooks:
                finished = hook.review(command, outcomes[-1], finished, after)
            return finished

        pending = state.client.send(command)
        sent = SentCommand(session, pending, CommandOutput(state.folder, command.number), state.secrets, take_in)
        state.commands[sent] = spec.changes_state
        if spec.applies:
            state.applied[named] = Applied(incomplete=True)
        try:
            session.wait(pending.launched, pending.stop)
            if pending.answer.done():
                pending.result(state.secrets)
        except HarnessError:
            state.commands.pop(sent, None)
            state.applied[named] = before.applied
            raise
        for hook in hooks:
            hook.command_started(command)
        return sent

    def run(
        self, command: RunCommand, retry: Sequence[re.Pattern[str]] = (), attempts: int = 1, *, check: bool = True
    ) -> Finished:
        """A command whose errors all match a pattern in `retry` is run again. With `check`, a failure is raised."""
        for attempt in range(1, attempts + 1):
            finished = self.start(command).finish().require_meant()
            result = finished.result
            texts = [f"{error.summary}\n{error.detail}" for error in result.errors] or [result.stderr]
            listed = all(any(pattern.search(text) for pattern in retry) for text in texts)
            if result.ok or result.interrupted or result.killed or not listed or attempt == attempts:
                break
            cause = self.state.secrets.mask(texts[0].strip()).partition("\n")[0]
            text = f'{result.command[0]} of "{self.name}" was run again, after attempt {attempt} of {attempts}: {cause}'
            self.state.session.listener.note(Note(text))
            time.sleep(min(self.state.session.settings.retry_pause * 2 ** (attempt - 1), 30))
        result = replace(result, attempts=attempt)
        if finished.error:
            finished.error.result = result
            if attempt > 1:
                finished.error.add_note(f"That was attempt {attempt} of {attempts}.")
            if check:
                raise finished.error
        self.check_aftermath()
        return replace(finished, result=result)

    def check_aftermath(self) -> None:
        """Raise if a command has written through a link in the copy, or has destroyed what a probe still finds."""
        self.copy.staged.check_links()
        self.state.probes.assert_destroyed()

    def _unmatched(self, targets: Sequence[Target], result: Result, context: Context) -> UsageError | None:
        try:
            declared = declared_in(self.copy.configuration())
            check_after(self.name, targets, result.events, declared, lambda: self.state.read(context))
        except HarnessError as error:
            return UsageError(self.state.secrets.mask(str(error)))
        return None

    def _take_in_show(self, outcome: Outcome | None) -> Finished | None:
        if outcome is None:
            return None
        result = read_result(self.copy, self.state.folder, outcome)
        if not result.ok:
            self.state.session.listener.finished(self.name, result, outcome.native)
        return Finished(result, error_for(self.name, outcome, result, self.state))

    def _take_in_change(self, command: RunCommand, result: Result, before: _Before) -> State | None:
        """Returns the state as it is now, if that can be read."""
        state, spec, named = self.state, command.spec, before.named_workspace
        self.last_touched = touched = result.ok or began_changing(result.events)
        if touched and spec.provisions and spec.name != "destroy":
            self.variables.note_applied(named, command.context.var_files)
        now = None
        # Reading it also teaches us the secrets that the command made, before anything is printed.
        with swallowed(HarnessError):
            now = state.read(command.context)
        if now is not None and touched and now.lineage:
            state.ever_applied.add(named)
        if now is not None and before.state is not None:
            state.probes.destroyed += [found for address, found in managed(before.state).items() if address not in now]
        if not spec.applies:
            return now
        # Without events there is no telling what a failed command did, unless it failed in `init`.
        failed_early = not touched and (bool(result.events) or result.command[0] != spec.name)
        # A twin that won the lock may be at work, or may have finished meanwhile.
        twin_has_applied = state.changing or not state.applied[named].incomplete
        if result.ok and spec.whole and spec.destroys:
            state.applied[named] = Applied()
        elif result.ok and spec.whole and now is not None:
            state.applied[named] = Applied.whole(now, before.outputs)
            state.ever_applied.add(named)
        elif (failed_early or spec.refresh_only) and not twin_has_applied:
            state.applied[named] = before.applied
        return now

    def read_state(self) -> State:
        self.state.catch_up()
        var_files: Sequence[str] = ()
        # Until a command has run, only these can say where a backend is, or how to decrypt a state.
        if self.last_command is None and not self.state.fate:
            with swallowed(HarnessError):
                var_files = self.variables.write(CommandSpec.parse(["state", "pull"]), None)
        return self.state.read(Context(self.copy.root, self.copy.environment(), var_files))

    def outputs(self) -> Outputs:
        self.state.catch_up()
        # Read first: if an apply ends between the two, the state is the newer.
        applied = self.state.applied[self.copy.named_workspace]
        state: State | StateUnreadable
        try:
            state = self.read_state()
        except StateUnreadable as error:
            state = error
        return Outputs(self.name, state, self.declared_outputs(), applied, torn_down=bool(self.state.fate))

    def decision(self) -> Decision:
        """What is mocked and what is real. It knows remote modules only after `init`."""
        configuration = self.copy.configuration()
        return decide(self.state.choices, configuration.providers, configuration.types)

    def mocked(self) -> dict[str, frozenset[str]]:
        """Maps the address of each provider that is mocked whole to its local names."""
        return {address: self.copy.configuration().providers[address] for address in self.decision().mocked}

    def stored_outputs(self) -> Mapping[str, Any]:
        self._require_applied()
        return dict(self.read_state().raw.get("outputs") or {})

    def declared_outputs(self) -> Mapping[str, str]:
        """Maps each output's name to its file and line."""
        return {name: f"{found.file}:{found.line}" for name, found in self.copy.configuration().outputs.items()}

    def remote_state(self) -> Mapping[str, Any]:
        """The arguments of a `terraform_remote_state` that reads this stack."""
        state, named = self.state, self.copy.named_workspace
        self._require_applied()
        if state.home:
            return {"backend": "local", "config": {"path": str(local_state_path(state.home.root, named))}}
        backend = json.loads((self.copy.configuration().data / "terraform.tfstate").read_bytes())["backend"]
        settings = {name: value for name, value in backend["config"].items() if value is not None}
        state.secrets.learn_named(settings)
        return {"backend": backend["type"], "config": settings}

    def dependencies(self, overlay: Vars = None) -> Sequence[Runner]:
        referred_to = producers({**self.variables.values, **(overlay or {})})
        return list(dict.fromkeys([*self.needs, *(found for found in referred_to if isinstance(found, Runner))]))

    def require_writable(self, command: str) -> None:
        if self.read_only:
            raise UsageError(
                f'stack "{self.name}" is shared, so it is read-only: {command} would change it for other tests.'
                "\n  Use tf.workspace() for a stack of your own."
            )

    def _require_applied(self) -> None:
        state, named = self.state, self.copy.named_workspace
        state.catch_up()
        if state.applied[named].incomplete or named not in state.ever_applied or state.fate == "destroyed":
            reason: Reason = "incomplete-apply" if state.applied[named].incomplete else "not-applied"
            raise OutputUnavailable(f'the state of stack "{self.name}" is not that of a complete apply.', reason)

    def _write_remote_states(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, str]:
        states = self.state.remote_states.states(spec, mocked_refs)
        return {key: self.variables.store(content, ".remote-state.json") for key, content in states.items()}

    def _in_copy(self, file: str) -> Path:
        return Path(os.path.normpath(self.copy.root / file))


class Handle:
    """What a test holds for a runner, and passes back in arguments such as `needs=`."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        runner.handle = self


def runners_of(given: object, where: str) -> list[Runner]:
    """`given` is a workspace or several. `where` names the argument that it came in."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if others := [item for item in items if not isinstance(item, Handle)]:
        raise UsageError(f"{where} takes workspaces, not {others[0]!r}.")
    return [item._runner for item in items if isinstance(item, Handle)]  # noqa: SLF001


@dataclass
class _Before:
    """How things stood when a command started. `state` is read only if a probe will want it."""

    named_workspace: str
    applied: Applied
    outputs: list[str]
    state: State | None = None
