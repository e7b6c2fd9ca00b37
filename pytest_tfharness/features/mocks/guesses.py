"""Whether a planned action hangs on a guess: would it be another, had the real value been another?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.made_up import Source, rule_for
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal, steps_of
from pytest_tfharness.features.mocks.resource_planner import ResourcePlanner
from pytest_tfharness.features.mocks.stack_code import Override, StackCode
from pytest_tfharness.features.mocks.world import MockWorld
from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.doubts import Doubt
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values

_ANY = frozenset({"no-op", "update", "replace"})


@dataclass(frozen=True)
class GuessFinder:
    """For the plan of one object that exists."""

    provider: str
    world: MockWorld
    code: StackCode | None
    planner: ResourcePlanner
    proposal: Proposal
    prior: Object
    mark: Mark

    async def doubts(self, planned: Planned) -> list[Doubt]:
        if self.mark.unseen:
            return [await self._of_import()]
        found = [await self._of_cloud_defaults(planned), await self._of_lookups(planned), self._of_upgrade(planned)]
        overrides = self.code.overrides(self.planner.name) if self.code else []
        found += [await self._of_override(planned, override) for override in overrides]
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
        guessed = list(map(tuple, self.mark.guessed))
        places = [*filter(self._is_newly_set, guessed), *await self._filled_unannounced()]
        if not places:
            return None
        # A block that is now written out brings the provider's defaults for its other members.
        blocks = {at[0] for at in places}
        places += [at for at in guessed if at[0] in blocks and at not in places and self._is_changed(planned, at)]
        right = {at: _known(mock_values.at(planned.value, at)) for at in places}
        wrong = {at: _other_than(value) for at, value in right.items()}
        actions = {planned.action(self.prior), *await self._actions_with(right), *await self._actions_with(wrong)}
        why = f"the mock guessed what the cloud chose for {_listed(places)}, which the configuration now sets"
        return self._doubt(actions, why, f"Give the cloud's value before the first apply:\n  {self._rule(places)}")

    async def _filled_unannounced(self) -> list[Steps]:
        """Some arguments are filled in by a refresh, although the schema does not say so.

        The sign is that the provider would let the object keep the value if the configuration left it out.
        """
        found: list[Steps] = []
        for name, shape in self.planner.shape.members.items():
            value, blank = self.proposal.config[name], {name: shape.blank()}
            is_new = name not in self.mark.configured and not self.prior[name] and value != shape.blank()
            if is_new and not (shape.computed or shape.write_only or mock_values.count_unknowns(value)):
                proposal = self.proposal
                left_out = replace(proposal, proposed=proposal.proposed | blank, config=proposal.config | blank)
                planned = await self.planner.by_provider(replace(left_out, prior=self.prior | {name: value}))
                if planned and value and mock_values.at(planned.value, (name,)) == value:
                    found.append((name,))
        return found

    def _is_changed(self, planned: Planned, at: Steps) -> bool:
        after = mock_values.at(planned.value, at)
        return after not in (None, mock_values.at(self.prior, at)) and not mock_values.count_unknowns(after)

    def _is_newly_set(self, at: Steps) -> bool:
        value = mock_values.at(self.proposal.config, at)
        if value in (None, []) or mock_values.count_unknowns(value):
            return False
        # For `ignore_changes`, the engine passes the prior value as if the configuration had it.
        return value != mock_values.at(self.prior, at) or not (
            self.code and self.code.may_ignore(self.planner.name, at)
        )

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
        actions = {planned.action(self.prior), *await self._actions_with(same)}
        why = f"{_listed(list(same))} changes with a made-up value, the {', '.join(map(str, sources))}"
        return self._doubt(actions, why, _give(sources))

    async def _of_override(self, planned: Planned, override: Override) -> Doubt | None:
        """An argument had another object's guessed value, and is now given one. The provider may see no change."""
        name, is_repetition = override.argument, override.argument in ("count", "for_each")
        sources = self.world.made_up.guesses_among(override.references, lists=is_repetition)
        value = self.proposal.proposed.get(name)
        if not sources or (not is_repetition and (value is None or mock_values.count_unknowns(value))):
            return None
        if is_repetition:
            actions = {planned.action(self.prior), "delete"}
        else:
            actions = {
                *await self._actions_with({(name,): value}),
                *await self._actions_with({(name,): _other_than(value)}),
            }
        why = f'"{name}" has changed to or from a made-up value, the {", ".join(map(str, sources))}'
        return replace(self._doubt(actions, why, _give(sources)), block=override.block)

    def _of_upgrade(self, planned: Planned) -> Doubt | None:
        if not planned.assumed:
            return None
        why = f"the new provider would change {_listed(planned.assumed)}, which a refresh is taken to have done"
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
        return rule_for(self.provider, self.planner.name, places)

    def _doubt(self, actions: frozenset[str] | set[str], why: str, cure: str) -> Doubt:
        members = self.planner.shape.members
        texts = {name: text for name, text in self.prior.items() if members[name].kind == "string" and text}
        return Doubt(self.planner.name, texts, frozenset(actions), why, cure)


def _give(sources: Iterable[Source]) -> str:
    return "Give the real value before the first apply:" + "".join(f"\n  {source.rule}" for source in sources)


def _known(value: Any) -> Any:
    return None if typed_values.is_unknown(value) else mock_values.rebuilt(value, lambda _, part: _known(part))


def _other_than(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    return "other" if value == "" else type(value)()


def _listed(places: Sequence[Steps]) -> str:
    return ", ".join(f'"{attribute_path(at)}"' for at in places)
