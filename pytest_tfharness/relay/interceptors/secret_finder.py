"""Finds the values that providers mark as sensitive. A failed plan or the engine's `test` leaves no file with them."""

from __future__ import annotations

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.shapes import Schema, Shape, secret_texts
from pytest_tfharness.relay.typed_values import decode
from pytest_tfharness.relay.wire.rpc import OK, RpcReply

_WITH_OBJECTS = {methods.PLAN, methods.APPLY, methods.READ, methods.READ_DATA}


class SecretFinder:
    def __init__(self, found: set[str], *, lookups_only: bool) -> None:
        self._found = found
        self._methods = {methods.READ_DATA} if lookups_only else _WITH_OBJECTS
        self._schemas: dict[str, RpcReply] = {}
        self._shapes: dict[tuple[str, str, str | None], Shape] = {}

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        reply = await proceed(call)
        if reply.status == OK and call.method == methods.SCHEMA:
            self._schemas.setdefault(call.link.provider, reply)
        elif reply.status == OK and call.method in self._methods:
            with swallowed(ValueError, LookupError, msgspec.DecodeError):
                value = decode(messages.object_in(call.method, reply))
                self._found.update(secret_texts(self._shape(call), value))
        return reply

    def _shape(self, call: ProviderCall) -> Shape:
        group = "data_sources" if call.method == methods.READ_DATA else "resources"
        key = (call.link.provider, group, call.resource_type)
        if key not in self._shapes:
            schema = messages.read_reply(methods.SCHEMA, self._schemas[call.link.provider])
            encoded = {named.name: named.schema for named in getattr(schema, group)}[call.resource_type]
            self._shapes[key] = Schema.parse(encoded, 5 if call.incoming.path.startswith(b"/tfplugin5.") else 6).shape
        return self._shapes[key]
