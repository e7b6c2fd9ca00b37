"""What real engines and providers do not send on cue: other framings, full windows and garbage."""

import asyncio
import contextlib
import socket

import hpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.providers import rpc
from pytest_tfharness.providers.http2 import Broken, Connection

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEADERS = ((b":path", b"/a.B/C"), (b"note", b"some value"))


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


@contextlib.asynccontextmanager
async def pair(accept):
    loop = asyncio.get_running_loop()
    with contextlib.closing(Connection(accept)) as server, contextlib.closing(Connection()) as client:
        for end, plug in zip((server, client), socket.socketpair(), strict=True):
            await loop.connect_accepted_socket(lambda end=end: end, plug)
        yield server, client


def test_messages_larger_than_every_window_arrive_whole_and_apart():
    async def run():
        async def echo(stream, headers):
            with contextlib.closing(stream):
                await (request := rpc.Request(stream, headers)).read()
                request.answer(rpc.Reply(request.message))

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
            with pytest.raises(Broken):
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
        server = Connection(lambda *call: calls.append(call))
        for start in range(0, len(wire), step):
            server.data_received(wire[start : start + step])
        return [(headers, await stream.receive()) for stream, headers in calls]

    assert asyncio.run(run()) == [(HEADERS, (b"body", True)), *[(HEADERS, (b"", True))] * 3]


@given(st.lists(st.builds(frame, st.integers(0, 10), st.integers(0, 63), st.integers(0, 3), st.binary())))
def test_garbage_raises_nothing(frames):
    async def run():
        Connection(lambda *call: None).data_received(PREFACE + b"".join(frames))

    asyncio.run(run())
