"""Planning a mocked resource: by the real provider where it can, and otherwise from the schema."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.proposals import Object, OwnPlanner, Planned, Proposal, steps_of
from pytest_tfharness.features.mocks.refusals import CallsOut, CannotAnswer
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import OK, RpcReply

# How often a plan is tried again without invented values that the provider refuses.
_RETRIES = 8


class _KeptPlan(NamedTuple):
    unknowns: int
    config: Object
    planned: Planned


@dataclass
class EarlierPlans:
    """An apply plans each resource again once its unknowns are known, and the engine insists that the plans agree.

    The provider may call the cloud for only one of the two, so the second must follow the first.
    """

    # By a digest of the type and the prior object, and then by a digest of the configuration.
    _plans: dict[bytes, dict[bytes, _KeptPlan]] = field(default_factory=dict)

    # The types of which any was planned from the schema. A search goes through all the plans of a type.
    from_schema: set[str] = field(default_factory=set)

    def keep(self, name: str, proposal: Proposal, planned: Planned) -> None:
        if planned.from_schema:
            self.from_schema.add(name)
        alike = self._plans.setdefault(mock_values.digest(name, proposal.prior), {})
        alike[mock_values.digest(proposal.config)] = _KeptPlan(
            mock_values.count_unknowns(proposal.config), proposal.config, planned
        )

    def find(self, name: str, proposal: Proposal) -> Planned | None:
        alike = self._plans.get(mock_values.digest(name, proposal.prior), {})
        if same := alike.get(mock_values.digest(proposal.config)):
            return same.planned
        fitting = [
            kept for kept in alike.values() if kept.unknowns and mock_values.may_become(kept.config, proposal.config)
        ]
        return min(fitting, key=lambda kept: kept.unknowns).planned if fitting else None


@dataclass
class ResourcePlanner:
    """`ask` sends the provider a PlanResourceChange request, under the settings that it is given."""

    name: str
    shape: Shape
    settings: bytes
    version: str
    ask: Callable[[bytes, bytes], Awaitable[RpcReply]]
    earlier: EarlierPlans
    cwd: Path
    own: OwnPlanner | None = None

    async def plan(self, proposal: Proposal, mark: Mark) -> Planned:
        """`mark` is the prior object's."""
        prior = proposal.prior
        if prior is None:
            return await self._plan(proposal, None, set(), b"")
        if mark.real:
            changed = {name for name, value in proposal.config.items() if value not in (None, [], prior[name])}
            return await self._plan(proposal, None, changed, mark.private)
        if mark.unseen:
            return await self._adopt(proposal, prior)
        changed = mark.changed(self.shape, proposal.config, prior)
        if self.own:
            # It plans no false changes. It may find real ones that are not in the configuration, as in a file.
            return await self._plan(proposal, None, changed, mark.private)
        if not changed and (mark.settings, mark.version) == (self.settings, self.version):
            return Planned(prior, private=mark.private)
        return await self._plan(proposal, mark, changed, mark.private)

    async def by_provider(self, proposal: Proposal) -> Planned | None:
        """The provider's plan as it stands, if it gives one."""
        with swallowed(CannotAnswer):
            planned = await self._real(proposal, b"", self.settings)
            return None if planned.value is None else planned
        return None

    async def _plan(self, proposal: Proposal, mark: Mark | None, changed: set[str], private: bytes) -> Planned:
        earlier = self.earlier.find(self.name, proposal) if self.name in self.earlier.from_schema else None
        if earlier and earlier.from_schema:
            return replace(earlier, value=self._from_schema(proposal, changed))
        try:
            planned = await self._real(proposal, private, self.settings)
            if mark:
                planned = await self._without_false_changes(planned, proposal, mark, changed)
        except CannotAnswer as refusal:
            value = self._from_schema(proposal, changed)
            if (earlier := self.earlier.find(self.name, proposal)) and earlier.value:
                planned = replace(earlier, value=_completed(self.shape, earlier.value, value))
            else:
                planned = Planned(
                    value,
                    private=private,
                    approximation=f"it is planned from its schema, as {refusal}",
                    from_schema=True,
                )
        self.earlier.keep(self.name, proposal, planned)
        return planned

    async def _real(self, proposal: Proposal, private: bytes, settings: bytes) -> Planned:
        try:
            if self.own:
                return await self.own(proposal, self.cwd, lambda other: self._as_given(other, private, settings))
            return await self._as_given(proposal, private, settings)
        except CallsOut:
            # A provider usually calls the cloud to check one value, and cannot check one that is not known yet.
            for name in [name for name, value in proposal.config.items() if isinstance(value, str)]:
                hidden = {name: mock_values.UNKNOWN}
                without = Proposal(proposal.prior, proposal.proposed | hidden, proposal.config | hidden)
                with swallowed(CannotAnswer):
                    planned = await self._as_given(without, private, settings)
                    # Errors that the provider gives with the value too are not due to our hiding it.
                    if errors := messages.errors_of(planned):
                        said = await self._errors_of_create(proposal.config, settings)
                        if all(error.summary in said for error in errors):
                            return planned
                    if planned.value is not None:
                        why = f'it is planned without "{name}", which the provider would check with the cloud'
                        return replace(
                            planned, value=planned.value | {name: proposal.proposed[name]}, approximation=why
                        )
            raise

    async def _errors_of_create(self, config: Object, settings: bytes) -> str:
        try:
            planned = await self._as_given(self._create(config), b"", settings)
        except CallsOut as attempt:
            return attempt.said
        return "\n".join(error.summary for error in messages.errors_of(planned))

    def _create(self, config: Object) -> Proposal:
        return Proposal(None, mock_values.without_write_only(self.shape, config), config)

    async def _as_given(self, proposal: Proposal, private: bytes, settings: bytes) -> Planned:
        for _ in range(_RETRIES):
            request = messages.make_request(
                methods.PLAN,
                type_name=self.name,
                state=typed_values.encode(proposal.prior),
                proposed=typed_values.encode(proposal.proposed),
                config=typed_values.encode(proposal.config),
                private=private,
            )
            reply = await self.ask(request, settings)
            if reply.status != OK:
                raise CannotAnswer(f"the provider fails to plan it: {reply.detail}")
            answer = messages.read_reply(methods.PLAN, reply)
            if not (errors := messages.errors_of(answer)):
                return Planned(typed_values.decode(answer.planned), answer.replace, answer.private, answer.diagnostics)
            if (mended := _without_invented(proposal, errors)) == proposal:
                break
            proposal = mended
        return Planned(None, diagnostics=answer.diagnostics)

    async def _without_false_changes(
        self, planned: Planned, proposal: Proposal, mark: Mark, changed: set[str]
    ) -> Planned:
        """What the provider would change even under the last apply's configuration stems from our invented values."""
        prior = proposal.prior or {}
        config = {
            name: prior[name] if name in mark.configured else self.shape.members[name].blank() for name in changed
        }
        proposed = {name: prior[name] if self.shape.members[name].computed else config[name] for name in changed}
        as_applied = Proposal(prior, proposal.proposed | proposed, proposal.config | config)
        try:
            baseline = await self._real(as_applied, mark.private, mark.settings)
        except CannotAnswer:
            if mark.approximate:
                raise
            return planned
        if baseline.value is None and (planned.value is None or mark.approximate):
            raise CannotAnswer(f"the provider refuses the mock's object: {messages.errors_of(baseline)[0].summary}")
        if baseline.value is None or planned.value is None:
            return planned
        false = baseline.value
        if mark.version != self.version and not mark.approximate:
            assumed = list(_left_to_refresh(prior, false, as_applied.config, ()))
            false = _without_upgrade(self.shape, prior, false, (), {*assumed, *map(tuple, mark.guessed)})
            planned = replace(planned, assumed=assumed)
        planned = replace(planned, value=_subtract(prior, planned.value, false))
        forcing = planned.forcing(prior)
        return replace(planned, replace=[path for path in planned.replace if steps_of(path) in forcing])

    async def _adopt(self, proposal: Proposal, prior: Object) -> Planned:
        """Nothing is known of an imported object but its id, so it is taken to be what the configuration describes."""
        config = proposal.config
        created = await self._plan(replace(self._create(config), settings=proposal.settings), None, set(), b"")
        if created.value is None:
            return created
        kept = {name: prior[name] for name, value in created.value.items() if typed_values.is_unknown(value)}
        value = created.value | {name: old for name, old in kept.items() if old is not None and config[name] is None}
        # The id, or a rule, may have told us more.
        as_it_is = await self.by_provider(proposal)
        told = [
            path for path in (as_it_is.replace if as_it_is else ()) if prior[str(steps_of(path)[0])] not in (None, [])
        ]
        return replace(created, value=value, replace=told)

    def _from_schema(self, proposal: Proposal, changed: set[str]) -> Object:
        value = mock_values.awaiting_computed(self.shape, mock_values.without_write_only(self.shape, proposal.proposed))
        return {**proposal.prior, **{name: value[name] for name in changed}} if proposal.prior else dict(value)


