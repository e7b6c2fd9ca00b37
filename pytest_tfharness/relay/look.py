"""Asks a provider whether the object that it is about to create exists already."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.shapes import Schema
from pytest_tfharness.resource_types.attributes import Attributes, is_unset, text_at
from pytest_tfharness.resource_types.facts import Listing, Overwrite


class LookFailed(Exception):
    """The provider said neither that the object exists nor that it is absent."""


class Looker:
    """For one connection. Each question goes to the process that would get the call, and so to the same account."""

    def __init__(self, link: EngineLink) -> None:
        self._link = link
        self._data: dict[str, Attributes] = {}
        self._reading = asyncio.Lock()

    async def look_up(self, call: ProviderCall, path: str) -> str:
        """`path` is a data source that takes no arguments, and one of its attributes."""
        name, _, attribute = path.partition(".")
        async with self._reading:
            if name not in self._data:
                instance = self._link.route.instance_for(call)
                async with instance.serving(call):
                    self._data[name] = await self._read_data(instance, name, {})
        return text_at(self._data[name], attribute)

    async def find(self, call: ProviderCall, row: Overwrite, id: str, planned: bytes) -> Attributes | None:
        """None if it is absent, or nobody has set it."""
        kind, instance = call.resource_type or "", self._link.route.instance_for(call)
        async with instance.serving(call):
            if row.listing and await self._lists_none(instance, row.listing, attributes(planned)):
                return None
            known = await _import(instance, kind, id) if row.imports else _as_if_created(planned, id)
            reply = await _ask(instance, methods.READ, known.read_request(kind))
        value = messages.unwrap(reply.state)
        found = attributes(value) if value else None
        return None if found is None or is_unset(row, found) else found

    async def _lists_none(self, instance: ProviderInstance, listing: Listing, planned: Attributes) -> bool:
        """The test may have no right to list, and the slower way is still open then."""
        arguments = {name: planned.get(attribute) for name, attribute in listing.arguments.items()}
        with swallowed(LookFailed):
            return not (await self._read_data(instance, listing.name, arguments))[listing.found]
        return False

    async def _read_data(self, instance: ProviderInstance, name: str, arguments: Attributes) -> Attributes:
        described = messages.read_reply(methods.SCHEMA, await self._link.route.describe(instance, name))
        encoded = next((each.schema for each in described.data_sources if each.name == name), None)
        if encoded is None:
            raise LookFailed(f"this version of the provider has no data source {name}")
        members = Schema.parse(encoded, instance.protocol).shape.members
        config = typed_values.encode(
            {member: arguments.get(member, shape.blank()) for member, shape in members.items()}
        )
        request = messages.make_request(methods.READ_DATA, type_name=name, config=config)
        return attributes(messages.unwrap((await _ask(instance, methods.READ_DATA, request)).state))


async def _import(instance: ProviderInstance, kind: str, id: str) -> WireObject:
    reply = await _ask(instance, methods.IMPORT, messages.make_request(methods.IMPORT, type_name=kind, id=id))
    for found in reply.objects:
        if found.type_name == kind and (value := messages.unwrap(found.state)):
            return WireObject(value, found.private, found.identity.SerializeToString())
    raise LookFailed("its import gave nothing to read")


def _as_if_created(planned: bytes, id: str) -> WireObject:
    decoded: Mapping[str, Any] = typed_values.decode(messages.TYPES.new("Value", msgpack=planned))
    return WireObject(typed_values.encode({**decoded, "id": id} if "id" in decoded else decoded)["msgpack"])


async def _ask(instance: ProviderInstance, method: str, request: bytes) -> Any:
    reply = await instance.ask(method, request)
    if error := messages.error_in(method, reply):
        raise LookFailed(error)
    return messages.read_reply(method, reply)
