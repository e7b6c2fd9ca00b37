"""A module registry on loopback, which counts its downloads."""

import contextlib
import http.server
import io
import json
import threading
import zipfile

from tests.config.folders import write

REGISTRY = "modules.example.test/acme/thing/any"


def saying(word):
    return f'output "said" {{ value = "{word}" }}\noutput "place" {{ value = path.module }}\n'


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


class Registry:
    def __init__(self):
        self.versions, self.downloads = {}, []
        self.asked, self.open = threading.Event(), threading.Event()
        self.open.set()

    def answer(self, path):
        *_, version, last = path.split("/")
        if last == "versions":
            listed = {"modules": [{"versions": [{"version": each} for each in self.versions]}]}
            return 200, {"Content-Type": "application/json"}, json.dumps(listed).encode()
        if last == "download":
            return 204, {"X-Terraform-Get": f"/files/{version}/module.zip"}, b""
        self.downloads.append(version)
        self.asked.set()
        self.open.wait()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("main.tf", self.versions[version])
        return 200, {}, packed.getvalue()


@contextlib.contextmanager
def configured_registry(tmp_path, monkeypatch):
    """The engine finds it through its CLI configuration."""
    found = Registry()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = found.answer(self.path)
            with contextlib.suppress(OSError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def do_HEAD(self):
            self.send_response(200)
            self.end_headers()

    with serving(Handler) as address:
        services = f'services = {{ "modules.v1" = "http://{address}/modules/" }}'
        write(tmp_path, {"cli.tfrc": f'host "modules.example.test" {{\n  {services}\n}}\n'})
        monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(tmp_path / "cli.tfrc"))
        yield found
        found.open.set()
