"""As much of HTTP/2 (RFC 9113) as gRPC uses, for either end of a connection.

`hyperframe` reads and writes the frames and `hpack` the headers. Streams and flow control are ours, since the engine
waits for every call that crosses here, and with `h2`, on which grpclib is built, the relay took twice the CPU time.

Both peers are the user's own processes. So data is acknowledged as it arrives, priorities are ignored, and any
malformed frame ends the whole connection.
"""

from __future__ import annotations

import asyncio
import math
import struct
from collections import deque
from collections.abc import Callable, Mapping
from typing import cast

from hyperframe import frame as frames
from hyperframe.exceptions import HyperframeError
from hyperframe.frame import SettingsFrame

from pytest_tfharness.relay.wire.headers import LARGEST_BLOCK, HeaderDecoder, Headers, encode

Part = Headers | bytes

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_HEADER = 9
# A frame's size and type, its flags, and its stream.
_HEAD = struct.Struct(">IBI")
_DATA, _HEADERS, _CONTINUATION = 0, 1, 9
_END_STREAM, _END_HEADERS = 1, 4
_NO_ERROR, _PROTOCOL_ERROR, _CANCEL = 0, 1, 8
_LARGEST_FRAME = 16384
_LARGEST_NUMBER = 2**31 - 1
_DEFAULT_WINDOW = 65535
_OUR_WINDOW = 1 << 24
_OUR_SETTINGS = {
    SettingsFrame.HEADER_TABLE_SIZE: 0,
    SettingsFrame.ENABLE_PUSH: 0,
    SettingsFrame.INITIAL_WINDOW_SIZE: _OUR_WINDOW,
}


class StreamBroken(Exception):
    """The other end reset the stream, or the connection is gone."""


class Http2Stream:
    """Headers, data and trailers, in the order they were sent."""

    def __init__(self, connection: Http2Connection, number: int) -> None:
        self.number = number
        self.window = 0
        self.unacknowledged = 0
        self.sent_all = self.received_all = self.closing = False
        self.on_broken: Callable[[], object] | None = None
        self.outbox: deque[tuple[Headers | memoryview, bool]] = deque()
        self._connection = connection
        self._inbox: asyncio.Queue[tuple[Part, bool] | None] = asyncio.Queue()

    async def receive(self) -> tuple[Part, bool]:
        """The next part, and whether it is the last."""
        if (item := await self._inbox.get()) is None:
            raise StreamBroken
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
        if self.received_all:
            raise ValueError("a frame after the end of its stream")
        self.received_all = last
        self._inbox.put_nowait((part, last))

    def break_off(self) -> None:
        self._inbox.put_nowait(None)
        if self.on_broken:
            self.on_broken()


