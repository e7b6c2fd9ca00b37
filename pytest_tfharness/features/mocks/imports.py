"""A mock's answer to an import. The real provider says whether the type and the id can be imported at all."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import listed
from pytest_tfharness.features.mocks.finding import Finder
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.refusals import CannotAnswer, WantsSettings
from pytest_tfharness.features.mocks.returns import overlay
from pytest_tfharness.features.mocks.world import MockObject
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import RpcReply

# The protocol has no field for this, but both of the libraries that providers are built on have fixed words.
_NO_IMPORTER = re.compile("doesn't support import|Resource Import Not Implemented")


async def import_(block: ProviderBlock, request: Any) -> RpcReply:
    name, shape = request.type_name, await block.shape(request.type_name)
    identity = {
        key: part for key, part in (typed_values.decode(request.identity.data) or {}).items() if part is not None
    }
    reply = await _ask_provider(block, request.SerializeToString())
    if messages.error_in(methods.IMPORT, reply) and (other := _as_logged_out(block, request)):
        second = await _ask_provider(block, other)
        reply = reply if messages.error_in(methods.IMPORT, second) else second
    if messages.error_in(methods.IMPORT, reply):
        return reply
    given = {"id": request.id, **_parts_of_id(request.id, reply)} if request.id else identity
    if block.cloud.imported:
        given = block.cloud.imported(name, given)
    found = await Finder(block).for_import(name, given)
    if found is None:
        texts = {key: text for key, text in given.items() if key in shape.members and isinstance(text, str)}
        known = mock_values.from_plain(shape, texts, Shape.blank)
        value = mock_values.awaiting_computed(shape, known)
        value = overlay(name, shape, value, known, await block.ruling(name, shape, value))
        # The configuration will say what the rest is, and its values go into those that are invented then.
        value = mock_values.rebuilt(value, lambda _, part: None if mock_values.count_unknowns(part) else part)
        found = MockObject(value, Mark(seed=mock_values.digest(name, given), unseen=True))
    elif lost := [key for key in shape.members if listed(block.cloud.not_imported, f"{name}.{key}")]:
        found = MockObject(found.value | {key: shape.members[key].blank() for key in lost}, found.mark.disturbed(lost))
    imported = {"type_name": name, "state": typed_values.encode(found.value), "private": found.mark.write()}
    if identity:
        imported["identity"] = request.identity
    return messages.make_reply(methods.IMPORT, objects=[imported])


async def _ask_provider(block: ProviderBlock, request: bytes) -> RpcReply:
    """The reply is empty if the provider would have to ask the cloud."""
    try:
        return await block.ask(methods.IMPORT, request, await block.setup())
    except WantsSettings as refusal:
        return refusal.reply if _NO_IMPORTER.search(str(refusal)) else RpcReply()
    except CannotAnswer:
        return RpcReply()


def _as_logged_out(block: ProviderBlock, request: Any) -> bytes | None:
    """The request for the real provider, which has never logged in. None if that changes nothing."""
    if not (login := block.cloud.login):
        return None
    respelt = partial(login.logged_out_id, block.settings)
    given = typed_values.decode(request.identity.data) or {}
    identity = {key: respelt(part) if isinstance(part, str) else part for key, part in given.items()}
    if (respelt(request.id), identity) == (request.id, given):
        return None
    fields: dict[str, Any] = {"identity": {"data": typed_values.encode(identity)}} if identity else {}
    return messages.make_request(methods.IMPORT, type_name=request.type_name, id=respelt(request.id), **fields)


def _parts_of_id(id: str, reply: RpcReply) -> dict[str, str]:
    """The attributes that the provider has read out of the id."""
    imported = messages.read_reply(methods.IMPORT, reply).objects
    value = typed_values.decode(imported[0].state) if imported else {}
    return {key: text for key, text in value.items() if key != "id" and isinstance(text, str) and text and text in id}
