"""A resource's object, as the messages of the plugin protocol carry it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.wire.rpc import RpcReply

NULL = {"msgpack": b"\xc0"}


@dataclass(frozen=True)
class WireObject:
    """`value` is MessagePack or JSON, and is empty if there is no object. The other two are opaque."""

    value: bytes = b""
    private: bytes = b""
    identity: bytes = b""

    @classmethod
    def in_request(cls, method: str, message: bytes) -> WireObject:
        """The object as it was before a read or an apply."""
        return cls._of(messages.read_request(method, message))

    @classmethod
    def in_reply(cls, method: str, reply: RpcReply) -> WireObject:
        return cls._of(messages.read_reply(method, reply))

    @classmethod
    def _of(cls, message: Any) -> WireObject:
        return cls(messages.unwrap(message.state), message.private, message.identity)

    def read_request(self, resource_type: str) -> bytes:
        return self._request(methods.READ, resource_type)

    def delete_request(self, resource_type: str) -> bytes:
        return self._request(methods.APPLY, resource_type, planned=NULL, config=NULL)

    def _request(self, method: str, resource_type: str, **more: object) -> bytes:
        value = _without_unknowns(self.value)
        state = {"json" if value.lstrip()[:1] == b"{" else "msgpack": value}
        return messages.make_request(
            method, type_name=resource_type, state=state, private=self.private, identity=self.identity, **more
        )


def has_unknowns(value: bytes) -> bool:
    return _without_unknowns(value) != value


def schema_versions(schema: RpcReply) -> dict[str, int]:
    """The version of each resource type in a GetProviderSchema reply."""
    resources = messages.read_reply(methods.SCHEMA, schema).resources
    return {named.name: messages.TYPES.parse("Versioned", named.schema).version for named in resources}


def _without_unknowns(value: bytes) -> bytes:
    """A failed create can leave unknown values. The engine stores them as null, and providers count on that."""
    unknowns: list[int] = []
    with swallowed(msgspec.DecodeError, UnicodeDecodeError):
        decoded = msgspec.msgpack.decode(value, ext_hook=lambda code, _: unknowns.append(code))
        if unknowns:
            return msgspec.msgpack.encode(decoded)
    return value
