"""Shows one workspace's plans and states to the policies, and has the test hear what they say."""

from __future__ import annotations

import hashlib
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from msgspec import structs

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.features.policies.hookspecs import PLAN, STATE
from pytest_tfharness.features.policies.policies import Policies, Policy, is_defined, policies_of, running_for
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import began_changing
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import digest
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.workspace.planning import read_plan
from pytest_tfharness.workspace.results import read_result
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks

_Review = Callable[[Outcome, Finished, State | None], Finished]
# In place of a plan file's digest: the one apply of a shared stack.
_SHARED = "shared"


@dataclass
class _Apply:
    command: RunCommand
    policies: Policies
    # What was said against its plan.
    objection: BaseException | None = None


class Reviewer(RunnerHooks):
    """`in_background` is given each objection to a command that the test may never wait for."""

    def __init__(self, config: pytest.Config, runner: Runner, in_background: Callable[[BaseException], None]) -> None:
        self._config = config
        self._runner = runner
        self._in_background = in_background
        self._is_shared = False
        # By the command's number.
        self._reviews: dict[str, _Review] = {}
        self._waiting: dict[str, _Apply] = {}
        # The digest of each saved plan, with the policy that it has passed.
        self._passed: set[tuple[str | None, Policy]] = set()

    def before_sharing(self) -> None:
        self._is_shared = True

    def before_command(self, command: RunCommand) -> RunCommand:
        spec, config = command.spec, self._config
        if spec.name not in ("plan", "apply", "test") or not self._is_judged():
            return command
        if spec.name == "test":
            from pytest_tfharness.features.policies.run_blocks import review_of_runs

            if not (review := review_of_runs(config, self._runner, spec)):
                return command
            self._reviews[command.number] = review
            return structs.replace(command, reviewed=True, detailed=True)
        policies = policies_of(config, running_for(config))
        if spec.name == "plan":
            if policies.plan:
                self._reviews[command.number] = lambda _, finished, __: self._after_plan(command, policies, finished)
            return structs.replace(command, reviewed=bool(policies.plan))
        apply = _Apply(command, policies)
        self._reviews[command.number] = lambda _, finished, state: self._after_apply(apply, finished, state)
        if not self._must_wait(command, policies.plan):
            return command
        self._waiting[command.number] = apply
        return structs.replace(command, reviewed=True)

    def command_started(self, command: RunCommand) -> None:
        if apply := self._waiting.pop(command.number, None):
            threading.Thread(target=self._answer, args=(apply,), name="tfharness policy", daemon=True).start()

    def review(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> Finished:
        review = self._reviews.pop(command.number, None)
        return review(outcome, finished, state) if review else finished

    def handed_out(self) -> None:
        """Whoever applied it may have had other policies, or none."""
        if not self._is_judged():
            return
        runner, policies = self._runner, policies_of(self._config, running_for(self._config))
        for policy in (policies.plan, policies.state):
            if not policy or (_SHARED, policy) in self._passed:
                continue
            if policy is policies.state:
                objection = policy.objection(runner, runner.read_state(), f'the state of "{runner.name}"')
            elif self._shared_plan.exists():
                plan = read_plan(runner, CommandSpec.parse(["plan"]), pickle.loads(self._shared_plan.read_bytes()))
                sequel = "\nThe stack is shared, and was applied for a test that does not have this policy."
                objection = policy.objection(runner, plan, f'the plan for "{runner.name}"', sequel)
            else:
                objection = UsageError(f'shared stack "{runner.name}" was applied where no policy saw its plan.')
            if objection:
                raise objection
            self._passed.add((_SHARED, policy))

    def _is_judged(self) -> bool:
        return self._runner.under_test and (is_defined(self._config, PLAN) or is_defined(self._config, STATE))

    def _must_wait(self, command: RunCommand, policy: Policy) -> bool:
        spec = command.spec
        if self._is_shared:
            return is_defined(self._config, PLAN)
        if not policy:
            return False
        if spec.saved_plan:
            return (_digest_of(command, spec.saved_plan), policy) not in self._passed
        # Without that flag the engine asks, and gets no answer. A saved plan would be applied with no question.
        return spec.is_on("auto-approve") and not spec.destroys

    def _after_plan(self, command: RunCommand, policies: Policies, finished: Finished) -> Finished:
        runner, spec, result = self._runner, command.spec, finished.result
        # Under -detailed-exitcode, 2 says that there are changes.
        if finished.mistake or not finished.shown or not (result.ok or replace(result, exit_code=0).ok):
            return finished
        if finished.shown.error:
            return finished if command.show else replace(finished, mistake=finished.shown.error)
        plan = read_plan(runner, spec, replace(finished, error=None))
        if objection := policies.plan.objection(runner, plan, f'the plan for "{runner.name}"'):
            return replace(finished, mistake=self._noted(command, objection))
        if file := _digest_of(command, spec.value("out")):
            self._passed.add((file, policies.plan))
        return finished if finished.error else replace(finished, plan=plan)

    def _answer(self, apply: _Apply) -> None:
        """In a thread, since the test may be doing something else by the time that there is a plan."""
        from pytest_tfharness.features.policies.requests import AnswerPlan, AwaitPlan

        client, command, planned, approved = self._runner.state.client, apply.command, None, False
        try:
            # If the supervisor has gone, the command's own answer says so.
            with swallowed(HarnessError):
                planned = client.ask(AwaitPlan(command.workspace, command.number))
            objection = planned and self._objection_to_plan(apply, planned)
            approved = bool(planned) and not objection
        except BaseException as error:
            objection = error.with_traceback(None)
        apply.objection = self._noted(command, objection) if objection else None
        client.send(AnswerPlan(command.workspace, command.number, approved))

    def _objection_to_plan(self, apply: _Apply, planned: Outcome) -> BaseException | None:
        runner, spec, policy = self._runner, apply.command.spec, apply.policies.plan
        assert planned.shown
        runner.state.secrets.learn(planned.secrets)
        result, shown = (read_result(runner.copy, runner.state.folder, each) for each in (planned, planned.shown))
        finished = Finished(result, None, Finished(shown, None), planned.doubts)
        plan = read_plan(runner, spec.planned_by or spec, finished)
        objection = policy.objection(runner, plan, f'the plan for "{runner.name}"', "\nNothing was applied.")
        if self._is_shared and not objection:
            write_atomically(self._shared_plan, pickle.dumps(finished))
            self._passed.add((_SHARED, policy))
        return objection

    def _after_apply(self, apply: _Apply, finished: Finished, state: State | None) -> Finished:
        runner, result, policy = self._runner, finished.result, apply.policies.state
        if apply.objection:
            return replace(finished, mistake=apply.objection)
        # Without events there is no telling what a failed apply did. A shared stack is judged as it is handed out.
        changed = result.ok or began_changing(result.events) or (result.command[0] == "apply" and not result.events)
        if not (policy and changed) or apply.command.spec.destroys or self._is_shared:
            return finished
        if runner.state.session.interruption or (state is None and not result.ok):
            return finished
        what, sequel = f'the state of "{runner.name}"', f"\n\nBesides, the {finished.error}" if finished.error else ""
        objection = (
            UsageError(f"{what} cannot be read, so no policy has seen it.\n  Read ws.state to learn why.")
            if state is None
            else policy.objection(runner, state, what, sequel)
        )
        return replace(finished, mistake=self._noted(apply.command, objection)) if objection else finished

    def _noted(self, command: RunCommand, objection: BaseException) -> BaseException:
        if command.background:
            self._in_background(objection)
        return objection

    @property
    def _shared_plan(self) -> Path:
        """Where each process of the run finds the plan that a shared stack was applied from."""
        runner = self._runner
        return runner.state.session.group.shared_file(digest([runner.name, str(runner.copy.engine)]), "plan")


def _digest_of(command: RunCommand, file: str | None) -> str | None:
    with swallowed(OSError):
        return file and hashlib.sha256((command.context.root / file).read_bytes()).hexdigest()
    return None
