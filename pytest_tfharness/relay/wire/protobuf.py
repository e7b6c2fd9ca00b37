"""The outermost fields of a protobuf message. Values stay bytes, so unknown fields pass through intact."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5


class Field(NamedTuple):
    number: int
    value: memoryview
    encoded: memoryview


def fields(message: bytes | memoryview) -> Iterator[Field]:
    """Raises ValueError where the message stops making sense."""
    view, position = memoryview(message), 0
    while position < len(view):
        start = position
        tag, position = _read_varint(view, position)
        kind = tag & 7
        if kind == _SIZED:
            size, position = _read_varint(view, position)
            end = position + size
        elif kind == _VARINT:
            end = _read_varint(view, position)[1]
        elif kind in (_FIXED64, _FIXED32):
            end = position + (8 if kind == _FIXED64 else 4)
        else:
            raise ValueError(f"unknown protobuf wire type {kind}")
        if end > len(view):
            raise ValueError("truncated protobuf field")
        yield Field(tag >> 3, view[position:end], view[start:end])
        position = end


def first(message: bytes | memoryview, number: int) -> memoryview | None:
    return next((field.value for field in fields(message) if field.number == number), None)


def integer(message: bytes | memoryview, number: int) -> int:
    """An integer field, which is left out when it is zero."""
    value = first(message, number)
    return _read_varint(value, 0)[0] if value else 0


def encode(number: int, value: bytes | int) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _SIZED) + _varint(len(value)) + value


def _read_varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("truncated protobuf integer")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
