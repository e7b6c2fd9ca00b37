"""The rules of `provider.returns`, and the thread that answers the supervisor's questions from them."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.client.connection import Client
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks.questions import Question, Ruling
from pytest_tfharness.features.mocks.requests import AwaitQuestion, DeclareDefaults, DeclareRule, ListApproximated
from pytest_tfharness.model.answers import truth
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.state import managed
from pytest_tfharness.model.values import Attributes, has_unknown, plain
from pytest_tfharness.workspace.runner import Runner

Known = Mapping[str, Any]
Values = Known | Callable[[Known], Known]
Where = Known | Callable[[Known], object] | None


@dataclass(frozen=True)
class _Rule:
    provider: str
    name: str
    values: Values
    where: Where
    chosen: threading.Event = field(default_factory=threading.Event)

    def applies_to(self, provider: str, name: str, known: Known) -> bool:
        if (self.provider, self.name) != (provider, name):
            return False
        return truth(self.where(known), "where=") if callable(self.where) else _holds(known, self.where or {})

    def unused(self) -> str | None:
        if self.chosen.is_set():
            return None
        return (
            f'the rule returns("{self.name}") was never used: no such object was made or read after it was given,'
            ' or none met its where=, or a later rule won.\n  A data source\'s type starts with "data.".'
        )


@dataclass
class Rules:
    secrets: Secrets
    # By a provider's name, and then by type. A test's own rules come first.
    defaults: Mapping[str, Mapping[str, Values]] = field(default_factory=dict)
    _rules: list[_Rule] = field(default_factory=list)
    _answering: threading.Thread | None = None

    def add(self, client: Client, workspace: str, provider: str, name: str, values: Values, where: Where) -> _Rule:
        if not isinstance(name, str):
            raise UsageError(f'returns() takes a type, such as "aws_vpc" or "data.aws_ami", not {name!r}.')
        values = values if callable(values) else as_data(values, "values")
        where = where if callable(where) or where is None else as_data(where, "where")
        fixed_values, fixed_where = ({} if callable(given) else given or {} for given in (values, where))
        client.ask(DeclareRule(workspace, provider, name, fixed_values, fixed_where))
        self._rules.append(rule := _Rule(provider, name, values, where))
        self._start_answering(client, workspace)
        return rule

    def add_defaults(self, client: Client, workspace: str, defaults: Mapping[str, Mapping[str, Values]]) -> None:
        self.defaults = defaults
        fixed = {
            provider: {name: {} if callable(values) else values for name, values in types.items()}
            for provider, types in defaults.items()
        }
        if client.ask(DeclareDefaults(workspace, fixed)):
            self._start_answering(client, workspace)

    def _start_answering(self, client: Client, workspace: str) -> None:
        if not self._answering:
            self._answering = threading.Thread(target=self._answer, args=(client, workspace), daemon=True)
            self._answering.start()

    def _answer(self, client: Client, workspace: str) -> None:
        ruling = None
        # It ends with the workspace, or with the supervisor.
        with swallowed(HarnessError):
            while question := client.ask(AwaitQuestion(workspace, ruling)):
                ruling = self._ruling_on(question)

    def _ruling_on(self, question: Question) -> Ruling:
        self.secrets.learn(question.secrets)
        known = Attributes(question.name, question.known)
        try:
            for rule in reversed(self._rules):
                if rule.applies_to(question.provider, question.name, known):
                    rule.chosen.set()
                    return Ruling(as_data(rule.values(known) if callable(rule.values) else rule.values, "values"))
            for provider in reversed(question.default_names):
                if (values := self.defaults[provider].get(question.name)) is not None:
                    return Ruling(as_data(values(known) if callable(values) else values, "values"))
        except UsageError as error:
            return Ruling(error=str(error))
        # pytest.fail raises a BaseException. Whatever was raised, the engine is waiting for an answer.
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = next((frame for frame in frames if frame.filename != __file__), frames[-1])
            return Ruling(
                error=f"its function raised {type(error).__name__}: {error} ({place.filename}:{place.lineno})"
            )
        return Ruling()


def as_data(given: object, argument: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise UsageError(f"{argument} must map attributes to values, and {type(given).__name__} does not.")
    return dict(plain(given))


def _holds(value: Any, wanted: Any) -> bool:
    """A mapping need name only some of the keys, such as one tag."""
    if isinstance(wanted, Mapping):
        return isinstance(value, Mapping) and all(key in value and _holds(value[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list) and isinstance(value, list) and len(wanted) == len(value):
        return all(map(_holds, value, wanted)) or sorted(map(repr, value)) == sorted(map(repr, wanted))
    return not has_unknown(value) and bool(value == wanted)


def rules_of(runner: Runner) -> Rules:
    rules: Rules = runner.state.features.setdefault(Rules, Rules(runner.state.secrets))
    return rules


def add_rule(
    runner: Runner, provider: str, type: str, values: Values, where: Where, init: Callable[[], object]
) -> None:
    runner.require_writable("returns()")
    state, decision = runner.state, runner.decision()
    if provider not in decision.mocked and type not in list(decision.mocked_types.get(provider, ())):
        what = f"{type} of {provider}" if provider in decision.mocked_types else provider
        raise UsageError(
            f'returns() needs a mock, and stack "{runner.name}" does not mock {what}.'
            "\n  Pass mock= or --tfh-mock. A test that runs both ways can look at ws.mocked."
        )
    # The provider's schema is needed to check the rule.
    init()
    rule = rules_of(runner).add(state.client, state.id, provider, type, values, where)
    # Nothing is asked again about what an earlier run made with this rule.
    earlier = managed(runner.read_state()).values() if state.lasting else ()
    if not any(rule.applies_to(provider, made.type, made) for made in earlier):
        state.session.must_use(rule.unused)


def approximated(runner: Runner, provider: str) -> dict[str, str]:
    found = runner.state.client.ask(ListApproximated(runner.state.id, provider))
    return {kind: runner.state.secrets.mask(why) for kind, why in found.items()}
