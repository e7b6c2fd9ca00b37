"""A mock's answers about a resource, from its plan to its refresh. Each function takes a parsed request."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.guesses import GuessFinder
from pytest_tfharness.features.mocks.marks import Mark, digests
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.resource_planner import ResourcePlanner
from pytest_tfharness.features.mocks.returns import overlay
from pytest_tfharness.features.mocks.updates import updating
from pytest_tfharness.features.mocks.world import MockObject
from pytest_tfharness.model import values as plain_values
from pytest_tfharness.model.state import MOCKED_VERSIONS
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import RpcReply


async def plan(block: ProviderBlock, request: Any) -> RpcReply:
    name = request.type_name
    prior, proposed, config = map(typed_values.decode, (request.state, request.proposed, request.config))
    if proposed is None:
        return messages.make_reply(methods.PLAN, planned=typed_values.encode(None), private=request.private)

    async def ask(message: bytes, settings: bytes) -> RpcReply:
        return await block.ask(methods.PLAN, message, await block.setup(config, settings))

    shape, proposal = await block.shape(name), Proposal(prior, proposed, config, block.settings)
    own = block.cloud.planners.get(name)
    planner = ResourcePlanner(name, shape, block.packed_settings, block.version, ask, block.world.plans, block.cwd, own)
    mark = Mark() if prior is None else Mark.of(name, prior, request.private)
    planned = await planner.plan(proposal, mark)
    if (value := planned.value) is None:
        return messages.make_reply(methods.PLAN, diagnostics=planned.diagnostics)
    if planned.approximation:
        block.approximate(name, planned.approximation)
    if prior is None:
        ruled = block.world.returns.attributes.get((block.address, name), ())
        mark.withheld = {key: value[key] for key in ruled if _is_left_out(shape.members[key], config[key], value[key])}
        value = value | dict.fromkeys(mark.withheld, mock_values.UNKNOWN)
    else:
        finder = GuessFinder(block.address, block.world, block.command.code, planner, proposal, prior, mark)
        await _note_doubts(block, finder, planned)
    if mark.unseen and not mock_values.count_unknowns(config):
        # What is imported exists already, so a stack may count on knowing its attributes.
        value = await _completed(block, name, shape, value, config, mark)
    mark.private, mark.approximate = planned.private, mark.approximate or planned.from_schema
    return messages.make_reply(
        methods.PLAN,
        planned=typed_values.encode(value),
        replace=planned.replace,
        private=mark.write(),
        diagnostics=planned.diagnostics,
        # It lets a plan hold a default that the configuration does not, as an SDK provider's plans do.
        legacy=True,
    )


def _is_left_out(shape: Shape, configured: Any, planned: Any) -> bool:
    """Whether a rule could change what the plan shows. It must then be unknown, or what uses it would be misled."""
    return configured is None and shape.settable and not shape.block and not typed_values.is_unknown(planned)


async def _note_doubts(block: ProviderBlock, finder: GuessFinder, planned: Planned) -> None:
    if doubts := await finder.doubts(planned):
        key = mock_values.digest(finder.mark.seed, finder.proposal.config)
        if key not in block.world.applied_anyway:
            block.command.doubts[key] = doubts
            for doubt in doubts:
                block.approximate(doubt.type, f"its action hangs on a guess, as {doubt.why}")


async def apply(block: ProviderBlock, request: Any) -> RpcReply:
    name, mark, world = request.type_name, Mark.read(request.private) or Mark(), block.world
    prior, planned, config = map(typed_values.decode, (request.state, request.planned, request.config))
    if planned is None:
        world.forget(name, Mark.of(name, prior, request.private))
        return messages.make_reply(methods.APPLY, state=typed_values.encode(None))
    shape = await block.shape(name)
    mark.configured, mark.settings, mark.version = digests(shape, config), block.packed_settings, block.version
    mark.seed = mark.seed or world.new_seed(name, mark.settings, mark.configured)
    mark.missed_by = sorted({*mark.missed_by, *world.missed_lookups[name]})
    mark.updates += prior is not None
    value = await _completed(block, name, shape, planned | mark.withheld, config, mark, prior)
    mark.withheld, mark.unseen, mark.real = {}, False, False
    if prior and (drift := world.drift.get(mark.seed)):
        world.drift[mark.seed] = {key: part for key, part in drift.items() if value[key] == prior[key]}
    world.note(name, MockObject(value, mark))
    # As for an SDK provider, the engine then lets a value differ from the plan.
    legacy = not mock_values.may_become(planned, value)
    return messages.make_reply(methods.APPLY, state=typed_values.encode(value), private=mark.write(), legacy=legacy)


async def _completed(
    block: ProviderBlock,
    name: str,
    shape: Shape,
    value: Object,
    config: Object,
    mark: Mark,
    prior: Object | None = None,
) -> Object:
    """With the test's values and made-up ones for its unknowns. It notes in the `mark` which of them are guesses."""
    given = await block.ruling(name, shape, value)
    value = overlay(name, shape, value, config, given, settled=prior is not None or mark.unseen)
    invention = await block.invention(name, shape, value, mark.seed, mark.updates)
    if prior is not None:
        invention = updating(invention, prior, {*mock_values.without_blanks(shape, config), *given})
    whole = invention.whole()
    if block.cloud.applied:
        whole = replace(invention, known=whole, prior=prior).as_applied(config, given)
    block.world.made_up.note(block.address, invention, whole)
    guessed = [at for at in invention.guessed if mock_values.at(prior, at) is None]
    if prior is None and mark.approximate:
        # The plan lacked the provider's defaults too.
        guessed += [(key,) for key, member in shape.members.items() if member.settable and key not in given]
    left_out = (at for at in [*map(tuple, mark.guessed), *guessed] if mock_values.at(config, at) in (None, []))
    mark.guessed = [list(at) for at in dict.fromkeys(left_out)]
    return whole


