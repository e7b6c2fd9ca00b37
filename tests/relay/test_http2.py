"""What real engines and providers do not send on cue: other framings, full windows and garbage."""

import asyncio
import contextlib
import socket

import hpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.http2 import Http2Connection, StreamBroken
from pytest_tfharness.relay.wire.rpc import RpcReply

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEADERS = ((b":path", b"/a.B/C"), (b"note", b"some value"))


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


@contextlib.asynccontextmanager
async def pair(accept):
    loop = asyncio.get_running_loop()
    with contextlib.closing(Http2Connection(accept)) as server, contextlib.closing(Http2Connection()) as client:
        for end, plug in zip((server, client), socket.socketpair(), strict=True):
            await loop.connect_accepted_socket(lambda end=end: end, plug)
        yield server, client


def test_messages_larger_than_every_window_arrive_whole_and_apart():
    async def run():
        async def echo(stream, headers):
            with contextlib.closing(stream):
                await (request := rpc.IncomingRpc(stream, headers)).read()
                request.answer(RpcReply(request.message))

        async with (
            asyncio.TaskGroup() as tasks,
            pair(lambda *call: tasks.create_task(echo(*call))) as (_, client),
        ):
            return await asyncio.gather(*(rpc.call(client, b"/a.B/C", message) for message in messages))

    messages = [b"ab" * 10_000_000, b"", b"xyz" * 100_000]
    assert [reply.message for reply in asyncio.run(run())] == messages


def test_a_call_that_is_given_up_is_reset_at_the_other_end():
    async def run():
        accepted = asyncio.Queue()
        async with pair(lambda stream, _: accepted.put_nowait(stream)) as (_, client):
            ours = client.open(HEADERS)
            theirs = await accepted.get()
            ours.close()
            with pytest.raises(StreamBroken):
                await theirs.receive()

    asyncio.run(run())


@given(st.integers(1, 60))
def test_padding_priority_continuation_and_indexed_headers_are_read_however_they_are_split(step):
    encoder = hpack.Encoder()
    block = encoder.encode(HEADERS)
    wire = PREFACE + frame(1, 0x28, 1, b"\x02" + bytes(5) + block[:3] + bytes(2)) + frame(9, 0x4, 1, block[3:])
    wire += frame(99, 0, 0, b"unknown") + frame(0, 0x9, 1, b"\x03body" + bytes(3))
    wire += frame(1, 0x5, 3, encoder.encode(HEADERS))
    encoder.header_table_size = 0
    wire += frame(1, 0x5, 5, encoder.encode(HEADERS)) + frame(1, 0x5, 7, encoder.encode(HEADERS))

    async def run():
        calls = []
        server = Http2Connection(lambda *call: calls.append(call))
        for start in range(0, len(wire), step):
            server.data_received(wire[start : start + step])
        return [(headers, await stream.receive()) for stream, headers in calls]

    assert asyncio.run(run()) == [(HEADERS, (b"body", True)), *[(HEADERS, (b"", True))] * 3]


@given(st.lists(st.builds(frame, st.integers(0, 10), st.integers(0, 63), st.integers(0, 3), st.binary())))
def test_garbage_raises_nothing(frames):
    async def run():
        Http2Connection(lambda *call: None).data_received(PREFACE + b"".join(frames))

    asyncio.run(run())


class Wire:
    """Takes the place of a connection's socket."""

    def __init__(self, connection):
        self._written, self.aborted = b"", False
        connection.connection_made(self)
        self._written = b""

    def write(self, data):
        self._written += data

    def abort(self):
        self.aborted = True

    def is_closing(self):
        return self.aborted

    async def take(self):
        """The kind, flags, stream and payload of each frame that was sent since the last time."""
        await asyncio.sleep(0)
        found, data, self._written = [], self._written, b""
        while data:
            end = 9 + int.from_bytes(data[:3])
            found.append((data[3], data[4], int.from_bytes(data[5:9]), data[9:end]))
            data = data[end:]
        return found


