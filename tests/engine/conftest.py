import os
import socketserver
import threading

import pytest

from tests.engine.machine import Machine
from tests.engine.registries import Registries


@pytest.fixture
def dead_end():
    """A proxy on loopback that hangs up, so that no engine reaches a registry. Lists what was asked for."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            asked.append(self.rfile.readline().decode())

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", asked
        server.shutdown()


@pytest.fixture
def machine(tmp_path, engine_path, dead_end, monkeypatch):
    proxy, asked = dead_end
    for name in list(os.environ):
        if name.startswith(("TF_", "TFH_", "XDG_", "TERRAFORM_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("HOME", "TFH_HOME", "XDG_DATA_DIRS"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, proxy)
    yield Machine(tmp_path, engine_path)
    assert asked == []


@pytest.fixture
def registries(machine, monkeypatch):
    """The machine's engine takes them for the public ones."""
    with Registries(machine.folder).serving() as found:
        found.configure()
        monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(found.cli_config))
        monkeypatch.setenv("SSL_CERT_FILE", str(found.certificate))
        yield found
