"""Whether a planned action hangs on a guess: would it be another, had the real value been another?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.made_up import Source, rule_for
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal, steps_of
from pytest_tfharness.features.mocks.resource_planner import ResourcePlanner
from pytest_tfharness.features.mocks.world import MockWorld
from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.doubts import Doubt
from pytest_tfharness.model.values import Steps

_ANY = frozenset({"no-op", "update", "replace"})


@dataclass(frozen=True)
class GuessFinder:
    """For the plan of one object that exists."""

    provider: str
    world: MockWorld
    planner: ResourcePlanner
    proposal: Proposal
    prior: Object
    mark: Mark

    async def doubts(self, planned: Planned) -> list[Doubt]:
        if self.mark.unseen:
            return [await self._of_import()]
        found = [await self._of_cloud_defaults(planned), await self._of_lookups(planned), self._of_upgrade(planned)]
        if planned.from_schema and planned.value != self.prior:
            found.append(
                self._doubt(
                    {"update", "replace"},
                    "the provider cannot plan this change without the cloud, so the mock took it for an update",
                    "No value can settle that. Check it in a test that has no mock.",
                )
            )
        return [doubt for doubt in found if doubt and len(doubt.actions) > 1]

    async def _of_cloud_defaults(self, planned: Planned) -> Doubt | None:
        """The configuration now sets what it left to the cloud when the object was made."""
        places = [at for at in map(tuple, self.mark.guessed) if self._is_newly_set(at)]
        if not places:
            return None
        wanted = {at: mock_values.at(self.proposal.proposed, at) for at in places}
        right, wrong = wanted, {at: _other_than(value) for at, value in wanted.items()}
        actions = {planned.action(self.prior), *await self._actions_with(right), *await self._actions_with(wrong)}
        why = f"the mock guessed what the cloud chose for {_listed(places)}, which the configuration now sets"
        return self._doubt(actions, why, f"Give the cloud's value before the first apply:\n  {self._rule(places)}")

    def _is_newly_set(self, at: Steps) -> bool:
        value = mock_values.at(self.proposal.config, at)
        if value in (None, []) or mock_values.count_unknowns(value):
            return False
        # For `ignore_changes`, the engine passes the prior value as if the configuration had it.
        code = self.world.code
        return value != mock_values.at(self.prior, at) or not (code and code.may_ignore(self.planner.name, at))

    async def _of_lookups(self, planned: Planned) -> Doubt | None:
        """An attribute changes to or from what was made up for a data source, and the real one may find the same."""
        assert planned.value is not None
        sources: dict[Source, None] = {}
        same: dict[Steps, Any] = {}
        for name, after in planned.value.items():
            if after != self.prior[name] and not mock_values.count_unknowns(after):
                old, new = map(self.world.made_up.looked_up_in, (self.prior[name], after))
                if old != new:
                    sources |= {(old | new)[text]: None for text in sorted(old.keys() ^ new.keys())}
                    same[name,] = after
        if not same:
            return None
        values = ", ".join(f"{source.attribute} of {source.name}" for source in sources)
        rules = "".join(f"\n  {rule_for(source.provider, source.name, [source.attribute])}" for source in sources)
        actions = {planned.action(self.prior), *await self._actions_with(same)}
        why = f"{_listed(list(same))} changes with a made-up value, the {values}"
        return self._doubt(actions, why, f"Give what the real lookup finds, before the first apply:{rules}")

    def _of_upgrade(self, planned: Planned) -> Doubt | None:
        if not planned.assumed:
            return None
        why = f"the provider has gained {_listed(planned.assumed)}, and the mock guessed that a refresh fills that in"
        cure = "Say what the refresh finds, with ws.drift(address, values)."
        action = planned.action(self.prior)
        return self._doubt({action, "update" if action == "no-op" else action}, why, cure)

    async def _of_import(self) -> Doubt:
        as_it_is = await self.planner.by_provider(self.proposal)
        unseen: list[Steps] = [(name,) for name in self.proposal.config if self.prior[name] in (None, [])]
        if as_it_is:
            places = [at for at in unseen if any(steps_of(path)[:1] == at for path in as_it_is.replace)]
            # The provider lists its `id` beside whatever does force a replacement.
            places = [at for at in places if not mock_values.count_unknowns(mock_values.at(as_it_is.value, at))]
        else:
            places = [at for at in unseen if mock_values.at(self.proposal.config, at) not in (None, [])]
        why = "it is an import of what no mock has made, so the mock took it to be as the configuration describes it"
        cure = f"Give the real object's values:\n  {self._rule(places)}" if places else ""
        return self._doubt(_ANY if places else _ANY - {"replace"}, why, cure)

    async def _actions_with(self, values: dict[Steps, Any]) -> frozenset[str]:
        """What would be planned if the object had those values."""
        prior = self.prior
        for at, value in values.items():
            prior = mock_values.put(prior, at, value)
        mark = self.mark.disturbed(str(at[0]) for at in values)
        planned = await self.planner.plan(replace(self.proposal, prior=prior), mark)
        return _ANY if planned.value is None else frozenset([planned.action(prior)])

    def _rule(self, places: Sequence[Steps]) -> str:
        return rule_for(self.provider, self.planner.name, [str(at[0]) for at in places])

    def _doubt(self, actions: frozenset[str] | set[str], why: str, cure: str) -> Doubt:
        members = self.planner.shape.members
        texts = {name: text for name, text in self.prior.items() if members[name].kind == "string" and text}
        return Doubt(self.planner.name, texts, frozenset(actions), why, cure)


def _other_than(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    return "other" if value == "" else type(value)()


def _listed(places: Sequence[Steps]) -> str:
    return ", ".join(f'"{attribute_path(at)}"' for at in places)
