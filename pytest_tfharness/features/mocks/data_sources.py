"""A mock's answers for data sources and ephemeral resources. Each function takes a parsed request."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import Lookup, listed, singular
from pytest_tfharness.features.mocks.finding import Finder
from pytest_tfharness.features.mocks.invention import first_choice
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.refusals import CannotAnswer
from pytest_tfharness.features.mocks.returns import overlay
from pytest_tfharness.model import values as plain_values
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import RpcReply

_VALIDATE = "ValidateResourceConfig"


async def read_data(block: ProviderBlock, request: Any) -> RpcReply:
    """Each source of values fills what those before it have left open."""
    name, config = f"data.{request.type_name}", typed_values.decode(request.config)
    shape = await block.shape(name)
    value = mock_values.awaiting_computed(shape, config)
    given = _unless_for_other_account(block, name, await block.ruling(name, shape, value))
    value = overlay(name, shape, value, config, given)
    if reply := await _calculated(block, request, config):
        if messages.error_in(methods.READ_DATA, reply):
            return reply
        answer = messages.read_reply(methods.READ_DATA, reply)
        value |= {key: part for key, part in typed_values.decode(answer.state).items() if key not in given}
        state = typed_values.encode(await _invented(block, name, shape, value, config))
        return messages.make_reply(methods.READ_DATA, state=state, diagnostics=answer.diagnostics)
    found = Finder(block).as_supplied(name, shape, config) | await _of_objects(block, request.type_name, shape, config)
    filled = (key for key in value if listed(block.cloud.filled, f"{request.type_name}.{key}"))
    found = dict.fromkeys(filled, mock_values.UNKNOWN) | found
    value |= {key: _with_found(shape.members[key], value[key], part) for key, part in found.items() if key not in given}
    state = typed_values.encode(await _invented(block, name, shape, value, config))
    return messages.make_reply(methods.READ_DATA, state=state)


async def open_(block: ProviderBlock, request: Any) -> RpcReply:
    name, config = f"ephemeral.{request.type_name}", typed_values.decode(request.config)
    shape = await block.shape(name)
    value = mock_values.awaiting_computed(shape, config)
    value = overlay(name, shape, value, config, await block.ruling(name, shape, value))
    state = typed_values.encode(await _invented(block, name, shape, value, config))
    return messages.make_reply(methods.OPEN, state=state)


def _with_found(shape: Shape, value: Any, found: Any) -> Any:
    """What was found fills what the arguments leave open, also inside a block of theirs."""
    if value == shape.blank() or typed_values.is_unknown(value):
        return found
    if (shape.kind == "object" or shape.at_most_one) and mock_values.correspond(value, found):
        return mock_values.reshaped(shape, value, lambda step, inner, part: _with_found(inner, part, found[step]))
    return value


def _unless_for_other_account(block: ProviderBlock, name: str, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A rule says who is logged in, and a block may choose another account."""
    if not (login := block.cloud.login) or login.data_source != name:
        return given
    other = [
        key for key, setting in login.settings.items() if given.get(key) not in (None, block.settings.get(setting))
    ]
    return {} if other and not login.same_user else {key: part for key, part in given.items() if key not in other}


async def _calculated(block: ProviderBlock, request: Any, config: Object) -> RpcReply | None:
    """The real provider's reply, if the data source needs no service."""
    name, message = request.type_name, request.SerializeToString()
    # It may read the stack's files by a pattern. Only the large clouds' processes are too dear to start for that.
    setup = await block.setup(config) if block.cloud.dummies else (await block.setup())._replace(cwd=block.cwd)
    try:
        if name in block.cloud.impure_if and (why := block.cloud.impure_if[name](config, block.cwd)):
            raise CannotAnswer(why)
        if block.cloud.is_pure(name, config):
            return await block.real.ask(methods.READ_DATA, message, setup)
        return await block.real.try_reading(name, message, setup)
    except CannotAnswer as refusal:
        block.approximate(f"data.{name}", f"it gets made-up values, as {refusal}")
    return None


