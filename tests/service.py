"""A service with accounts, on loopback: as much of Consul's key-value API as `consul_keys` uses.

A token is "ACCOUNT" or "ACCOUNT.ANYTHING". Each account is a folder, and each of its keys is a file there.
"""

import base64
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PROVIDER = 'provider "consul" { datacenter = "here" }\n'
UNDELETABLE = "locked"


def key(name, more=""):
    """The resource `consul_keys.NAME`, which makes the file NAME with the text "ours"."""
    block = f'key {{\npath = "{name}"\nvalue = "ours"\ndelete = true\n}}'
    return f'resource "consul_keys" "{name}" {{\n{block}\n{more}\n}}\n'


class _Handler(BaseHTTPRequestHandler):
    @property
    def file(self):
        self.server.requests += 1
        account = self.headers.get("X-Consul-Token", "anonymous").partition(".")[0]
        (self.server.folder / account).mkdir(parents=True, exist_ok=True)
        return self.server.folder / account / urlsplit(self.path).path.rpartition("/")[2]

    def do_GET(self):
        if not (file := self.file).exists():
            return self.reply(404, None)
        return self.reply(200, [{"Key": file.name, "Value": base64.b64encode(file.read_bytes()).decode()}])

    def do_PUT(self):
        self.file.write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(200, True)

    def do_DELETE(self):
        if self.file.name == UNDELETABLE:
            return self.reply(403, "this key is locked")
        self.file.unlink(missing_ok=True)
        return self.reply(200, True)

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("X-Consul-Index", "1")
        self.send_header("X-Consul-LastContact", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Service(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.requests = folder, 0

    def env(self, token):
        return {"CONSUL_HTTP_ADDR": f"127.0.0.1:{self.server_port}", "CONSUL_HTTP_TOKEN": token}

    def put(self, account, name, text):
        (self.folder / account).mkdir(parents=True, exist_ok=True)
        (self.folder / account / name).write_text(text)

    def keys(self, account):
        return {file.name: file.read_text() for file in (self.folder / account).glob("*")}


@contextlib.contextmanager
def serving(folder):
    with Service(folder) as service:
        threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
        yield service
        service.shutdown()
