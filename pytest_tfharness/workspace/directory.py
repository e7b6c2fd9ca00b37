"""One working directory: sends its commands to the supervisor, and takes in how they ended."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration, read_configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import arguments
from pytest_tfharness.engine.environment import engine_environment, without_cli_args
from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.errors import HarnessError, StateUnreadable
from pytest_tfharness.model.events import began_changing
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.model.result import CommandTimeout, Result, explanation
from pytest_tfharness.model.state import State
from pytest_tfharness.operation import Finished, Operation
from pytest_tfharness.supervisor.client import result as answer_of
from pytest_tfharness.supervisor.messages import Command, Outcome
from pytest_tfharness.workspace.holding import Holding
from pytest_tfharness.workspace.reading import Reader, failure


@dataclass(frozen=True)
class Order:
    """A command as the test gave it. `whole` says that it covers the whole configuration."""

    args: Sequence[str]
    var_files: Sequence[str] = ()
    timeout: float | str | None = None
    needs: Sequence[str] = ()
    imports: Sequence[str] = ()
    whole: bool = True
    destroys: bool = False
    # Called if the command turns out to have changed something.
    taken: Callable[[], None] = lambda: None
    init_only: bool = False
    # Ours rather than the test's, so that the test's TF_CLI_ARGS must not reach it.
    internal: bool = False


@dataclass(eq=False)
class Directory:
    holding: Holding
    name: str
    reader: Reader
    env: dict[str, str | None]
    # As last read: the sensitive variables, and the file and line of each output.
    sensitive: list[str] = field(default_factory=list)
    declared_outputs: dict[str, str] = field(default_factory=dict)
    # The test's last command, and whether that got as far as changing anything.
    last_order: Order | None = None
    last_touched: bool = False
    # The environment of the last command that could change anything, which reading the state must share.
    _last_env: dict[str, str] | None = field(default=None, repr=False)

    @property
    def root(self) -> Path:
        return self.reader.staged.root

    def configuration(self) -> Configuration:
        """Read anew each time, since a test may edit the copy."""
        read = read_configuration(self.root, tofu=self.reader.tofu, origin=self.reader.origin)
        self.declared_outputs = {name: f"{found.file}:{found.line}" for name, found in read.outputs.items()}
        self.sensitive = [name for name, found in read.variables.items() if found.sensitive or found.ephemeral]
        return read

    def read_declared_outputs(self) -> dict[str, str]:
        if not self.holding.fate:
            self.configuration()
        return self.declared_outputs

    def environment(self) -> dict[str, str]:
        return engine_environment(os.environ, self.env)

    def state(self) -> State:
        self.holding.catch_up()
        return self.read_state()

    def read_state(self) -> State:
        return self.holding.state(self._last_env or self.environment(), self._pull)

    def start(self, order: Order) -> Operation:
        """Returns once the engine is running, or the command has ended in `init`."""
        holding, session = self.holding, self.holding.session
        holding.require_open()
        name = arguments.subcommand(order.args)
        if session.overdue and name in ("apply", "plan"):
            unstarted = Result(tuple(order.args), 1, 0.0, 0.0, interrupted=True)
            raise CommandTimeout(f'{name} of stack "{self.name}" was not started: {session.overdue}.', unstarted)
        command = self._command(order)
        outputs = list(self.read_declared_outputs()) if name == "apply" else []
        changes = arguments.changes_state(order.args)
        holding.catch_up()
        before = holding.applied
        if not order.internal:
            self.last_order, self.last_touched = order, False

        def conclude(outcomes: list[Outcome]) -> Finished:
            holding.operations.pop(operation, None)
            results = [self.take_in(outcome) for outcome in outcomes]
            if changes:
                self._take_in_change(order, command, results[-1], before, outputs)
            for outcome, result in zip(outcomes, results, strict=True):
                if not order.internal or not result.ok:
                    session.listener.finished(self.name, result, outcome.native)
            return Finished(results[-1], failure(self.name, outcomes[-1], results[-1], holding.locks))

        request = holding.client.send("run", workspace=holding.entry.id, command=command)
        output = holding.folder / "commands" / f"{command.number}.out"
        operation = Operation(session, holding.client, request, output, conclude)
        holding.operations[operation] = changes
        if name in ("apply", "destroy"):
            holding.applied = Applied(incomplete=True)
        try:
            session.wait(request.launched, operation._stop)
            if request.answer.done():
                answer_of(request.answer)
        except HarnessError:
            holding.operations.pop(operation, None)
            holding.applied = before
            raise
        return operation

    def run(self, order: Order) -> Finished:
        return self.start(order)._finish()

    def take_in(self, outcome: Outcome) -> Result:
        def read(stream: str) -> bytes:
            with swallowed(FileNotFoundError):
                return (self.holding.folder / "commands" / f"{outcome.number}.{stream}").read_bytes()
            return b""

        streams = [text.encode() for text in outcome.output] if outcome.output else [read("out"), read("err")]
        return self.reader.result(outcome, *streams)

    def _command(self, order: Order) -> Command:
        env = self.environment()
        if order.internal:
            env = without_cli_args(self._last_env if self._last_env and order.args[0] == "state" else env)
        baseline = self.holding.session.baseline
        changed = [name for name, value in os.environ.items() if baseline.get(name) != value]
        return Command(
            number=f"{next(self.holding.numbers):04}",
            args=list(order.args),
            root=os.path.relpath(self.root, self.holding.folder),
            env=env,
            chosen=[*self.env, *changed],
            var_files=list(order.var_files),
            timeout=None if order.timeout is None else parse_duration(order.timeout),
            imports=list(order.imports),
            needs=list(order.needs),
            batch=self.holding.batch,
            init_only=order.init_only,
        )

    def _take_in_change(
        self, order: Order, command: Command, result: Result, before: Applied, outputs: list[str]
    ) -> None:
        holding, name = self.holding, arguments.subcommand(order.args)
        touched = result.ok or began_changing(result.events)
        self.last_touched = touched
        if touched:
            order.taken()
        if touched or not self._last_env:
            self._last_env = command.env
        state = None
        # Reading it also teaches us the secrets that the command made, before anything is printed.
        with swallowed(HarnessError):
            state = self.read_state()
        holding.ever_applied |= touched and state is not None and bool(state.lineage)
        if name not in ("apply", "destroy"):
            return
        # Without events there is no telling what a failed command did, unless it failed in `init`.
        failed_early = not touched and (bool(result.events) or result.command[0] != name)
        changed_nothing = failed_early or "-refresh-only" in order.args
        if result.ok and order.whole and order.destroys:
            holding.applied = Applied()
        elif result.ok and order.whole and state is not None:
            holding.applied = Applied.whole(state, outputs)
            holding.ever_applied = True
        # Unless a twin, which won the lock, is at work or has finished meanwhile.
        elif changed_nothing and holding.applied.incomplete and not holding.changing:
            holding.applied = before

    def _pull(self) -> bytes:
        finished = self.run(Order(["state", "pull", "-no-color"], internal=True))
        if finished.error:
            raise StateUnreadable(f'the state of stack "{self.name}" cannot be pulled.{explanation(finished.result)}')
        return finished.result.stdout.encode()
