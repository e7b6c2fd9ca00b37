"""gRPC calls as raw bytes: making one, answering one, and passing one on."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass
from urllib.parse import quote, unquote

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay.wire.headers import Headers
from pytest_tfharness.relay.wire.http2 import Http2Connection, Http2Stream, StreamBroken

_CONTENT_TYPE = (b"content-type", b"application/grpc")
_REPLY_HEADERS = ((b":status", b"200"), _CONTENT_TYPE)
_PREFIX = 5

# The gRPC status codes that the relay uses.
OK, UNKNOWN, UNIMPLEMENTED, INTERNAL, UNAVAILABLE = 0, 2, 12, 13, 14


@dataclass(frozen=True)
class RpcReply:
    message: bytes = b""
    status: int = OK
    detail: str = ""


# Stands for a reply that has gone to the engine already, part by part.
FORWARDED = RpcReply()


class IncomingRpc:
    """A call from the engine, and the way to answer it."""

    def __init__(self, stream: Http2Stream, headers: Headers) -> None:
        self.path = dict(headers).get(b":path", b"")
        self._stream = stream
        self._headers = headers
        self._body: bytes | None = None
        self._replying = False

    @property
    def message(self) -> bytes:
        """Empty until `read`."""
        return (self._body or b"")[_PREFIX:]

    async def read(self) -> None:
        self._body, _ = await _read_all(self._stream)

    def answer(self, reply: RpcReply) -> None:
        """Finish the call, also one whose forwarding broke off midway."""
        trailers = [(b"grpc-status", b"%d" % reply.status)]
        if reply.detail:
            trailers.append((b"grpc-message", quote(reply.detail, " /:", errors="replace").encode()))
        if reply.status == OK:
            self._stream.send(_REPLY_HEADERS)
            self._stream.send(_framed(reply.message))
        elif not self._replying:
            trailers = [*_REPLY_HEADERS, *trailers]
        self._stream.send(tuple(trailers), last=True)

    async def forward(self, provider: Http2Connection) -> RpcReply:
        """Pass the call on untouched, streaming in both directions."""
        with contextlib.closing(provider.open(self._headers)) as upstream:
            sending = None
            if self._body is None:
                sending = asyncio.create_task(self._send_as_it_comes(upstream))
            else:
                upstream.send(self._body, last=True)
            try:
                last = False
                while not last:
                    part, last = await upstream.receive()
                    self._replying = True
                    self._stream.send(part, last=last)
                return FORWARDED
            finally:
                if sending:
                    sending.cancel()

    async def _send_as_it_comes(self, upstream: Http2Stream) -> None:
        with swallowed(StreamBroken):
            last = False
            while not last:
                part, last = await self._stream.receive()
                upstream.send(part, last=last)


async def call(provider: Http2Connection, path: bytes, message: bytes = b"") -> RpcReply:
    with contextlib.closing(_start(provider, path, message)) as stream:
        body, headers = await _read_all(stream)
    status = headers.get(b"grpc-status", b"")
    detail = unquote(headers.get(b"grpc-message", b""))
    return RpcReply(body[_PREFIX:], int(status) if status.isdigit() else UNKNOWN, detail)


async def drain(provider: Http2Connection, path: bytes, message: bytes = b"") -> None:
    """Make a call, and drop the replies as they come."""
    with contextlib.closing(_start(provider, path, message)) as stream:
        last = False
        while not last:
            _, last = await stream.receive()


def _start(provider: Http2Connection, path: bytes, message: bytes) -> Http2Stream:
    pseudo = [(b":method", b"POST"), (b":scheme", b"http"), (b":path", path), (b":authority", b"unused")]
    stream = provider.open((*pseudo, _CONTENT_TYPE, (b"te", b"trailers")))
    stream.send(_framed(message), last=True)
    return stream


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(_PREFIX, "big") + message


async def _read_all(stream: Http2Stream) -> tuple[bytes, dict[bytes, bytes]]:
    chunks: list[bytes] = []
    headers: dict[bytes, bytes] = {}
    last = False
    while not last:
        part, last = await stream.receive()
        if isinstance(part, bytes):
            chunks.append(part)
        else:
            headers.update(part)
    return b"".join(chunks), headers