def setting(name, value):
    return frame(4, 0, 0, name.to_bytes(2) + value.to_bytes(4))


OPENING = frame(1, 0x4, 1, b"\x84")
MALFORMED = {
    "padding longer than its frame": OPENING + frame(0, 0x8, 1, b"\x07body"),
    "a continuation of nothing": OPENING + frame(9, 0x4, 1, b"\x84"),
    "a continuation on another stream": frame(1, 0, 1, b"\x84") + frame(9, 0x4, 3, b""),
    "a frame inside a header block": frame(1, 0, 1, b"\x84") + frame(6, 0, 0, bytes(8)),
    "data after the end": OPENING + frame(0, 0x1, 1, b"") + frame(0, 0, 1, b"more"),
    "data on the connection": frame(0, 0, 0, b"body"),
    "a frame that is too large": OPENING + frame(0, 0, 1, bytes(16385)),
    "a window update of nothing": frame(8, 0, 0, bytes(4)),
    "a window that is too large": setting(4, 2**31),
    "half a setting": frame(4, 0, 0, bytes(3)),
    "a push": OPENING + frame(5, 0x4, 1, (2).to_bytes(4)),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_frame_ends_the_connection_with_a_goaway(fault):
    async def run():
        wire = Wire(server := Http2Connection(lambda *call: None))
        server.data_received(PREFACE + MALFORMED[fault])
        kind, _, _, payload = (await wire.take())[-1]
        assert (kind, payload[4:], wire.aborted) == (7, (1).to_bytes(4), True)

    asyncio.run(run())


def test_a_window_that_settings_made_negative_must_be_paid_off_first():
    async def run():
        wire = Wire(client := Http2Connection())
        client.data_received(setting(4, 10))
        client.open(HEADERS).send(b"0123456789abcdef", last=True)
        assert (await wire.take())[-1] == (0, 0, 1, b"0123456789")
        client.data_received(setting(4, 4) + frame(8, 0, 1, (6).to_bytes(4)))
        assert await wire.take() == [(4, 0x1, 0, b"")]
        client.data_received(frame(8, 0, 1, (6).to_bytes(4)))
        assert await wire.take() == [(0, 0x1, 1, b"abcdef")]

    asyncio.run(run())


def test_streams_beyond_the_servers_limit_wait_their_turn():
    async def run():
        wire = Wire(client := Http2Connection())
        client.data_received(setting(3, 1))
        first, given_up, _ = (client.open(HEADERS) for _ in range(3))
        given_up.close()
        assert [(kind, stream) for kind, _, stream, _ in await wire.take()] == [(4, 0), (1, 1)]
        first.close()
        assert [(kind, stream) for kind, _, stream, _ in await wire.take()] == [(3, 1), (1, 5)]

    asyncio.run(run())


def test_goaway_breaks_only_the_streams_that_the_server_never_took():
    async def run():
        Wire(client := Http2Connection())
        taken, refused = client.open(HEADERS), client.open(HEADERS)
        client.data_received(frame(7, 0, 0, (2**31 + 1).to_bytes(4) + bytes(4)) + frame(0, 0x1, 1, b"reply"))
        assert await taken.receive() == (b"reply", True)
        with pytest.raises(StreamBroken):
            await refused.receive()
        with pytest.raises(StreamBroken):
            client.open(HEADERS)

    asyncio.run(run())


def test_a_reset_after_a_whole_reply_does_not_lose_it():
    async def run():
        Wire(client := Http2Connection())
        stream = client.open(HEADERS)
        client.data_received(frame(0, 0x1, 1, b"reply") + frame(3, 0, 1, bytes(4)))
        assert await stream.receive() == (b"reply", True)

    asyncio.run(run())


def test_headers_larger_than_a_frame_arrive_whole():
    async def run():
        accepted = asyncio.Queue()
        async with pair(lambda _, headers: accepted.put_nowait(headers)) as (_, client):
            client.open(large)
            return await accepted.get()

    large = (*HEADERS, (b"grpc-message", b"x" * 40_000))
    assert asyncio.run(run()) == large
