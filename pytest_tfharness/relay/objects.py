"""A resource's object, and where the messages of the plugin protocol keep its parts."""

from __future__ import annotations

from dataclasses import dataclass

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.wire import protobuf

_NULL = b"\xc0"
# The protobuf fields of the value, the private data and the identity.
_IN_REQUEST = {methods.APPLY: (2, 5, 7), methods.READ: (2, 3, 6)}
_IN_REPLY = {methods.APPLY: (1, 2, 5), methods.READ: (1, 3, 5)}


@dataclass(frozen=True)
class WireObject:
    """`value` is MessagePack or JSON, and is empty if there is no object. The other two are opaque."""

    value: bytes = b""
    private: bytes = b""
    identity: bytes = b""

    @classmethod
    def in_request(cls, method: str, message: bytes) -> WireObject:
        """The object as it was before a read or an apply."""
        return cls._at(message, *_IN_REQUEST[method])

    @classmethod
    def in_reply(cls, method: str, message: bytes) -> WireObject:
        return cls._at(message, *_IN_REPLY[method])

    @classmethod
    def _at(cls, message: bytes, value: int, private: int, identity: int) -> WireObject:
        found = {field.number: field.value for field in protobuf.fields(message)}
        return cls(unwrap(found.get(value)), bytes(found.get(private, b"")), bytes(found.get(identity, b"")))

    def read_request(self, resource_type: str) -> bytes:
        return self._request(methods.READ, resource_type)

    def delete_request(self, resource_type: str) -> bytes:
        planned, configured = protobuf.encode(3, _wrap(_NULL)), protobuf.encode(4, _wrap(_NULL))
        return self._request(methods.APPLY, resource_type) + planned + configured

    def _request(self, method: str, resource_type: str) -> bytes:
        parts = (resource_type.encode(), _wrap(_without_unknowns(self.value)), self.private, self.identity)
        numbers = (1, *_IN_REQUEST[method])
        return b"".join(protobuf.encode(number, part) for number, part in zip(numbers, parts, strict=True) if part)


def unwrap(dynamic_value: bytes | memoryview | None) -> bytes:
    """The MessagePack or JSON in a DynamicValue. Empty for null."""
    value = next((bytes(field.value) for field in protobuf.fields(dynamic_value or b"") if field.value), b"")
    return b"" if value in (_NULL, b"null") else value


def has_unknowns(value: bytes) -> bool:
    return _without_unknowns(value) != value


def schema_versions(schema: bytes) -> dict[str, int]:
    """The version of each resource type in a GetProviderSchema reply."""
    entries = [field.value for field in protobuf.fields(schema) if field.number == 2]
    return {
        str(protobuf.first(entry, 1) or b"", "utf-8", "replace"): protobuf.integer(protobuf.first(entry, 2) or b"", 1)
        for entry in entries
    }


def _wrap(value: bytes) -> bytes:
    return protobuf.encode(2 if value.lstrip()[:1] == b"{" else 1, value)


def _without_unknowns(value: bytes) -> bytes:
    """A create that fails can leave some. The engine stores them as null, and providers count on that."""
    unknowns: list[int] = []
    with swallowed(msgspec.DecodeError, UnicodeDecodeError):
        decoded = msgspec.msgpack.decode(value, ext_hook=lambda code, _: unknowns.append(code))
        if unknowns:
            return msgspec.msgpack.encode(decoded)
    return value
