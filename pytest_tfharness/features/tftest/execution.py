"""The engine's own `test` command: choosing its files, and following one file's runs while they are carried out."""

from __future__ import annotations

import concurrent.futures
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from pytest_tfharness.config import testfiles
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.tftest.rewriting import folder_flag
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.result import TerraformError
from pytest_tfharness.model.run_results import RunResult, is_interrupt, run_id, verdict
from pytest_tfharness.protocol.requests import ListSecrets, RunCommand
from pytest_tfharness.staging.widening import widen
from pytest_tfharness.workspace.results import diagnostics_in
from pytest_tfharness.workspace.runner import Runner, Timeout
from pytest_tfharness.workspace.variables import Vars

_POLL_SECONDS = 0.02


def require_test_command(engine: Engine) -> None:
    if engine.version < "1.6":
        raise UsageError(f"{engine} cannot run test files.\n  Use version 1.6 or later, with --tfh-engine.")


def prepare_test(runner: Runner, files: Sequence[str], vars: Vars, timeout: Timeout) -> RunCommand:
    """`files` are named from the root module. With none, the engine runs all that it finds."""
    copy = runner.copy
    require_test_command(copy.engine)
    runner.state.require_open()
    source = copy.origin(copy.root)
    names = [os.path.relpath(file, source) if os.path.isabs(file) else os.path.normpath(file) for file in files]
    folder = folder_flag(names)
    words = ["test", "-json", *(f"-filter={name}" for name in names)]
    if folder:
        words.append(f"-test-directory={folder}")
        copy.staged = widen(copy.staged, words)
    # The engine passes over a filter that matches nothing, and then reports success.
    found = [
        os.path.normpath(os.path.join(place, name))
        for place in (".", folder or testfiles.DEFAULT_FOLDER)
        for name in testfiles.names_read(copy.root / place, tofu=is_tofu(copy.engine))
    ]
    if missing := [name for name in names if name not in found]:
        raise UsageError(
            f'stack "{runner.name}" has no test file "{missing[0]}" that {copy.engine.name} reads.'
            + suggest(missing[0], found)
        )
    if not found:
        raise UsageError(
            f'stack "{runner.name}" has no test files, beside its configuration or in tests/.'
            '\n  Name any that are elsewhere, as in test(["tests/unit/a.tftest.hcl"]).'
        )
    return runner.prepare(words, vars, timeout)


@dataclass(frozen=True)
class Shortfall:
    """Why a run did not pass. `own` is false if it did not finish, and then `brief` says why in a line."""

    explanation: str
    # Whether it is also why any later run did not finish.
    stops_file: bool = True
    own: bool = True
    brief: str = ""