class Http2Connection(asyncio.Protocol):
    """A client, or a server when given `accept`, which gets each new stream and its headers."""

    def __init__(self, accept: Callable[[Http2Stream, Headers], None] | None = None) -> None:
        self.lost = False
        self._accept = accept
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._decoder = HeaderDecoder()
        self._streams: dict[int, Http2Stream] = {}
        # A client's streams that the server's limit keeps waiting, oldest first.
        self._queued: dict[int, Http2Stream] = {}
        self._most_streams = math.inf
        self._newest = -1
        self._going_away = False
        self._window = self._stream_window = _DEFAULT_WINDOW
        self._unacknowledged = 0
        self._preface_due = accept is not None
        self._unread = b""
        # The frame that began a header block, until the block is whole.
        self._block: frames.HeadersFrame | None = None
        self._unsent: list[bytes] = []

    @property
    def idle(self) -> bool:
        return not self._streams

    async def connect(self, network: str, where: str) -> None:
        if network == "unix":
            await self._loop.create_unix_connection(lambda: self, where)
        else:
            host, _, port = where.rpartition(":")
            await self._loop.create_connection(lambda: self, host.strip("[]") or "localhost", int(port))

    def open(self, headers: Headers) -> Http2Stream:
        if self.lost or self._going_away:
            raise StreamBroken
        self._newest += 2
        stream = self._queued[self._newest] = Http2Stream(self, self._newest)
        self._admit()
        stream.send(headers)
        return stream

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
        self.connection_lost(None)

    def push(self, stream: Http2Stream) -> None:
        """Send as much of the stream's outbox as flow control allows."""
        if stream.number in self._queued:
            if stream.closing:
                del self._queued[stream.number]
            return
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
                self._write_plain(_DATA, _END_STREAM if last and whole else 0, stream.number, part[:room])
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
                self._write(frames.RstStreamFrame(stream.number, code))
            self._admit()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.lost:
            self._transport.abort()
            return
        if not self._accept:
            self._unsent.append(_PREFACE)
        self._write(SettingsFrame(0, _OUR_SETTINGS))
        self._write(frames.WindowUpdateFrame(0, _OUR_WINDOW - _DEFAULT_WINDOW))
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        self._break_off_after(0)

    def data_received(self, data: bytes) -> None:
        try:
            self._unread = self._read_frames(memoryview(self._unread + data))
        except (ValueError, HyperframeError):
            self._write(frames.GoAwayFrame(0, max(self._newest, 0) if self._accept else 0, _PROTOCOL_ERROR))
            self._flush()
            self.close()

    def _read_frames(self, data: memoryview) -> bytes:
        """Returns what is left: the start of a frame."""
        if self._preface_due:
            if not _PREFACE.startswith(data[: len(_PREFACE)]):
                raise ValueError("not HTTP/2")
            if len(data) < len(_PREFACE):
                return bytes(data)
            self._preface_due, data = False, data[len(_PREFACE) :]
        while len(data) >= _FRAME_HEADER and not self.lost:
            frame, size = frames.Frame.parse_frame_header(data[:_FRAME_HEADER])
            if size > _LARGEST_FRAME:
                raise ValueError("frame too large")
            if (end := _FRAME_HEADER + size) > len(data):
                break
            frame.parse_body(data[_FRAME_HEADER:end])
            self._handle(frame, size)
            data = data[end:]
        return bytes(data)

    def _handle(self, frame: frames.Frame, size: int) -> None:
        if self._block:
            self._continue_block(self._block, frame)
            return
        match frame:
            case frames.DataFrame():
                self._take_data(frame, size)
            case frames.HeadersFrame() if "END_HEADERS" in frame.flags:
                self._take_headers(frame)
            case frames.HeadersFrame():
                self._block = frame
            case frames.PingFrame() if "ACK" not in frame.flags:
                self._write(frames.PingFrame(0, frame.opaque_data, flags=["ACK"]))
            case frames.WindowUpdateFrame():
                self._widen(frame.stream_id, frame.window_increment)
            case SettingsFrame() if "ACK" not in frame.flags:
                self._take_settings(frame.settings)
            case frames.RstStreamFrame():
                if stream := self._streams.pop(frame.stream_id, None):
                    stream.break_off()
                    self._admit()
            case frames.GoAwayFrame() if not self._accept:
                self._going_away = True
                self._break_off_after(frame.last_stream_id & _LARGEST_NUMBER)
            case frames.ContinuationFrame() | frames.PushPromiseFrame():
                raise ValueError("a header block that nothing announced")

    def _continue_block(self, block: frames.HeadersFrame, frame: frames.Frame) -> None:
        if not isinstance(frame, frames.ContinuationFrame) or frame.stream_id != block.stream_id:
            raise ValueError("another frame inside a header block")
        block.data += frame.data
        if len(block.data) > LARGEST_BLOCK:
            raise ValueError("header block too large")
        if "END_HEADERS" in frame.flags:
            self._block = None
            self._take_headers(block)

    def _take_headers(self, frame: frames.HeadersFrame) -> None:
        # Decoded even for a stream that we have reset, since a block can change the table.
        number, headers, last = frame.stream_id, self._decoder.decode(frame.data), "END_STREAM" in frame.flags
        if stream := self._streams.get(number):
            stream.deliver(headers, last)
        elif self._accept and number > self._newest:
            self._newest = number
            self._start(stream := Http2Stream(self, number))
            if last:
                stream.deliver(b"", True)
            self._accept(stream, headers)

    def _take_data(self, frame: frames.DataFrame, size: int) -> None:
        """`size` includes the padding, which counts against both windows."""
        self._unacknowledged += size
        if self._unacknowledged >= _OUR_WINDOW // 4:
            self._write(frames.WindowUpdateFrame(0, self._unacknowledged))
            self._unacknowledged = 0
        if stream := self._streams.get(frame.stream_id):
            stream.deliver(frame.data, "END_STREAM" in frame.flags)
            stream.unacknowledged += size
            if stream.unacknowledged >= _OUR_WINDOW // 4 and not stream.received_all:
                self._write(frames.WindowUpdateFrame(stream.number, stream.unacknowledged))
                stream.unacknowledged = 0

    def _take_settings(self, settings: Mapping[int, int]) -> None:
        """The others need no action: we keep no header table, and send frames no larger than any peer must take."""
        window = settings.get(SettingsFrame.INITIAL_WINDOW_SIZE, self._stream_window)
        if window > _LARGEST_NUMBER:
            raise ValueError("window too large")
        self._write(SettingsFrame(0, flags=["ACK"]))
        self._most_streams = settings.get(SettingsFrame.MAX_CONCURRENT_STREAMS, self._most_streams)
        change, self._stream_window = window - self._stream_window, window
        for number in list(self._streams):
            self._widen(number, change)
        self._admit()

    def _admit(self) -> None:
        while self._queued and len(self._streams) < self._most_streams:
            self._start(stream := self._queued.pop(next(iter(self._queued))))
            self.push(stream)

    def _start(self, stream: Http2Stream) -> None:
        stream.window = self._stream_window
        self._streams[stream.number] = stream

    def _break_off_after(self, last_kept: int) -> None:
        later = [self._streams.pop(number) for number in list(self._streams) if number > last_kept]
        queued, self._queued = self._queued, {}
        for stream in (*later, *queued.values()):
            stream.break_off()

    def _widen(self, number: int, by: int) -> None:
        if number == 0:
            self._window += by
            for waiting in [each for each in self._streams.values() if each.outbox]:
                self.push(waiting)
        elif stream := self._streams.get(number):
            stream.window += by
            self.push(stream)

    def _write_headers(self, number: int, block: bytes, last: bool) -> None:
        kind, flags = _HEADERS, _END_STREAM if last else 0
        while len(block) > _LARGEST_FRAME:
            self._write_plain(kind, flags, number, block[:_LARGEST_FRAME])
            kind, flags, block = _CONTINUATION, 0, block[_LARGEST_FRAME:]
        self._write_plain(kind, flags | _END_HEADERS, number, block)

    def _write_plain(self, kind: int, flags: int, number: int, body: bytes | memoryview) -> None:
        """For the frames of every call, which are only a head and a body. `hyperframe` takes many times as long."""
        self._queue(_HEAD.pack(len(body) << 8 | kind, flags, number) + body)

    def _write(self, frame: frames.Frame) -> None:
        self._queue(frame.serialize())

    def _queue(self, data: bytes) -> None:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(data)

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and self._transport and not self._transport.is_closing():
            self._transport.write(b"".join(unsent))