async def _of_objects(block: ProviderBlock, kind: str, shape: Shape, config: Object) -> Object:
    """What the data source finds among the objects of the resource type that it is named after."""
    lookup = block.cloud.lookup(kind, config) if block.cloud.lookup else Lookup([kind, singular(kind)], config)
    for name in dict.fromkeys(lookup.types):
        try:
            members = (await block.shape(name)).members
        except KeyError:
            continue
        found = await Finder(block).for_data(f"data.{kind}", name, config, lookup.arguments)
        if found is None and block.cloud.lookup:
            continue
        if found is None:
            return {}
        shared = [key for key in members if not listed(block.cloud.unshared, f"{kind}.{key}")]
        objects = [{key: mock_values.to_plain(members[key], one.value[key]) for key in shared} for one in found]
        is_single = name == kind or block.cloud.lookup
        return _converted(shape, lookup.view(objects[0]) if is_single else _as_lists(shape, name, objects))
    return {}


def _as_lists(shape: Shape, name: str, objects: list[Object]) -> Object:
    """The `ids` of aws_subnets are each the `id` of an aws_subnet, and so would its `subnet_ids` be."""
    lists = {}
    for key, member in shape.members.items():
        if member.computed and member.element and member.element.kind == "string" and member.kind != "map":
            thing, _, own = singular(key).rpartition("_")
            attribute = own if name.endswith(f"_{thing}") else singular(key)
            if all(attribute in found for found in objects):
                lists[key] = sorted({found[attribute] for found in objects} - {None}, key=str)
    return lists


def _converted(shape: Shape, attributes: Object) -> Object:
    """Those that the data source has too, with a type that fits."""
    shared = {}
    for key in attributes.keys() & shape.members.keys() - {"timeouts"}:
        with swallowed(UsageError):
            if (held := plain_values.plain(attributes[key])) is not None:
                member = shape.members[key]
                shared[key] = mock_values.from_plain(member, _cut_to(member, held), lambda _: mock_values.UNKNOWN)
    return shared


def _cut_to(shape: Shape, value: Any) -> Any:
    """Without the members that a resource has, and its data source lacks."""
    if shape.kind == "object" and isinstance(value, dict):
        return {name: _cut_to(shape.members[name], part) for name, part in value.items() if name in shape.members}
    element = shape.element
    return mock_values.rebuilt(value, lambda _, part: _cut_to(element, part)) if element else value


async def _invented(block: ProviderBlock, name: str, shape: Shape, value: Object, config: Object) -> Object:
    # The seed leaves out what is not configured, so that it is the same under a provider with more arguments.
    seed = mock_values.digest(name, mock_values.without_blanks(shape, config), block.settings)
    invention = await block.invention(name, shape, value, seed)
    whole = invention.whole()
    invented = {key: whole[key] for key, part in value.items() if typed_values.is_unknown(part)}
    whole |= await _allowed_instead(block, name.partition(".")[2], invented)
    block.world.made_up.note(block.address, invention, whole)
    return whole


async def _allowed_instead(block: ProviderBlock, name: str, invented: Mapping[str, Any]) -> dict[str, str]:
    """What should replace the texts that were invented for a data source, where the resource `name` refuses them.

    Only the provider knows the values that an attribute such as `sku` takes. It matters because stacks often
    configure one object like another that they have looked up.
    """
    with swallowed(KeyError, CannotAnswer):
        members = (await block.shape(name)).members
        settable = {key for key, member in members.items() if member.settable and not member.block}
        texts = {
            key: text
            for key, text in invented.items()
            if key in settable and members[key].kind == "string" and isinstance(text, str)
        }
        if texts:
            config = {
                key: mock_values.UNKNOWN if key in settable else member.blank() for key, member in members.items()
            }
            request = messages.make_request(_VALIDATE, type_name=name, config=typed_values.encode(config | texts))
            errors = messages.errors_of(messages.read_reply(_VALIDATE, await block.real.ask(_VALIDATE, request)))
            said = {step.attribute: f"{e.summary} {e.detail}" for e in errors for step in e.attribute.steps[:1]}
            return {key: choice for key in texts if (choice := first_choice(said.get(key, "")))}
    return {}
