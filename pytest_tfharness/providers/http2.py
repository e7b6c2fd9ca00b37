"""HTTP/2 streams over asyncio, for either end of a connection."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from typing import cast

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import H2Error
from h2.settings import SettingCodes, Settings

Headers = Sequence[tuple[bytes, bytes]]
Part = Headers | bytes

_WINDOW = 1 << 30
_FIRST_WINDOW = 65535


class Broken(Exception):
    """The other end reset the stream, or the connection is gone."""


class Stream:
    """Headers, data and trailers, in the order they were sent."""

    def __init__(self, connection: Connection, number: int) -> None:
        self.number = number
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
        """Reset the stream if it is unfinished, once what was sent has gone out."""
        self.on_broken = None
        self._connection.release(self)

    def deliver(self, part: Part, last: bool) -> None:
        self._inbox.put_nowait((part, last))

    def break_off(self) -> None:
        self.outbox.clear()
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
        self._streams: dict[int, Stream] = {}
        self._blocked: dict[int, Stream] = {}
        self._flush_due = False
        client = accept is None
        # Headers only pass through: the two real ends judge them.
        self._h2 = H2Connection(
            H2Configuration(
                client_side=client,
                validate_inbound_headers=False,
                validate_outbound_headers=False,
                normalize_inbound_headers=False,
                normalize_outbound_headers=False,
            )
        )
        # Replacing h2's defaults also lifts its limit of 100 streams, which -parallelism could exceed.
        self._h2.local_settings = Settings(client, {SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW})

    async def connect(self, network: str, where: str) -> None:
        if network == "unix":
            await self._loop.create_unix_connection(lambda: self, where)
        else:
            host, _, port = where.rpartition(":")
            await self._loop.create_connection(lambda: self, host.strip("[]") or "localhost", int(port))

    def open(self, headers: Headers) -> Stream:
        if self.lost:
            raise Broken
        stream = Stream(self, self._h2.get_next_available_stream_id())
        self._streams[stream.number] = stream
        stream.send(headers)
        return stream

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
        self.connection_lost(None)

    def push(self, stream: Stream) -> None:
        """Send as much of the stream's outbox as flow control allows."""
        self._blocked.pop(stream.number, None)
        try:
            while stream.outbox and not self.lost:
                part, last = stream.outbox.popleft()
                if not isinstance(part, memoryview):
                    self._h2.send_headers(stream.number, part, end_stream=last)
                    continue
                window = max(self._h2.local_flow_control_window(stream.number), 0)
                room = min(window, self._h2.max_outbound_frame_size)
                if len(part) > room:
                    stream.outbox.appendleft((part[room:], last))
                    if not room:
                        self._blocked[stream.number] = stream
                        break
                self._h2.send_data(stream.number, part[:room], end_stream=last and len(part) <= room)
        except H2Error:
            stream.break_off()
        self._flush_soon()

    def release(self, stream: Stream) -> None:
        self._streams.pop(stream.number, None)
        # A server's reply must still get out; a client that gives up has no use for the rest of its request.
        if self.lost or (stream.outbox and self._accept):
            return
        self._blocked.pop(stream.number, None)
        state = self._h2.streams.get(stream.number)
        if state and not state.closed:
            with contextlib.suppress(H2Error):
                self._h2.reset_stream(
                    stream.number, ErrorCodes.NO_ERROR if self._accept else ErrorCodes.CANCEL
                )
            self._flush_soon()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self.lost:
            self._transport.abort()
            return
        self._h2.initiate_connection()
        self._h2.increment_flow_control_window(_WINDOW - _FIRST_WINDOW)
        self._flush()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost = True
        streams, self._streams, self._blocked = self._streams, {}, {}
        for stream in streams.values():
            stream.break_off()

    def data_received(self, data: bytes) -> None:
        try:
            for event in self._h2.receive_data(data):
                self._handle(event)
        except H2Error:
            self.close()
        self._flush_soon()

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            if stream := self._streams.get(event.stream_id):
                stream.deliver(event.data, event.stream_ended is not None)
        elif isinstance(event, events.ResponseReceived | events.TrailersReceived):
            if stream := self._streams.get(event.stream_id):
                stream.deliver(cast(Headers, event.headers), event.stream_ended is not None)
        elif isinstance(event, events.RequestReceived) and self._accept:
            stream = self._streams[event.stream_id] = Stream(self, event.stream_id)
            if event.stream_ended:
                stream.deliver(b"", True)
            self._accept(stream, cast(Headers, event.headers))
        elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            for stream in list(self._blocked.values()):
                self.push(stream)
        elif isinstance(event, events.StreamReset):
            self._blocked.pop(event.stream_id, None)
            if stream := self._streams.pop(event.stream_id, None):
                stream.break_off()
        elif isinstance(event, events.ConnectionTerminated):
            self.close()

    def _flush_soon(self) -> None:
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False
        if self._transport and not self._transport.is_closing() and (data := self._h2.data_to_send()):
            self._transport.write(data)
