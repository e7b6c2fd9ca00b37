"""Lets a delete reach its provider only with proof that the workspace created the object."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.ownership import LOCATING
from pytest_tfharness.journal.provider_values import attributes, digest
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import NULL, WireObject
from pytest_tfharness.relay.wire.rpc import OK, RpcReply

_FOLLOWED = (methods.UPGRADE, methods.MOVE, methods.IMPORT, methods.READ, methods.APPLY)


@dataclass(frozen=True)
class ObjectKey:
    """A provider call carries no address, so an object is known by its id and location, or else by its value."""

    type: str
    id: str
    digest: str

    @classmethod
    def of(cls, type: str, values: Mapping[str, Any]) -> ObjectKey:
        id = str(values.get("id") or "")
        return cls(type, id, digest({name: values.get(name) for name in LOCATING} if id else values))

    def __str__(self) -> str:
        return f"{self.type} {self.id}".strip()


@dataclass
class Owners:
    """Both sets only grow. A key in both counts as somebody else's, since two objects can have the same key."""

    ours: set[ObjectKey] = field(default_factory=set)
    theirs: set[ObjectKey] = field(default_factory=set)

    def follow(self, before: ObjectKey, after: ObjectKey) -> None:
        for keys in (self.ours, self.theirs):
            if before in keys:
                keys.add(after)


def refusal(what: str, address: str | None = None) -> Diagnostic:
    return Diagnostic(
        "error",
        f"tfharness refused to delete or replace {what}",
        "Nothing shows that this test created it, so it may be somebody else's. It has been left as it is.\n"
        "If the test imported or supplied it and is meant to destroy it, give the workspace destroy_imported=True."
        " ws.destroy() destroys it too.",
        address,
    )


@dataclass
class DeleteGuard:
    """Follows each object from reply to reply, and so knows whose it is when the engine asks for its delete."""

    owners: Owners
    # Takes a provider's address and a type. A mocked object exists nowhere, so its delete needs no guard.
    is_mocked: Callable[[str, str], bool]
    # The keys that a check of the plan has shown, by their addresses, to be ours.
    approved: Collection[ObjectKey] = ()
    imports_are_ours: bool = False
    # The engine's `test` ends by destroying all that it holds, so there a refused delete is made to look done.
    pretends: bool = False
    # The id of each object that this command has created, with its provider block: an id can recur in another account.
    _created: set[tuple[str, str, bytes]] = field(default_factory=set)

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method not in _FOLLOWED or self.is_mocked(call.link.provider, call.resource_type or ""):
            return await proceed(call)
        before = _object_in_request(call)
        if before and before not in self.approved:
            call.foreign = before not in self.owners.ours or before in self.owners.theirs
        if call.foreign and call.action == "delete":
            if self.pretends:
                return messages.make_reply(call.method, state=NULL)
            error = refusal(str(before))
            return messages.failure(call.method, error.summary, error.detail)
        reply = await proceed(call)
        if reply.status == OK:
            self._note_owner(call, before, messages.read_reply(call.method, reply))
        return reply

    def _note_owner(self, call: ProviderCall, before: ObjectKey | None, reply: Any) -> None:
        if call.method == methods.IMPORT:
            for found in reply.objects:
                key = _key(found.type_name, messages.unwrap(found.state))
                ours = self.imports_are_ours or (key.type, key.id, call.link.provider_block) in self._created
                (self.owners.ours if ours else self.owners.theirs).add(key)
        elif value := messages.unwrap(reply.state):
            after = _key(call.resource_type or "", value)
            if before:
                self.owners.follow(before, after)
            else:
                self.owners.ours.add(after)
                if after.id:
                    self._created.add((after.type, after.id, call.link.provider_block))


def _object_in_request(call: ProviderCall) -> ObjectKey | None:
    """None for a create and for an import."""
    if call.method == methods.IMPORT or call.action == "create":
        return None
    if call.method in (methods.READ, methods.APPLY):
        return _key(call.resource_type or "", WireObject.in_request(call.method, call.request).value)
    request = messages.read_request(call.method, call.request)
    return _key(request.source_type if call.method == methods.MOVE else request.type_name, request.stored.json)


def _key(type: str, value: bytes) -> ObjectKey:
    with swallowed(ValueError):
        return ObjectKey.of(type, attributes(value))
    return ObjectKey.of(type, {})
