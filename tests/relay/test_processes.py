"""Launching, spares, sockets, and what is left afterwards."""

import asyncio
import contextlib
import os
import signal
import stat
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.interceptors import Interceptors
from pytest_tfharness.relay.records import ServiceOptions, Target
from pytest_tfharness.relay.wire import http2, protobuf, rpc
from pytest_tfharness.relay.wire.rpc import UNIMPLEMENTED
from pytest_tfharness.relay.wire.sockets import SocketFolder
from tests import tools
from tests.relay.rig import PET, RANDOM, binary_of, eventually, is_gone


def serve(relay, cwd, binary, **env):
    target = Target(RANDOM, str(binary))
    return relay.serve([target], ServiceOptions(cwd, tools.plain_environment(**env), frozenset()), Interceptors())


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def talk(service, conversation):
    async def run():
        with contextlib.closing(http2.Http2Connection()) as connection:
            await connection.connect("unix", service.reattach[RANDOM]["Addr"]["String"])
            return await conversation(connection)

    return asyncio.run(run())


def test_a_spare_serves_the_next_command_and_only_that_one(make_stack, relay):
    stack = make_stack(PET, "random")
    stack.apply(prepare_next=True)
    eventually(lambda: len(relay.launched) == 2 and len(relay.running) == 1)
    stack.apply()
    eventually(lambda: not relay.running)
    assert len(relay.launched) == 2


def test_a_provider_has_one_spare_at_most_until_its_workspace_is_discarded(make_stack, relay):
    for count, stack in enumerate([make_stack(PET, "random") for _ in range(3)], 1):
        stack.apply(prepare_next=True)
        eventually(lambda count=count: len(relay.launched) == 2 * count)
    eventually(lambda: relay.running == {relay.launched[-1]})
    relay.discard(stack.path)
    eventually(lambda: not relay.running)


def test_a_spare_with_another_environment_is_not_used(make_stack, relay):
    stack = make_stack(PET, "random")
    stack.apply(prepare_next=True)
    eventually(lambda: len(relay.launched) == 2 and len(relay.running) == 1)
    [spare] = relay.running
    stack.env["REGION"] = "other"
    stack.apply()
    eventually(lambda: relay.running == {spare})
    assert len(relay.launched) == 3


def test_a_spare_that_died_is_replaced(make_stack, relay):
    stack = make_stack(PET, "random")
    stack.apply(prepare_next=True)
    eventually(lambda: len(relay.launched) == 2)
    os.kill(relay.launched[1], signal.SIGKILL)
    eventually(lambda: not relay.running)
    stack.apply()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("echo no such library >&2; exit 3", "status 3\nno such library"),
        ("echo hello; exec sleep 3600", "'hello' instead of a handshake"),
        ("echo '1|5|unix|absent|netrpc|'; exec sleep 3600", "netrpc"),
        ("echo '1|4|unix|absent|grpc|'; exec sleep 3600", "protocol 4"),
        ("echo '1|5|unix|absent|grpc|'; exec sleep 3600", "No such file"),
    ],
)
def test_a_provider_that_cannot_be_relayed_is_declined(relay, tmp_path, body, reason):
    service = serve(relay, tmp_path, script(tmp_path / "provider", body))
    assert service.reattach == {}
    assert reason in service.declined[RANDOM]
    assert service.close(prepare_next=True) == []
    eventually(lambda: relay.launched and not relay.running)


def test_a_binary_that_is_missing_or_not_executable_is_declined(relay, tmp_path):
    assert "No such file" in serve(relay, tmp_path, tmp_path / "provider").declined[RANDOM]
    (tmp_path / "provider").touch()
    assert "Permission denied" in serve(relay, tmp_path, tmp_path / "provider").declined[RANDOM]


def test_a_known_provider_that_stops_starting_is_reported_with_its_panic(make_stack, tmp_path):
    stack = make_stack(PET, "random")
    body = f"""
    [ -e broken ] || exec '{binary_of("random")}'
    yes '{{"@level":"trace"}}' | head -n 50000 >&2
    printf 'panic: bad start\\n\\n' >&2
    yes frames | head -n 50000 >&2
    """
    stack.targets = [replace(stack.targets[0], binary=str(script(tmp_path / "provider", body)))]
    stack.apply()
    (stack.path / "broken").touch()
    outcome = stack.run("plan", "-json")
    assert outcome.code == 1
    assert outcome.crash({}).panic == "panic: bad start"
    assert len(outcome.deaths[0].stderr) < 100_000


