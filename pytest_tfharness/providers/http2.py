"""As much of HTTP/2 (RFC 9113) as gRPC uses, for either end of a connection.

The engine waits for every call that crosses here, and a general-purpose library doubled the relay's CPU time.
"""

from __future__ import annotations

import asyncio
import struct
from collections import deque
from collections.abc import Callable
from typing import cast

from pytest_tfharness.providers.headers import Decoder, Headers, encode

Part = Headers | bytes

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
# The first word holds the payload's size above the frame's type. Flags and the stream follow.
_FRAME = struct.Struct(">IBI")
_SETTING = struct.Struct(">HI")
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GOAWAY, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
_END_STREAM, _ACK, _END_HEADERS, _PADDED, _PRIORITY = 0x1, 0x1, 0x4, 0x8, 0x20
_TABLE_SIZE, _INITIAL_WINDOW = 1, 4
_NO_ERROR, _CANCEL = 0, 8
_LARGEST_FRAME = 16384
_DEFAULT_WINDOW = 65535
_OUR_WINDOW = 1 << 24


class Broken(Exception):
    """The other end reset the stream, or the connection is gone."""


class Stream:
    """Headers, data and trailers, in the order they were sent."""

    def __init__(self, connection: Connection, number: int, window: int) -> None:
        self.number = number
        self.window = window
        self.unacknowledged = 0
        self.sent_all = self.received_all = self.closing = False
        self.on_broken: Callable[[], object] | None = None
        self.outbox: deque[tuple[Headers | memoryview, bool]] = deque()
        self._connection = connection
        self._inbox: asyncio.Queue[tuple[Part, bool] | None] = asyncio.Queue()

    async def receive(self) -> tuple[Part, bool]:
        """The next part, and whether it is the last."""
        if (item := await self._inbox.get()) is None:
            raise Broken
        return item

    def send(self, part: Part, *, last: bool = False) -> None:
        self.outbox.append((memoryview(part) if isinstance(part, bytes) else part, last))
        self._connection.push(self)

    def close(self) -> None:
        """Reset the stream if it is unfinished. A server's reply goes out first."""
        self.on_broken = None
        self.closing = True
        self._connection.push(self)

    def deliver(self, part: Part, last: bool) -> None:
        self.received_all = last
        self._inbox.put_nowait((part, last))

    def break_off(self) -> None:
        self._inbox.put_nowait(None)
        if self.on_broken:
            self.on_broken()


