"""Values as MessagePack gives them: dicts, lists and scalars, with an extension for each unknown.

Two things differ from plain data. A value of dynamic type is a list of its type, in JSON, and itself. A number that
MessagePack cannot hold is text.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec


def decode(message: Any) -> Any:
    """The value in a `Value` message. The engines always send MessagePack."""
    return msgspec.msgpack.decode(message.msgpack) if message.msgpack else None


def encode(value: Any) -> dict[str, bytes]:
    """The fields of a `Value` message."""
    return {"msgpack": msgspec.msgpack.encode(value)}


def is_unknown(value: Any) -> bool:
    return isinstance(value, msgspec.msgpack.Ext)


def is_dynamic(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], bytes)


def parts(value: Any) -> Iterator[tuple[Any, Any]]:
    """The members or elements of a value, each with its name or index."""
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, list) else ())


def leaves(value: Any) -> Iterator[Any]:
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else (value,):
        if isinstance(part, dict | list):
            yield from leaves(part)
        else:
            yield part