def _subtract(prior: Any, planned: Any, baseline: Any) -> Any:
    if planned == baseline:
        return prior
    if (
        mock_values.correspond(planned, baseline)
        and mock_values.correspond(planned, prior)
        and not typed_values.is_dynamic(planned)
    ):
        return mock_values.rebuilt(planned, lambda step, part: _subtract(prior[step], part, baseline[step]))
    return planned


def _without_upgrade(shape: Shape, prior: Any, baseline: Any, at: Steps, guessed: set[Steps]) -> Any:
    """The baseline, less what a newer provider does to values that are real. Those changes are no false ones."""
    if at in guessed or prior is None or shape.kind in ("set", "dynamic"):
        return baseline
    if mock_values.correspond(prior, baseline):
        return mock_values.reshaped(
            shape, baseline, lambda step, inner, part: _without_upgrade(inner, prior[step], part, (*at, step), guessed)
        )
    return baseline if mock_values.count_unknowns(baseline) or not (prior or baseline) else prior


def _left_to_refresh(prior: Any, baseline: Any, config: Any, at: Steps) -> Iterator[Steps]:
    """The places that a newer provider would change, since they are empty or hold their setting in an old form."""
    if mock_values.correspond(prior, baseline):
        for step, part in typed_values.parts(baseline):
            yield from _left_to_refresh(prior[step], part, mock_values.at(config, (step,)), (*at, step))
    elif prior is None or config == baseline:
        is_change = baseline not in (None, "", [], {}, prior) and not mock_values.count_unknowns(baseline)
        yield from [at] if is_change else ()


def _completed(shape: Shape, earlier: Any, fresh: Any) -> Any:
    """An earlier plan, with what has become known since."""
    if not mock_values.count_unknowns(earlier):
        return earlier
    if shape.kind in ("set", "dynamic") or not mock_values.correspond(earlier, fresh):
        return earlier if fresh is None else fresh
    return mock_values.reshaped(shape, earlier, lambda step, inner, part: _completed(inner, part, fresh[step]))


def _without_invented(proposal: Proposal, errors: Sequence[Any]) -> Proposal:
    """A provider can refuse a value that we invented, as for a status that has a fixed set of values."""
    for steps in (steps_of(error.attribute) for error in errors):
        if steps and mock_values.at(proposal.config, steps) is None:
            prior, proposed = (mock_values.put(side, steps, None) for side in (proposal.prior, proposal.proposed))
            proposal = Proposal(prior, proposed, proposal.config)
    return proposal
