"""Refuses a create that would overwrite or adopt what this run did not make."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.shapes import Schema
from pytest_tfharness.relay.wire.rpc import OK, RpcReply
from pytest_tfharness.resource_types import facts_of, refusals
from pytest_tfharness.resource_types.attributes import (
    Attributes,
    fields_of,
    filled,
    is_unknown_at,
    is_unset,
    naming_fields,
    text_at,
)
from pytest_tfharness.resource_types.facts import Listing, Overwrite
from pytest_tfharness.resource_types.refusals import Refusal

# A provider block, a type and an import id.
Begun = tuple[bytes, str, str]


class NotKnownYet(Exception):
    """Only the apply will show which object a plan means."""


class LookupFailed(Exception):
    """The provider said neither that the object exists nor that it is absent."""


class ObjectFinder:
    """Asks the provider of one connection whether an object that it is about to create exists already.

    Each request goes to the process that would get the create, and so to the same account.
    """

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
        """The attributes of the existing object. None if it is absent, or is a setting that nobody has set."""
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
        """False also if listing fails: the test may have no right to list, and the slower read can still work."""
        arguments = {name: planned.get(attribute) for name, attribute in listing.arguments.items()}
        with swallowed(LookupFailed):
            return not (await self._read_data(instance, listing.name, arguments))[listing.found]
        return False

    async def _read_data(self, instance: ProviderInstance, name: str, arguments: Attributes) -> Attributes:
        described = messages.read_reply(methods.SCHEMA, await self._link.route.describe(instance, name))
        encoded = next((each.schema for each in described.data_sources if each.name == name), None)
        if encoded is None:
            raise LookupFailed(f"this version of the provider has no data source {name}")
        members = Schema.parse(encoded, instance.protocol).shape.members
        config = typed_values.encode(
            {member: arguments.get(member, shape.blank()) for member, shape in members.items()}
        )
        request = messages.make_request(methods.READ_DATA, type_name=name, config=config)
        return attributes(messages.unwrap((await _ask(instance, methods.READ_DATA, request)).state))


@dataclass
class PlannedObject:
    """An object about to be created. `value` is as the provider planned it, and `config` as the block has it."""

    call: ProviderCall
    row: Overwrite
    value: bytes
    config: Attributes
    finder: ObjectFinder

    def __post_init__(self) -> None:
        self.kind = self.call.type_name
        self.facts = facts_of(self.call.link.provider)
        self.attributes = attributes(self.value)

    async def field(self, path: str) -> str:
        if (value := text_at(self.attributes, path)) or path not in self.facts.lookups or self._is_unknown(path):
            return value
        return await self.finder.look_up(self.call, self.facts.lookups[path])

    async def named(self) -> tuple[str, dict[str, str]]:
        """Its import id, and the attributes which that is made of. The id is empty if the cloud is to choose a name."""
        for form in self.row.ids:
            paths = fields_of(form)
            if all(text_at(self.attributes, p) or p in self.facts.lookups or self._is_unknown(p) for p in paths):
                if any(map(self._is_unknown, (*paths, *self.facts.id_suffixes))):
                    raise NotKnownYet
                fields = {path: await self.field(path) for path in paths}
                if all(fields.values()):
                    suffixes = [suffix for name, suffix in self.facts.id_suffixes.items() if self.config.get(name)]
                    id = filled(form, fields) + "".join(suffix.format_map(self.config) for suffix in suffixes)
                    return id, {path: fields[path] for path in naming_fields(form) if text_at(self.attributes, path)}
        return "", {}

    async def is_within(self, scopes: Mapping[str, str]) -> bool:
        """Where a provider is set up not to learn its account, the name alone has to do."""
        for name, value in scopes.items():
            with swallowed(LookupFailed):
                if await self.field(name) not in ("", value):
                    return False
        return True

    def _is_unknown(self, path: str) -> bool:
        """True only in a plan. It asks the block: in the planned value a name left to the cloud is unknown too."""
        return is_unknown_at(self.config, path, typed_values.is_unknown)


class OverwriteGuard:
    """`begun` has the workspace's creates that passed the check but got no reply, and so have no receipt."""

    def __init__(self, ours: Ours, root: Path, is_mocked: Callable[[str, str], bool], begun: set[Begun]) -> None:
        self._ours = ours
        self._root = root
        self._is_mocked = is_mocked
        self._begun = begun
        self._finders: dict[EngineLink, ObjectFinder] = {}

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if not (call.action == "create" or call.method == methods.READ_DATA) or not (row := self.row_of(call)):
            return await proceed(call)
        request = messages.read_request(call.method, call.request)
        if row.file:
            refusal = await self._check_file(call, row, request.config)
            return messages.failure(call.method, refusal.summary, refusal.detail) if refusal else await proceed(call)
        checked = await self.check(self.planned(call, row, request.planned, request.config))
        if isinstance(checked, Refusal):
            return messages.failure(call.method, checked.summary, checked.detail)
        if call.link.stopped.is_set():
            # The provider had its Stop during the check, and would not cancel a create that begins after that.
            return messages.failure(call.method, "Not created, as the command was interrupted")
        self._begun.update(checked)
        reply = await proceed(call)
        if reply.status == OK:
            self._begun.difference_update(checked)
        return reply

    def row_of(self, call: ProviderCall) -> Overwrite | None:
        if self._is_mocked(call.link.provider, call.type_name):
            return None
        return facts_of(call.link.provider).overwrites.get(call.type_name)

    def planned(self, call: ProviderCall, row: Overwrite, planned: object, config: object) -> PlannedObject:
        finder = self._finders.setdefault(call.link, ObjectFinder(call.link))
        return PlannedObject(call, row, messages.unwrap(planned), typed_values.decode(config), finder)

    async def _check_file(self, call: ProviderCall, row: Overwrite, config: object) -> Refusal | None:
        name = text_at(attributes(messages.unwrap(config)), row.file)
        theirs = await asyncio.to_thread(self._ours.claim_file, call.type_name, self._root, name) if name else None
        return refusals.file_exists(call.type_name, theirs) if theirs else None

    async def check(self, planned: PlannedObject) -> Refusal | list[Begun]:
        """Checks again before it refuses, since another workspace may just be recording or deleting the object."""
        checked = await self._check_once(planned)
        if not isinstance(checked, Refusal):
            return checked
        self._ours.forget_parents()
        return await self._check_once(planned)

    async def _check_once(self, planned: PlannedObject) -> Refusal | list[Begun]:
        row, kind, id = planned.row, planned.kind, ""
        block = planned.call.link.provider_block
        if planned.call.link.has_unknown_settings:
            return refusals.not_known_yet(kind)
        try:
            if await self._has_parent_of_ours(planned):
                return []
            if not row.ids:
                return refusals.always_exists(kind, {path: await planned.field(path) for path in row.parents})
            id, named_by = await planned.named()
            found = await planned.finder.find(planned.call, row, id, planned.value) if id else None
        except NotKnownYet:
            return refusals.not_known_yet(kind)
        except LookupFailed as failure:
            return refusals.cannot_tell(kind, id, f"The provider was asked, and said: {failure}")
        begun = (block, kind, id)
        if (
            found is None
            or begun in self._begun
            or await asyncio.to_thread(self._ours.has_object, kind, named_by, found)
        ):
            return [begun]
        return refusals.exists(kind, id)

    async def _has_parent_of_ours(self, planned: PlannedObject) -> bool:
        for attribute, paths in planned.row.parents.items():
            if value := await planned.field(attribute):
                for scopes in await asyncio.to_thread(self._ours.parents, planned.facts, paths, value):
                    # A whole path says itself where the parent is.
                    if value.startswith("projects/") or await planned.is_within(scopes):
                        return True
        return False


async def _import(instance: ProviderInstance, kind: str, id: str) -> WireObject:
    reply = await _ask(instance, methods.IMPORT, messages.make_request(methods.IMPORT, type_name=kind, id=id))
    for found in reply.objects:
        if found.type_name == kind and (value := messages.unwrap(found.state)):
            return WireObject(value, found.private, found.identity.SerializeToString())
    raise LookupFailed("its import gave nothing to read")


def _as_if_created(planned: bytes, id: str) -> WireObject:
    decoded: Mapping[str, Any] = msgspec.msgpack.decode(planned)
    return WireObject(msgspec.msgpack.encode({**decoded, "id": id} if "id" in decoded else decoded))


async def _ask(instance: ProviderInstance, method: str, request: bytes) -> Any:
    reply = await instance.ask(method, request)
    if error := messages.error_in(method, reply):
        raise LookupFailed(error)
    return messages.read_reply(method, reply)