async def read(block: ProviderBlock, request: Any) -> RpcReply:
    """An object is as it was, apart from what the test has done to it, and what a newer provider reads besides."""
    name, world, value = request.type_name, block.world, typed_values.decode(request.state)
    if value is None:
        return messages.make_reply(methods.READ, state=request.state, private=request.private)
    mark = Mark.of(name, value, request.private)
    block.command.found_changes.update(world.change_numbers.get(mark.seed, ()))
    if (drift := world.drift.get(mark.seed, {})) is None:
        return messages.make_reply(methods.READ, state=typed_values.encode(None))
    if gained := [key for key in world.gained[name] if value.get(key, "") is None and not mark.unseen]:
        shape = await block.shape(name)
        awaited = value | {key: mock_values.UNKNOWN for key in gained if shape.members[key].computed}
        invention = await block.invention(name, shape, awaited, mark.seed)
        value = invention.whole()
        mark.guessed += map(list, invention.guessed)
    if drift:
        members = (await block.shape(name)).members
        value, mark = value | drift, mark.disturbed(key for key in drift if members[key].settable)
        mark.guessed = [at for at in mark.guessed if at[0] not in drift]
    world.note(name, MockObject(value, mark))
    state = typed_values.encode(value)
    return messages.make_reply(methods.READ, state=state, private=mark.write(), identity=request.identity)


async def upgrade(block: ProviderBlock, request: Any) -> RpcReply:
    """The real provider upgrades whatever another schema than its own has written."""
    schema = await block.real.schema(request.type_name)
    request.version %= MOCKED_VERSIONS
    stored = plain_values.loads(request.stored.json or b"{}")
    if request.version == schema.version and stored.keys() == schema.shape.members.keys():
        value = mock_values.from_stored(schema.shape, stored)
        return messages.make_reply(methods.UPGRADE, state=typed_values.encode(value))
    block.world.gained[request.type_name] |= schema.shape.members.keys() - stored.keys()
    return await block.real.ask(methods.UPGRADE, request.SerializeToString(), await block.setup())


async def move(block: ProviderBlock, request: Any) -> RpcReply:
    mark = Mark.read(request.private)
    request.version, request.private = request.version % MOCKED_VERSIONS, mark.private if mark else request.private
    reply = await block.real.ask(methods.MOVE, request.SerializeToString(), await block.setup())
    if messages.error_in(methods.MOVE, reply) or not mark:
        return reply
    moved = messages.read_reply(methods.MOVE, reply)
    mark.private, mark.guessed = moved.private, []
    return messages.make_reply(methods.MOVE, state=moved.state, private=mark.write(), diagnostics=moved.diagnostics)