class FileExecution:
    """One test file, which the engine is carrying out. Terraform reports each run as it ends, OpenTofu all at once."""

    def __init__(self, runner: Runner, file: str) -> None:
        self._runner = runner
        self._file = file
        self._command = runner.start(prepare_test(runner, [file], None, None))
        self._reviewed = bool(runner.last_command and runner.last_command.reviewed)
        self._explained: list[Diagnostic] = []
        self._asked: set[str] = set()

    def outcome_of(self, run: str) -> Shortfall | None:
        """Wait for a run, or for the whole file if a feature reviews that. None means that it passed."""
        shortfall = self._engines_verdict(run)
        self._asked.add(name := f"{self._file}::{run}")
        if not self._reviewed or not (fault := self._command.finish().faulted_runs.get(name)):
            return shortfall
        if shortfall:
            return replace(shortfall, explanation=f"{shortfall.explanation}\n\n{fault}", own=True)
        return Shortfall(fault, stops_file=False)

    def _engines_verdict(self, run: str) -> Shortfall | None:
        found = self._await(f"{self._file}::{run}")
        if found is not None and found.status == "pass":
            return None
        errors = [] if found is None else [error for error in found.diagnostics if error.severity == "error"]
        if found is not None and errors and not any(diagnostics.NO_ANSWER.search(error.summary) for error in errors):
            self._explained += errors
            state = self._runner.state
            # The command is still running, so no outcome has brought its secrets yet.
            with swallowed(HarnessError):
                state.secrets.learn(state.client.ask(ListSecrets(state.id)))
            return Shortfall(self._render(errors), stops_file=found.status == "error")
        finished = self._command.finish()
        result = finished.result
        self._explained += result.errors
        broken = [name.rpartition("::")[2] for name, other in result.runs.items() if other.status == "error"]
        if result.interrupted or result.killed:
            why = "the file was interrupted"
        else:
            why = f'run "{broken[0]}" had an error' if broken else "the file had an error"
        explanation = str(finished.error or "The engine gave no reason.")
        if errors:
            return Shortfall(explanation)
        return Shortfall(f"This run did not finish, because {why}.\n\n{explanation}", own=False, brief=why)

    def has_ended(self, run: str) -> bool:
        return any(verdict(event) and run_id(event) == f"{self._file}::{run}" for event in self._command.events())

    def conclude(self, *, interrupt: bool) -> None:
        """Wait while the engine destroys what the runs made. Raises for an error that is no run's own."""
        session, pending = self._runner.state.session, self._command.pending
        if interrupt:
            pending.stop()
        with session.listener.tearing_down():
            deferred = session.endure(pending.answer, session.settings.cleanup_timeout)
            pending.stop()
            deferred = session.endure(pending.answer) or deferred
        if deferred and session.listener.deferred:
            session.listener.deferred(deferred)
        result = self._command.finish().result
        self._runner.check_aftermath()
        verdicts = [error for name in result.runs for error in self._with_verdict(name, result.events)]
        if errors := [error for error in result.errors if error not in (*self._explained, *verdicts)]:
            message = f"the engine's own cleanup after {self._file} failed.\n\n{self._render(errors)}"
            raise TerraformError(message, result)
        # A run that was deselected is carried out all the same, if a later one was not.
        if faults := [text for name, text in self._command.finish().faulted_runs.items() if name not in self._asked]:
            raise AssertionError("\n\n".join(faults))

    def _render(self, errors: Sequence[Diagnostic]) -> str:
        return "\n\n".join(diagnostics.render(error, self._runner.state.secrets) for error in errors)

    def _await(self, name: str) -> RunResult | None:
        """None if the engine ended, or was interrupted, before the run did."""
        while True:
            ended = not self._command.running
            events = list(takewhile(lambda event: not is_interrupt(event), self._command.events()))
            status = next((verdict(event) for event in events if verdict(event) and run_id(event) == name), None)
            # A run's diagnostics follow its status, so they are complete only when something else follows them.
            if status == "pass" or (status and (ended or events[-1].type == "test_file" or _moved_on(name, events))):
                return RunResult(status, self._with_verdict(name, events))
            if ended:
                return None
            concurrent.futures.wait([self._command.pending.answer], _POLL_SECONDS)

    def _with_verdict(self, name: str, events: Sequence[Event]) -> list[Diagnostic]:
        """The diagnostics that say why a run failed, as against those of its cleanup."""
        starts = [i for i, event in enumerate(events) if verdict(event) in ("fail", "error") and run_id(event) == name]
        if not starts:
            return []
        before_cleanup = takewhile(lambda event: not _is_cleanup(event), events[starts[0] :])
        return diagnostics_in(self._runner.copy, [event for event in before_cleanup if run_id(event) == name])


def _moved_on(name: str, events: Sequence[Event]) -> bool:
    """With runs in parallel, another's event can come between a status and its first diagnostic."""
    explained = any(event.type == "diagnostic" and run_id(event) == name for event in events)
    return explained and run_id(events[-1]) != name


def _is_cleanup(event: Event) -> bool:
    return event.type == "test_cleanup" or (event.type == "test_file" and "progress" in event["test_file"])
