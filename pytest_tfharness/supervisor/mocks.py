"""One workspace's mocks: which providers and types they are, and when they must be refused."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from pytest_tfharness.engine.selections import Selection
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import cannot_reuse, remaining
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import ByProvider, decide
from pytest_tfharness.offline.refusals import Conflicts, cannot_mock, require_matches
from pytest_tfharness.protocol.requests import DeclareRule
from pytest_tfharness.relay.records import Target
from pytest_tfharness.supervisor.run_context import RunContext

if TYPE_CHECKING:
    from pytest_tfharness.relay.mock.world import MockWorld


@dataclass(frozen=True)
class RuleRecord:
    """For a workspace that outlives its run: a digest of the rules that its mocked objects were made by."""

    NAME: ClassVar[str] = "mocks"

    rules: str


@dataclass
class Mocks:
    """`world` is None for a workspace with no name to mock."""

    entry: Entry
    world: MockWorld | None = None
    # Whether the stack must use each name that the workspace itself is to mock. Only the first command checks that.
    checks_names: bool = False
    # The providers that are mocked whole or in part, as the last command found them.
    targets: dict[str, Target] = field(default_factory=dict)
    _real: set[str] = field(default_factory=set)
    # The rules for resources, until the first plan or apply.
    _rules: list[object] | None = field(default_factory=list)

    def __post_init__(self) -> None:
        self.decision = decide(self.entry.choices, self.entry.providers, self.entry.types)

    def resolve(self, run: RunContext, required: ByProvider, conflicts: Conflicts, *, teardown: bool) -> None:
        """Decide what is mocked, and journal that. Once something is, it stays so. Raises UsageError."""
        entry = self.entry
        # A later edit may drop the provider, and that does not make its name a mistake.
        if self.checks_names and not teardown:
            require_matches(entry.choices, required, entry.types, entry.name)
            self.checks_names = False
        decision = decide(entry.choices, entry.providers, entry.types)
        mocked = sorted({*entry.mocked, *decision.mocked})
        types = entry.mocked_types | {address: sorted(names) for address, names in decision.mocked_types.items()}
        for address in required.keys() & {*mocked, *types}:
            conflicts.require_none(address, entry.name, decision)
            if address in self._real and address in mocked:
                why = "it has run for real here, and a mock would not destroy what it made"
                raise cannot_mock(address, entry.name, why)
        if (mocked, types) != (entry.mocked, entry.mocked_types):
            entry.mocked, entry.mocked_types = mocked, types
            run.journal.save(entry, durable=True)
        self.decision = replace(
            decision,
            mocked=frozenset(mocked),
            real=decision.real.difference(mocked),
            refused=decision.refused.difference(mocked),
        )
        self._real.update(required.keys() - mocked - decision.refused)

    def remember(self, state: State) -> None:
        """A data source may be read before the engine has refreshed the object, from an earlier run, that it means."""
        if self.world and self.world.earlier is None:
            self.world.earlier = state

    def bind(self, selection: Selection) -> None:
        for package in selection.packages:
            whole, types = package.address in self.entry.mocked, self.entry.mocked_types.get(package.address, ())
            if whole or types:
                self.targets[package.address] = Target(
                    package.address,
                    package.binary,
                    mock=whole,
                    version=package.version,
                    mocked_types=frozenset(types),
                    exclusive=True,
                )

    def declare(self, run: RunContext, rule: DeclareRule) -> None:
        assert self.world is not None
        run.relay().check_rule(self.targets[rule.provider], rule.name, rule.values, rule.where)
        self.world.returns.ruled.add((rule.provider, rule.name))
        if self._rules is not None and not rule.name.startswith("data."):
            self._rules.append([rule.provider, rule.name, rule.values, rule.where])

    def require_same_rules(self, run: RunContext) -> None:
        """An object keeps the values that it was created with, so an edited rule would pass in silence."""
        entry = self.entry
        if self._rules is None or not entry.kept_in:
            return
        now = RuleRecord(digest(self._rules))
        if entry.part(RuleRecord) not in (None, now) and remaining(entry):
            raise cannot_reuse(run.home, entry, "its mocking has changed. The rules of returns() are different now.")
        entry.features[now.NAME], self._rules = now, None

    def approximated(self) -> dict[str, dict[str, str]]:
        return {address: dict(types) for address, types in dict(self.world.approximated).items()} if self.world else {}

    def hang_up(self) -> None:
        """From now on, the test's rules cannot be asked."""
        if self.world:
            self.world.returns.hang_up()
