"""A provider registry, a network mirror and a module registry, in one server on loopback with TLS."""

import contextlib
import hashlib
import http.server
import io
import json
import ssl
import threading
import zipfile

from tests.engine import signing
from tests.engine.machine import HOSTS, PLATFORM
from tests.engine.registry import Registry

FOREIGN = "freebsd_arm"


class Registries:
    """`downloads` has "NAME VERSION" for each provider's archive that was sent, and `requests` has every path."""

    def __init__(self, folder):
        self.cli_config, self.certificate = folder / "cli.tfrc", folder / "certificate.pem"
        self.modules, self.downloads, self.requests = Registry(), [], []
        # The status for each path that starts with a key.
        self.statuses = {}
        self.up, self._token, self._archives = True, None, {}

    @property
    def module(self):
        """The source of the module in `modules`. Its host is found by service discovery."""
        return f"{self._address}/acme/thing/any"

    def publish(self, name, version, program):
        self._archives.setdefault(name, {})[version] = {
            platform: _archive({f"terraform-provider-{name}_v{version}": program, "LICENSE.txt": platform})
            for platform in (PLATFORM, FOREIGN)
        }

    def withdraw(self, name, version):
        del self._archives[name][version]

    def configure(self, *, mirror=None, token="first", more=""):
        """Write the CLI configuration. `mirror` names a network mirror to use. Only this token is accepted."""
        self._token, url = token, f"https://{self._address}"
        text = "".join(f'credentials "{host}" {{\n  token = "{token}"\n}}\n' for host in (*HOSTS, self._address))
        if mirror:
            text += f'provider_installation {{\n  network_mirror {{\n    url = "{url}/mirror/{mirror}/"\n  }}\n}}\n'
        services = f'services = {{ "providers.v1" = "{url}/providers/" }}'
        self.cli_config.write_text(text + "".join(f'host "{host}" {{\n  {services}\n}}\n' for host in HOSTS) + more)

    @contextlib.contextmanager
    def serving(self):
        registries = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = registries.answer(self.path, self.headers["Authorization"])
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def do_HEAD(self):
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self.certificate.write_bytes(signing.certificate())
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate)
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            self._address = f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()

    def answer(self, path, authorization):
        self.requests.append(path)
        if not self.up:
            return 503, {}, b""
        if status := next((status for start, status in self.statuses.items() if path.startswith(start)), None):
            return status, {}, b""
        parts = path.split("/")[1:]
        if parts[0] in ("providers", "mirror", "modules") and authorization != f"Bearer {self._token}":
            return 401, {}, b""
        if parts[0] in ("modules", "files"):
            return self.modules.answer(path)
        try:
            found = self._find(parts)
        except KeyError:
            return 404, {}, b""
        if isinstance(found, bytes):
            return 200, {}, found
        return 200, {"Content-Type": "application/json"}, json.dumps(found).encode()

    def _find(self, parts):
        match parts:
            case [".well-known", "terraform.json"]:
                return {"modules.v1": "/modules/", "providers.v1": "/providers/"}
            case ["providers", _, name, "versions"]:
                platforms = [dict(zip(("os", "arch"), each.split("_"), strict=True)) for each in (PLATFORM, FOREIGN)]
                listed = [{"version": v, "protocols": ["5.0"], "platforms": platforms} for v in self._archives[name]]
                return {"versions": listed}
            case ["providers", _, name, version, "download", system, machine]:
                return self._describe(name, version, system, machine)
            case ["mirror", _, _, _, name, "index.json"]:
                return {"versions": {version: {} for version in self._archives[name]}}
            case ["mirror", _, _, _, name, file]:
                version = file.removesuffix(".json")
                places = self._archives[name][version]
                return {"archives": {each: {"url": f"/releases/{name}/{version}/{each}.zip"} for each in places}}
            case ["releases", name, version, "SUMS"]:
                return self._sums(name, version)
            case ["releases", name, version, "SUMS.sig"]:
                return signing.signature(self._sums(name, version))
            case ["releases", name, version, file]:
                self.downloads += [f"{name} {version}"] if file == f"{PLATFORM}.zip" else []
                return self._archives[name][version][file.removesuffix(".zip")]
        raise KeyError(parts)

    def _describe(self, name, version, system, machine):
        folder, platform = f"https://{self._address}/releases/{name}/{version}", f"{system}_{machine}"
        return {
            "protocols": ["5.0"],
            "os": system,
            "arch": machine,
            "filename": f"{platform}.zip",
            "download_url": f"{folder}/{platform}.zip",
            "shasums_url": f"{folder}/SUMS",
            "shasums_signature_url": f"{folder}/SUMS.sig",
            "shasum": hashlib.sha256(self._archives[name][version][platform]).hexdigest(),
            "signing_keys": {"gpg_public_keys": [signing.public_key()]},
        }

    def _sums(self, name, version):
        archives = self._archives[name][version].items()
        return "".join(f"{hashlib.sha256(data).hexdigest()}  {platform}.zip\n" for platform, data in archives).encode()


def _archive(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100755 << 16
            archive.writestr(member, text)
    return packed.getvalue()
