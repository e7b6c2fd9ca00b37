"""HTTP/2 header blocks. The same few recur on every call, so they are decoded and encoded once."""

from __future__ import annotations

from functools import lru_cache

import hpack

Headers = tuple[tuple[bytes, bytes], ...]

LARGEST_BLOCK = 1 << 24
_LARGEST_REMEMBERED = 512
_TABLE_EMPTIED = b"\x20"


class HeaderDecoder:
    """For a peer that was asked to keep no table. Once it complies, each block stands alone."""

    def __init__(self) -> None:
        self._decoder = hpack.Decoder(LARGEST_BLOCK)

    def decode(self, block: bytes) -> Headers:
        """Raises ValueError for a malformed block."""
        if block.startswith(_TABLE_EMPTIED):
            self._decoder.header_table_size, block = 0, block[1:]
        resizes = block and block[0] >> 5 == 1
        if self._decoder.header_table_size or resizes or len(block) > _LARGEST_REMEMBERED:
            return _decode(self._decoder, block)
        return _decode_alone(block)


@lru_cache(maxsize=256)
def encode(headers: Headers) -> bytes:
    """A block that refers to no table, and so suits any connection."""
    unindexed = [hpack.NeverIndexedHeaderTuple(name, value) for name, value in headers]
    # A peer that asks for a smaller table must be told of the change, and it is always right to say "none".
    return _TABLE_EMPTIED + hpack.Encoder().encode(unindexed, huffman=False)


@lru_cache(maxsize=256)
def _decode_alone(block: bytes) -> Headers:
    return _decode(hpack.Decoder(), block)


def _decode(decoder: hpack.Decoder, block: bytes) -> Headers:
    try:
        return tuple((bytes(name), bytes(value)) for name, value in decoder.decode(block, raw=True))
    except hpack.HPACKError as error:
        raise ValueError(f"malformed header block: {error}") from None
