"""One workspace's mocks: which providers they are, and when they must be refused."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_tfharness.config.mocking import Conflicts, Required, matching, refusal, require_matches
from pytest_tfharness.engine.selections import Selection
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import cannot_reuse, remaining
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import digest
from pytest_tfharness.protocol.messages import DeclareRule
from pytest_tfharness.relay.records import Target
from pytest_tfharness.supervisor.run import RunContext

if TYPE_CHECKING:
    from pytest_tfharness.relay.mock.world import MockWorld


@dataclass
class Mocks:
    """`world` is None for a workspace with no name to mock. `by_default` says that the test did not give the names."""

    entry: Entry
    world: MockWorld | None = None
    by_default: bool = True
    # The mocked providers, as the last command found them.
    targets: dict[str, Target] = field(default_factory=dict)
    _real: set[str] = field(default_factory=set)
    _checked: bool = False
    # The rules for resources, until the first plan or apply.
    _rules: list[object] | None = field(default_factory=list)

    def resolve(self, run: RunContext, required: Required, conflicts: Conflicts, *, teardown: bool) -> None:
        """Work out which providers are mocked, and journal that. Once one is, it stays so. Raises UsageError."""
        entry = self.entry
        # A later edit may drop the provider, and that does not make its name a mistake.
        if not self._checked and not teardown:
            require_matches(entry.mock, required, entry.name, by_default=self.by_default)
            self._checked = True
        new = [address for address in matching(entry.mock, required) if address not in entry.mocked]
        for address in [*new, *required.keys() & entry.mocked]:
            conflicts.require_none(address, entry.name)
            if address in self._real:
                raise refusal(
                    address, entry.name, "it has run for real here, and a mock would not destroy what it made"
                )
        if new:
            entry.mocked += new
            run.journal.save(entry, durable=True)
        self._real.update(required.keys() - entry.mocked)

    def remember(self, state: State) -> None:
        """A data source may be read before the engine has refreshed the object, from an earlier run, that it means."""
        if self.world and self.world.earlier is None:
            self.world.earlier = state

    def bind(self, selection: Selection) -> None:
        for package in selection.packages:
            if package.address in self.entry.mocked:
                self.targets[package.address] = Target(
                    package.address, package.binary, mock=True, version=package.version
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
        if self._rules is None or not entry.reuse:
            return
        if entry.reuse.rules not in (None, digest(self._rules)) and remaining(entry):
            raise cannot_reuse(run.home, entry, "its mocking has changed. The rules of returns() are different now.")
        entry.reuse.rules, self._rules = digest(self._rules), None

    def approximated(self) -> dict[str, dict[str, str]]:
        return {address: dict(types) for address, types in dict(self.world.approximated).items()} if self.world else {}

    def hang_up(self) -> None:
        """From now on, the test's rules cannot be asked."""
        if self.world:
            self.world.returns.hang_up()
