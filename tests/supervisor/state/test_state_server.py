import http.client
import json
import socket
import stat
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from pytest_tfharness.model.errors import StateUnreadable
from pytest_tfharness.relay.armed_faults import ArmedFault, ArmedFaults
from pytest_tfharness.supervisor.state.http_backend import HttpBackend, Snapshots
from tests import tools

STACK = """
terraform {
  backend "http" {}
}
resource "terraform_data" "it" { input = "kept" }
"""
APPLY = ("apply", "-auto-approve", "-no-color")


@pytest.fixture
def faults():
    return ArmedFaults()


@pytest.fixture
def serve(tmp_path, faults):
    servers = []

    def start():
        servers.append(HttpBackend(Snapshots(tmp_path / "server"), faults))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(serve):
    return serve()


class Engine:
    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    def start(self, *arguments):
        return subprocess.Popen(
            [self.path, *arguments],
            cwd=self.folder,
            env=tools.plain_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments, expect=0):
        process = self.start(*arguments)
        output, _ = process.communicate()
        assert process.returncode == expect, output
        return output


@pytest.fixture
def engine(engine_path, server, tmp_path):
    engine = Engine(engine_path, tmp_path / "stack")
    engine.folder.mkdir()
    (engine.folder / "main.tf").write_text(STACK)
    engine.run("init", *(f"-backend-config={key}={value}" for key, value in server.settings.items()))
    return engine


def arm(faults, effect, method, **details):
    fault = ArmedFault(effect, frozenset({f"method:{method}"}), **details)
    faults.arm(fault)
    return fault


def port_of(server):
    return urlsplit(server.settings["address"]).port


def send(server, method, body=b"", *, path="/state", password=None, headers=()):
    login = f"{server.settings['username']}:{password or server.settings['password']}"
    connection = http.client.HTTPConnection("127.0.0.1", port_of(server))
    try:
        authorization = "Basic " + b64encode(login.encode()).decode()
        connection.request(method, path, body, {"Authorization": authorization, **dict(headers)})
        connection.sock.shutdown(socket.SHUT_WR)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def test_apply_stores_a_snapshot_under_its_lock_and_pull_returns_it(engine, server):
    assert server.latest() is None
    engine.run(*APPLY)
    stored = json.loads(server.latest().read_bytes())
    assert json.loads(engine.run("state", "pull"))["resources"] == stored["resources"] != []
    history = json.loads(json.dumps(server.history()))
    lock, *posts, unlock = (entry for entry in history if entry["method"] != "GET")
    assert (lock["method"], unlock["method"]) == ("LOCK", "UNLOCK")
    assert {entry["lock"]["ID"] for entry in (*posts, unlock)} == {lock["lock"]["ID"]}
    assert posts[-1]["snapshot"] == str(server.latest())
    assert all(entry["started"] <= entry["ended"] for entry in history)
    assert server.lock() is None


def test_a_second_apply_is_told_who_holds_the_lock(engine, server, faults):
    fault = arm(faults, "hold", "POST")
    first = engine.start(*APPLY)
    try:
        assert fault.sprung.result(60)
        assert server.history()[-1]["status"] is None
        refusal = engine.run(*APPLY, expect=1)
        assert "Error acquiring the state lock" in refusal
        assert server.lock()["ID"] in refusal
        assert server.lock()["Operation"] == "OperationTypeApply"
        assert server.latest() is None
    finally:
        faults.release(fault)
        first.communicate()
    assert first.returncode == 0
    assert server.latest()


def test_a_killed_apply_leaves_a_lock_that_survives_a_restart_until_forced(engine, server, serve, faults):
    fault = arm(faults, "hold", "POST")
    apply = engine.start(*APPLY)
    try:
        assert fault.sprung.result(60)
    finally:
        apply.kill()
        apply.communicate()
    held = server.lock()
    server.close()
    resumed = serve()
    assert (resumed.settings, resumed.lock()) == (server.settings, held)
    engine.run("force-unlock", "-force", held["ID"])
    assert resumed.lock() is None
    assert engine.run("state", "list").strip() == "terraform_data.it"


