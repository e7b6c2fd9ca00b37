"""A provider's build, started by the harness with -debug or under the real delve."""

import json
import os
import socket

import psutil
import pytest

from pytest_tfharness import Harness, UsageError
from tests import tools

(BUILD,) = tools.MIRROR.glob("registry.terraform.io/hashicorp/random/3.9.0/*/terraform-provider-random*")
PET = 'resource "random_pet" "this" {}'
CREATE = "github.com/terraform-providers/terraform-provider-random/internal/provider.(*petResource).Create"


@pytest.fixture
def port(monkeypatch, tmp_path):
    """A free port for delve, which is given a folder of its own for the settings that it writes."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def ask_delve(port, method, **arguments):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps({"method": f"RPCServer.{method}", "params": [arguments], "id": 1}).encode())
        answer = json.loads(connection.makefile().readline())
    assert answer["error"] is None
    return answer["result"]


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_breakpoint_under_delve_is_hit_and_nothing_is_left(engine_path, port):
    with Harness(engine=engine_path) as tf:
        reattach = tf.start_provider("hashicorp/random", BUILD, delve=port)
        (entry,) = reattach.values()
        provider = psutil.Process(entry["Pid"])
        delve = provider.parent()
        ask_delve(port, "Command", name="halt")
        ask_delve(port, "CreateBreakpoint", Breakpoint={"functionName": CREATE})
        ws = tf.workspace(hcl=PET, reattach=reattach)

        apply = ws.start_apply()
        stopped = ask_delve(port, "Command", name="continue")["State"]
        assert stopped["currentThread"]["function"]["name"] == CREATE
        assert apply.running
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(b'{"method": "RPCServer.Command", "params": [{"name": "continue"}], "id": 1}')
            assert apply.wait().ok
        ws.provider("random").assert_attached()

    assert has_ended(provider)
    assert has_ended(delve)
    assert not os.path.exists(entry["Addr"]["String"])


def test_a_port_that_is_taken_is_explained(port):
    with (
        socket.create_server(("127.0.0.1", port)),
        Harness(engine=tools.TERRAFORM) as tf,
        pytest.raises(UsageError, match="address already in use"),
    ):
        tf.start_provider("hashicorp/random", BUILD, delve=port)


def test_a_build_without_a_debug_flag_is_explained(tmp_path):
    build = tmp_path / "terraform-provider-random"
    build.write_text("#!/bin/sh\necho flag provided but not defined: $1\nexit 2\n")
    build.chmod(0o755)

    with Harness(engine=tools.TERRAFORM) as tf, pytest.raises(UsageError, match=r"(?s)take -debug\?.*not defined"):
        tf.start_provider("hashicorp/random", build)