class Connection(asyncio.Protocol):
    """A client, or a server when given `accept`, which gets each new stream and its headers."""

    def __init__(self, accept: Callable[[Stream, Headers], None] | None = None) -> None:
        self.lost = False
        self._accept = accept
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._decoder = Decoder()
        self._streams: dict[int, Stream] = {}
        self._newest = -1
        self._going_away = False
        self._window = self._stream_window = _DEFAULT_WINDOW
        self._unacknowledged = 0
        self._preface_due = accept is not None
        self._unread = b""
        self._block = b""
        self._block_ends_stream = False
        self._unsent: list[bytes | memoryview] = []

    async def connect(self, network: str, where: str) -> None:
        if network == "unix":
            await self._loop.create_unix_connection(lambda: self, where)
        else:
            host, _, port = where.rpartition(":")
            await self._loop.create_connection(lambda: self, host.strip("[]") or "localhost", int(port))

    def open(self, headers: Headers) -> Stream:
        if self.lost or self._going_away:
            raise Broken
        stream = self._add(self._newest + 2)
        stream.send(headers)
        return stream

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
        self.connection_lost(None)

    def push(self, stream: Stream) -> None:
        """Send as much of the stream's outbox as flow control allows."""
        if stream.number not in self._streams or (stream.closing and not self._accept):
            stream.outbox.clear()
        while stream.outbox and not stream.sent_all:
            part, last = stream.outbox[0]
            if isinstance(part, memoryview):
                room = max(min(self._window, stream.window, _LARGEST_FRAME, len(part)), 0)
                if part and not room:
                    return
                self._window -= room
                stream.window -= room
                whole = room == len(part)
                self._write(_DATA, _END_STREAM if last and whole else 0, stream.number, part[:room])
                if not whole:
                    stream.outbox[0] = (part[room:], last)
                    continue
            else:
                self._write_headers(stream.number, encode(part), last)
            stream.outbox.popleft()
            stream.sent_all = last
        if stream.closing and stream.number in self._streams:
            del self._streams[stream.number]
            code = _NO_ERROR if self._accept and stream.sent_all else _CANCEL
            if not (stream.sent_all and stream.received_all):
                self._write(_RESET, 0, stream.number, code.to_bytes(4))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.lost:
            self._transport.abort()
            return
        self._unsent += [] if self._accept else [_PREFACE]
        self._write(_SETTINGS, 0, 0, _SETTING.pack(_TABLE_SIZE, 0) + _SETTING.pack(_INITIAL_WINDOW, _OUR_WINDOW))
        self._write(_WINDOW_UPDATE, 0, 0, (_OUR_WINDOW - _DEFAULT_WINDOW).to_bytes(4))
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        for number in list(self._streams):
            self._break_off(number)

    def data_received(self, data: bytes) -> None:
        try:
            self._unread = self._read_frames(self._unread + data)
        except (ValueError, IndexError, struct.error):
            self.close()

    def _read_frames(self, data: bytes) -> bytes:
        """Returns what is left: the start of a frame."""
        position = 0
        if self._preface_due:
            if not _PREFACE.startswith(data[: len(_PREFACE)]):
                raise ValueError("not HTTP/2")
            if len(data) < len(_PREFACE):
                return data
            self._preface_due, position = False, len(_PREFACE)
        while len(data) - position >= _FRAME.size and not self.lost:
            word, flags, number = _FRAME.unpack_from(data, position)
            if (size := word >> 8) > _LARGEST_FRAME:
                raise ValueError("frame too large")
            if (end := position + _FRAME.size + size) > len(data):
                break
            self._handle(word & 0xFF, flags, number & 0x7FFFFFFF, data[end - size : end])
            position = end
        return data[position:]

    def _handle(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == _DATA:
            self._acknowledge(number, len(payload))
            if stream := self._streams.get(number):
                stream.deliver(_unpadded(payload, flags), bool(flags & _END_STREAM))
        elif kind in (_HEADERS, _CONTINUATION):
            if kind == _HEADERS:
                payload = _unpadded(payload, flags)[5 if flags & _PRIORITY else 0 :]
                self._block, self._block_ends_stream = b"", bool(flags & _END_STREAM)
            self._block += payload
            if flags & _END_HEADERS:
                self._take_headers(number, self._decoder.decode(self._block), self._block_ends_stream)
        elif kind == _PING and not flags & _ACK:
            self._write(_PING, _ACK, 0, payload)
        elif kind == _WINDOW_UPDATE:
            self._widen(number, int.from_bytes(payload) & 0x7FFFFFFF)
        elif kind == _SETTINGS and not flags & _ACK:
            self._write(_SETTINGS, _ACK, 0, b"")
            window = dict(_SETTING.iter_unpack(payload)).get(_INITIAL_WINDOW, self._stream_window)
            change, self._stream_window = window - self._stream_window, window
            for each in list(self._streams):
                self._widen(each, change)
        elif kind == _RESET:
            self._break_off(number)
        elif kind == _GOAWAY and not self._accept:
            self._going_away = True
            for refused in [each for each in self._streams if each > int.from_bytes(payload[:4])]:
                self._break_off(refused)

    def _take_headers(self, number: int, headers: Headers, last: bool) -> None:
        if stream := self._streams.get(number):
            stream.deliver(headers, last)
        elif self._accept and number > self._newest:
            stream = self._add(number)
            if last:
                stream.deliver(b"", True)
            self._accept(stream, headers)

    def _add(self, number: int) -> Stream:
        self._newest = number
        stream = self._streams[number] = Stream(self, number, self._stream_window)
        return stream

    def _break_off(self, number: int) -> None:
        if stream := self._streams.pop(number, None):
            stream.break_off()

    def _widen(self, number: int, by: int) -> None:
        if number == 0:
            self._window += by
            for waiting in [each for each in self._streams.values() if each.outbox]:
                self.push(waiting)
        elif stream := self._streams.get(number):
            stream.window += by
            self.push(stream)

    def _acknowledge(self, number: int, size: int) -> None:
        self._unacknowledged += size
        if self._unacknowledged >= _OUR_WINDOW // 4:
            self._write(_WINDOW_UPDATE, 0, 0, self._unacknowledged.to_bytes(4))
            self._unacknowledged = 0
        if stream := self._streams.get(number):
            stream.unacknowledged += size
            if stream.unacknowledged >= _OUR_WINDOW // 4:
                self._write(_WINDOW_UPDATE, 0, number, stream.unacknowledged.to_bytes(4))
                stream.unacknowledged = 0

    def _write_headers(self, number: int, block: bytes, last: bool) -> None:
        kind, flags = _HEADERS, _END_STREAM if last else 0
        while len(block) > _LARGEST_FRAME:
            self._write(kind, flags, number, block[:_LARGEST_FRAME])
            kind, flags, block = _CONTINUATION, 0, block[_LARGEST_FRAME:]
        self._write(kind, flags | _END_HEADERS, number, block)

    def _write(self, kind: int, flags: int, number: int, payload: bytes | memoryview) -> None:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent += (_FRAME.pack(len(payload) << 8 | kind, flags, number), payload)

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(unsent))


def _unpadded(payload: bytes, flags: int) -> bytes:
    return payload[1 : len(payload) - payload[0]] if flags & _PADDED else payload
