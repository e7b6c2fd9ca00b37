"""Refuses a create that would overwrite or adopt what this run did not make."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.look import Looker, LookFailed
from pytest_tfharness.relay.wire.replies import OK, RpcReply
from pytest_tfharness.resource_types import facts_of, refusals
from pytest_tfharness.resource_types.attributes import Attributes, fields_of, filled, naming_fields, text_at
from pytest_tfharness.resource_types.refusals import Refusal
from pytest_tfharness.resource_types.table import Overwrite

# A provider block, a type and an import id.
Begun = tuple[bytes, str, str]


@dataclass
class PlannedObject:
    """One that is about to be created. `value` is as the provider planned it, and `config` as the block has it."""

    call: ProviderCall
    row: Overwrite
    value: bytes
    config: Attributes
    looker: Looker

    def __post_init__(self) -> None:
        self.kind = self.call.type_name
        self.facts = facts_of(self.call.link.provider)
        self.attributes = attributes(self.value)

    async def field(self, path: str) -> str:
        if (value := text_at(self.attributes, path)) or path not in self.facts.lookups:
            return value
        return await self.looker.look_up(self.call, self.facts.lookups[path])

    async def named(self) -> tuple[str, dict[str, str]]:
        """Its import id, and the attributes which that is made of. The id is empty if the cloud is to choose a name."""
        for form in self.row.ids:
            if all(text_at(self.attributes, path) or path in self.facts.lookups for path in fields_of(form)):
                fields = {path: await self.field(path) for path in fields_of(form)}
                if all(fields.values()):
                    suffixes = [suffix for name, suffix in self.facts.id_suffixes.items() if self.config.get(name)]
                    id = filled(form, fields) + "".join(suffix.format_map(self.config) for suffix in suffixes)
                    return id, {path: fields[path] for path in naming_fields(form) if text_at(self.attributes, path)}
        return "", {}

    async def is_within(self, scopes: Mapping[str, str]) -> bool:
        """Where a provider is set up not to learn its account, the name alone has to do."""
        for name, value in scopes.items():
            with swallowed(LookFailed):
                if await self.field(name) not in ("", value):
                    return False
        return True


class OverwriteGuard:
    """`begun` has the workspace's creates that passed the look and have no reply, so that no receipt shows them."""

    def __init__(self, ours: Ours, root: Path, is_mocked: Callable[[str, str], bool], begun: set[Begun]) -> None:
        self._ours = ours
        self._root = root
        self._is_mocked = is_mocked
        self._begun = begun
        self._lookers: dict[EngineLink, Looker] = {}

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if not (call.action == "create" or call.method == methods.READ_DATA) or not (row := self._row_of(call)):
            return await proceed(call)
        request = messages.read_request(call.method, call.request)
        if row.file:
            refusal = await self._check_file(call, row, request.config)
            return messages.failure(call.method, *refusal) if refusal else await proceed(call)
        checked = await self._check(self._planned(call, row, request.planned, request.config))
        if isinstance(checked, Refusal):
            return messages.failure(call.method, *checked)
        if call.link.stopped.is_set():
            # The provider had its Stop during the look, and would not cancel a create that begins after that.
            return messages.failure(call.method, "Not created, as the command was interrupted")
        self._begun.update(checked)
        reply = await proceed(call)
        if reply.status == OK:
            self._begun.difference_update(checked)
        return reply

    def _row_of(self, call: ProviderCall) -> Overwrite | None:
        if self._is_mocked(call.link.provider, call.type_name):
            return None
        return facts_of(call.link.provider).overwrites.get(call.type_name)

    def _planned(self, call: ProviderCall, row: Overwrite, planned: object, config: object) -> PlannedObject:
        looker = self._lookers.setdefault(call.link, Looker(call.link))
        return PlannedObject(call, row, messages.unwrap(planned), attributes(messages.unwrap(config)), looker)

    async def _check_file(self, call: ProviderCall, row: Overwrite, config: object) -> Refusal | None:
        name = text_at(attributes(messages.unwrap(config)), row.file)
        theirs = await asyncio.to_thread(self._ours.claim_file, call.type_name, self._root, name) if name else None
        return refusals.file_exists(call.type_name, theirs) if theirs else None

    async def _check(self, planned: PlannedObject) -> Refusal | list[Begun]:
        """Another workspace's object can be between two of its records, or be deleted, just as we ask whose it is."""
        checked = await self._check_once(planned)
        if not isinstance(checked, Refusal):
            return checked
        self._ours.forget_parents()
        return await self._check_once(planned)

    async def _check_once(self, planned: PlannedObject) -> Refusal | list[Begun]:
        row, kind, id = planned.row, planned.kind, ""
        try:
            if await self._has_parent_of_ours(planned):
                return []
            if not row.ids:
                return refusals.always_exists(kind, {path: await planned.field(path) for path in row.parents})
            id, named_by = await planned.named()
            found = await planned.looker.find(planned.call, row, id, planned.value) if id else None
        except LookFailed as failure:
            return refusals.cannot_tell(kind, id, f"The provider was asked, and said: {failure}")
        configure = planned.call.link.configure
        begun = (messages.configuration(configure.request) if configure else b"", kind, id)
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
