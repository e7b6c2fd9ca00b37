"""Runs teardown's own commands in one named workspace, with the inputs that made its objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import prepare_for_teardown
from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.initialiser import InitFailed, read_for_engine
from pytest_tfharness.journal.entry import Loss
from pytest_tfharness.journal.fingerprint import differences
from pytest_tfharness.journal.ledger import DestroyInputs
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import diagnostics, secrets
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.notes import OTHER, Note
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.commands.destroy_inputs import restore_inputs
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace


class TeardownCommands:
    def __init__(
        self, workspace: SupervisedWorkspace, job: Job, named: str, inputs: DestroyInputs, notes: list[Note]
    ) -> None:
        self.workspace = workspace
        self.job = job
        self.inputs = inputs
        self._named = named
        self._notes = notes

    @property
    def context(self) -> Context:
        workspace = self.workspace
        env = without_cli_args(workspace.command_journal.env_of(self.inputs))
        root, inputs = workspace.folder / workspace.entry.root, self.inputs
        return Context(root, env, inputs.var_files, remote_states=inputs.remote_states).in_workspace(self._named)

    def enter(self) -> Configuration:
        """Go back to the configuration that made the objects: a later edit may not even parse."""
        workspace, entry, inputs = self.workspace, self.workspace.entry, self.inputs
        workspace.require_usable(inputs)
        workspace.history.presumed = differences(
            inputs.fingerprint, workspace.command_journal.original_env_of(inputs), entry.id
        )
        if not entry.borrowed:
            self.return_to_copy()
            restore_inputs(entry, workspace.folder, inputs)
            workspace.command_journal.save()
        context = self.context
        configuration = read_for_engine(workspace.engine, context.root, context.env)
        learn_secrets(secrets.ALL, configuration, [workspace.folder / name for name in context.var_files], context.env)
        prepare_for_teardown(configuration, workspace.folder / "tree")
        return configuration

    def return_to_copy(self) -> None:
        workspace, inputs = self.workspace, self.inputs
        if inputs.generation != workspace.entry.generation:
            earlier, root = workspace.folder / f"tree-{inputs.generation}", Path(inputs.root).relative_to("tree")
            workspace.swap_copy(earlier, inputs.generation, root, self.context.env)

    def providers(self) -> Providers:
        try:
            return self.workspace.init.ensure(self.job, self.context, tests=self.inputs.tests)
        except InitFailed:
            raise HarnessError(self.why(self.job.outcomes[-1])) from None
        except Stopped:
            raise HarnessError("teardown was stopped.") from None

    def state(self) -> State:
        return self.workspace.reader.state(self.job, self.context)

    def run(self, *words: str, plan: CommandSpec | None = None, known_ours: Sequence[str] = ()) -> Outcome:
        """`plan` is the command that made the plan which this one applies."""
        spec = CommandSpec.parse(words)
        spec = spec.of_saved_plan(plan) if plan else spec
        outcome = self._run_once(spec, known_ours)
        if not outcome.ok and (lock := self._own_lock(outcome)):
            self._run_once(CommandSpec.parse(["force-unlock", "-no-color", "-force", lock]), ())
            outcome = self._run_once(spec, known_ours)
        return outcome

    def configure_providers(self, loss: Loss) -> None:
        """Have the engine send the providers their settings again, as the command of that loss did."""
        offered = (hook.words_to_configure(loss, self.context.root) for hook in self.workspace.hooks)
        self.run(*next(filter(None, offered), ["plan", "-input=false", "-json", "-refresh=false", "-lock=false"]))

    def must(self, *words: str, known_ours: Sequence[str] = ()) -> None:
        if not (outcome := self.run(*words, known_ours=known_ours)).ok:
            raise HarnessError(self.why(outcome))

    def push(self, state: bytes, known_ours: Sequence[str] = (), *, force: bool = False) -> None:
        """Store an edited state. What it adds at the `known_ours` addresses counts as created by us."""
        write_atomically(file := self.workspace.folder / "edited.tfstate", state)
        self.must("state", "push", "-no-color", f"-force={str(force).lower()}", str(file), known_ours=known_ours)
        file.unlink()

    def why(self, outcome: Outcome) -> str:
        if outcome.overdue:
            return f"`{outcome.args[0]}` was stopped: {outcome.overdue} (--tfh-cleanup-timeout)."
        errors = [replace(e, file=e.file and str(self.context.root / e.file)) for e in self.errors(outcome)]
        said = "\n\n".join(filter(None, [*dict.fromkeys(map(str, errors)), outcome.cut_off]))
        return said or f"`{outcome.args[0]}` exited with {outcome.exit_code}, and the state still holds resources."

    def note(self, text: str, topic: str = OTHER) -> None:
        self._notes.append(Note(secrets.mask(f'stack "{self.workspace.entry.name}": {text}'), topic))

    def _run_once(self, spec: CommandSpec, known_ours: Sequence[str]) -> Outcome:
        workspace = self.workspace
        if workspace.server:
            # Its state is ours alone, and our commands have all ended.
            workspace.server.unlock()
        command = RunCommand(
            workspace.entry.id, workspace.launcher.next_number(), spec, self.context, known_ours=known_ours
        )
        return workspace.run_command(self.job, command)

    def errors(self, outcome: Outcome) -> list[diagnostics.Diagnostic]:
        output = CommandOutput(self.workspace.folder, outcome.number)
        return diagnostics.errors_in(output.events(), output.text(output.stderr))

    def _own_lock(self, outcome: Outcome) -> str | None:
        """The ID of the lock in the way, if it was taken here while a command of ours that died was running."""
        entry = self.workspace.entry
        for holder in filter(None, map(diagnostics.lock_holder, self.errors(outcome))):
            if holder.keys() == {"ID"} and entry.killed:
                # The engine says no more than that, and this state was empty until we took it.
                return holder["ID"]
            try:
                taken = datetime.fromisoformat(holder["Created"][:19] + "Z").timestamp()
            except (KeyError, ValueError):
                continue
            here = holder.get("Who", "").endswith(f"@{entry.host}") or self.workspace.engine.image
            if here and any(started - 1 <= taken <= ended for started, ended in entry.killed):
                return holder.get("ID")
        return None