def test_a_failed_request_fails_the_command_without_a_retry(engine, server, faults):
    before = len(server.history())
    arm(faults, "fail", "LOCK", status=503)
    engine.run(*APPLY, expect=1)
    assert [(e["method"], e["status"]) for e in server.history()[before:]][-1] == ("LOCK", 503)


def test_wrong_credentials_spring_no_trap_and_change_nothing(server, faults):
    fault = arm(faults, "fail", "POST")
    assert send(server, "POST", b"{}", password="wrong")[0] == 401
    assert not fault.sprung.done()
    assert server.latest() is None


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"", {}),
        (b'{"serial": ', {}),
        (b"[]", {}),
        (b"{}", {"Content-Length": "50"}),
        (b"{}", {"Content-Length": "-1"}),
        (b"{}", {"Content-MD5": b64encode(bytes(16)).decode()}),
    ],
)
def test_a_torn_state_is_refused(server, body, headers):
    assert send(server, "POST", body, headers=headers)[0] == 400
    assert server.latest() is None


def test_a_wrong_address_does_not_look_like_an_empty_state(server):
    assert send(server, "GET", path="/other")[0] == 400


def test_only_the_holder_writes_or_unlocks(server):
    assert send(server, "LOCK", b"{}")[0] == 400
    assert send(server, "LOCK", b'{"ID": "mine"}')[0] == 200
    assert send(server, "LOCK", b'{"ID": "theirs"}') == (423, b'{"ID": "mine"}')
    assert send(server, "UNLOCK", b'{"ID": "theirs"}')[0] == 409
    assert send(server, "POST", b"{}")[0] == 423
    assert send(server, "POST", b"{}", path="/state?ID=theirs")[0] == 423
    assert send(server, "DELETE")[0] == 423
    assert send(server, "POST", b"{}", path="/state?ID=mine")[0] == 200
    server.unlock()
    assert send(server, "LOCK", b'{"ID": "theirs"}')[0] == 200


def test_a_deleted_state_stays_deleted_and_its_snapshots_are_kept(server, serve):
    send(server, "POST", b'{"serial": 1}')
    snapshot = server.latest()
    assert send(server, "DELETE")[0] == 200
    server.close()
    resumed = serve()
    assert send(resumed, "GET") == (204, b"")
    send(resumed, "POST", b'{"serial": 2}')
    assert snapshot.read_bytes() == b'{"serial": 1}'


def test_a_held_read_sees_what_was_written_meanwhile(server, faults):
    fault = arm(faults, "hold", "GET")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(send, server, "GET")
        assert fault.sprung.result(60)
        send(server, "POST", b'{"serial": 1}')
        faults.release(fault)
        assert read.result() == (200, b'{"serial": 1}')


def test_closing_answers_held_requests_and_ignores_idle_clients(server, faults):
    fault = arm(faults, "hold", "POST")
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", port_of(server))):
        write = pool.submit(send, server, "POST", b"{}")
        assert fault.sprung.result(60)
        server.close()
        assert server.latest()
        assert write.result()[0] == 200


def test_a_restart_moves_to_another_port_when_its_own_is_taken(server, serve):
    send(server, "POST", b"{}")
    server.close()
    with socket.create_server(("127.0.0.1", port_of(server))):
        resumed = serve()
    assert port_of(resumed) != port_of(server)
    assert send(resumed, "GET") == (200, b"{}")


def test_stored_files_are_private(server):
    send(server, "POST", b"{}")
    folder = server.latest().parent
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())} == {0o700, 0o600}


@pytest.mark.parametrize(("content", "message"), [('{"version": 2}', "in format 2"), ("{", "damaged")])
def test_an_unreadable_record_is_reported_and_kept(serve, tmp_path, content, message):
    record = tmp_path / "server/server.json"
    record.parent.mkdir()
    record.write_text(content)
    with pytest.raises(StateUnreadable, match=message):
        serve()
    assert record.read_text() == content