def test_a_provider_that_prints_without_end_is_not_blocked(make_stack, tmp_path):
    stack = make_stack(PET, "random")
    body = f"""
    '{binary_of("random")}' | {{
      head -n 1; head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2; touch printed
    }}
    """
    service = serve(stack.relay, stack.path, script(tmp_path / "provider", body))
    eventually((stack.path / "printed").exists)
    assert service.close(prepare_next=False) == []


def test_sockets_are_private_and_removed_whatever_tmpdir_is(make_stack, relay, tmp_path, monkeypatch):
    long = tmp_path / ("x" * 120)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    stack = make_stack(PET, "random")
    stack.env["TMPDIR"] = str(long)
    running = stack.start_apply()
    folder = Path(running.service.reattach[RANDOM]["Addr"]["String"]).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert running.wait().code == 0
    eventually(lambda: not list(folder.iterdir()))
    relay.close()
    assert not folder.exists()


def test_an_older_provider_leaves_no_socket_in_tmpdir(relay, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        assert serve(relay, tmp_path, binary_of("vault", "3.0.1"), TMPDIR=folder).declined == {}
        assert os.listdir(folder) == []


def test_the_folder_of_a_killed_relay_is_removed_and_that_of_a_live_one_is_not():
    live = SocketFolder()
    code = "from pytest_tfharness.relay.wire.sockets import SocketFolder; print(SocketFolder().path)"
    stale = Path(subprocess.check_output([sys.executable, "-c", code], text=True).strip())
    SocketFolder().close()
    assert (stale.exists(), live.path.exists()) == (False, True)
    live.close()


def test_the_pid_that_the_engine_may_kill_is_neither_ours_nor_a_providers(relay, tmp_path):
    service = serve(relay, tmp_path, binary_of("random"))
    pid = service.reattach[RANDOM]["Pid"]
    [provider] = eventually(lambda: relay.launched)
    assert pid not in (os.getpid(), provider)
    assert os.getpgid(provider) == provider
    assert not is_gone(pid)
    service.close(prepare_next=False)
    assert is_gone(pid)


def test_shutdown_from_the_engine_leaves_the_process_running(relay, tmp_path):
    async def conversation(connection):
        await rpc.call(connection, methods.SHUTDOWN_PATH)
        return await rpc.call(connection, methods.path_of(methods.METADATA, 5))

    service = serve(relay, tmp_path, binary_of("random"))
    assert b"random_pet" in talk(service, conversation).message
    assert (service.close(prepare_next=False), len(relay.launched)) == ([], 1)


def test_an_unknown_method_gets_the_providers_own_status(relay, tmp_path):
    service = serve(relay, tmp_path, binary_of("random"))
    reply = talk(service, lambda connection: rpc.call(connection, methods.path_of("N" * 20_000, 5)))
    assert reply.status == UNIMPLEMENTED
    assert reply.detail == f"unknown method {'N' * 20_000} for service tfplugin5.Provider"


def test_a_call_that_streams_both_ways_is_forwarded_as_it_goes(relay, tmp_path):
    path = b"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    list_services = protobuf.MessageTypes({"Ask": "string services = 7"}).new("Ask", services="*").SerializeToString()

    async def conversation(connection):
        request = {b":method": b"POST", b":scheme": b"http", b":path": path, b":authority": b"relay"}
        stream = connection.open((*request.items(), (b"content-type", b"application/grpc")))
        for _ in range(3):
            stream.send(len(list_services).to_bytes(5) + list_services)
            while b"tfplugin5.Provider" not in (await stream.receive())[0]:
                pass
        stream.send(b"", last=True)
        return await stream.receive()

    trailers, last = talk(serve(relay, tmp_path, binary_of("random")), conversation)
    assert (dict(trailers)[b"grpc-status"], last) == (b"0", True)


def test_closing_the_relay_ends_open_services_and_refuses_new_ones(relay, tmp_path):
    service = serve(relay, tmp_path, binary_of("random"))
    relay.close()
    assert relay.running == set()
    assert service.close(prepare_next=True) == []
    with pytest.raises(HarnessError, match="closed"):
        serve(relay, tmp_path, binary_of("random"))
