"""A real API server and a chart repository on loopback. There are no nodes, so no pod ever runs."""

import contextlib
import io
import json
import ssl
import tarfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from http.client import HTTPSConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.lab import BenchmarkFailed
from example_stacks.forum.cluster import TOKEN, Cluster, cluster_in

CHART = Path(__file__).with_name("chart")
_CHART_VERSIONS = ("0.1.0", "0.2.0")
# Those that the providers wait for, when they create or delete.
_CONTROLLERS = (
    *("namespace", "garbagecollector", "serviceaccount", "resourcequota"),
    *("persistentvolume-binder", "pv-protection", "pvc-protection"),
)
_SPEC = {"type": "object", "properties": {"note": {"type": "string"}}}
_SCHEMA = {"openAPIV3Schema": {"type": "object", "properties": {"spec": _SPEC}}}
_WIDGETS = {
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": _SCHEMA}],
    },
}


@contextlib.contextmanager
def cluster(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the stacks' variable `cluster`."""
    (charts := folder / "charts").mkdir(parents=True)
    _publish(charts)
    repository = ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=str(charts)))
    stop = threading.Event()
    with repository, cluster_in(folder, _CONTROLLERS) as running:
        _send(running, "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", _WIDGETS)
        with (
            _thread(repository.serve_forever, repository.shutdown),
            _thread(partial(_balance, running, stop), stop.set),
        ):
            yield {**running.vars, "charts": f"http://127.0.0.1:{repository.server_port}"}


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


def _publish(folder: Path) -> None:
    for version in _CHART_VERSIONS:
        with tarfile.open(folder / f"demo-{version}.tgz", "w:gz") as archive:
            for path in CHART.rglob("*.yaml"):
                content = path.read_bytes().replace(_CHART_VERSIONS[0].encode(), version.encode())
                member = tarfile.TarInfo(f"demo/{path.relative_to(CHART)}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    entries = [{"apiVersion": "v2", "name": "demo", "version": v, "urls": [f"demo-{v}.tgz"]} for v in _CHART_VERSIONS]
    (folder / "index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": {"demo": entries}}), "utf-8")


def _balance(running: Cluster, stop: threading.Event) -> None:
    """Do a cloud's part for each service and ingress that has the annotation "balanced"."""
    address = {"status": {"loadBalancer": {"ingress": [{"hostname": "balancer.example.com", "ip": "203.0.113.7"}]}}}
    while not stop.wait(1):
        for kind in ("/api/v1/namespaces/default/services", "/apis/networking.k8s.io/v1/namespaces/default/ingresses"):
            for found in json.loads(running.get(kind)[1])["items"]:
                if "balanced" in found["metadata"].get("annotations", {}) and not found["status"]["loadBalancer"]:
                    _send(running, "PATCH", f"{kind}/{found['metadata']['name']}/status", address)


def _send(running: Cluster, method: str, path: str, body: Any) -> None:
    context = ssl.create_default_context(cafile=running.folder / "ca.crt")
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    with contextlib.closing(HTTPSConnection("127.0.0.1", running.port, context=context)) as connection:
        connection.request(method, path, json.dumps(body), {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind})
        if (response := connection.getresponse()).status >= 300:
            raise BenchmarkFailed(f"the API server refuses {method} {path}: {response.read().decode()}")


@contextlib.contextmanager
def _thread(work: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    (thread := threading.Thread(target=work)).start()
    try:
        yield
    finally:
        stop()
        thread.join()
