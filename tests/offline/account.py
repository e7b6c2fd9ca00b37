"""A listener on loopback that plays a real service, and notes that it was reached."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STATE = {"version": 4, "serial": 1, "lineage": "real", "outputs": {"dsn": {"value": "real", "type": "string"}}}


class _Handler(BaseHTTPRequestHandler):
    def setup(self):
        self.server.connections += 1
        super().setup()

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(STATE).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def listening():
    """The server has `url`, `port`, and a count of its `connections`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.connections, server.port = 0, server.server_port
        server.url = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def connecting(port):
    """A shell command that connects to the port and waits for its answer. It needs no quoting in HCL."""
    return f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port} && (echo GET /; echo) >&3 && cat <&3 >/dev/null'"


def provisioned(command, more="", name="it"):
    return (
        f'resource "terraform_data" "{name}" {{\nprovisioner "local-exec" {{\ncommand = "{command}"\n{more}\n}}\n}}\n'
    )
