"""The part of a Kubernetes control plane that stores objects and signs certificates, on loopback."""

import contextlib
import json
import ssl
import subprocess
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path

from example_stacks.forum.servers import free_ports, get, running

TOKEN = "token-of-the-test-cluster"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {
            "level": "Metadata",
            "verbs": ["create", "update", "delete"],
            "resources": [{"group": "certificates.k8s.io"}],
            "omitStages": ["RequestReceived"],
        }
    ],
}


@dataclass(frozen=True)
class Cluster:
    folder: Path
    port: int

    @property
    def vars(self):
        authority = (self.folder / "ca.crt").read_text()
        return {"host": f"https://127.0.0.1:{self.port}", "authority": authority, "token": TOKEN}

    def signing_requests(self):
        """What `kubectl get csr` lists."""
        return json.loads(self.get("/apis/certificates.k8s.io/v1/certificatesigningrequests")[1])["items"]

    def audited(self, name):
        """What the audit log says was done to a signing request."""
        records = map(json.loads, (self.folder / "audit.log").read_text().split("\n")[:-1])
        return {
            f"{record['verb']} {record['objectRef'].get('subresource', 'request')}"
            for record in records
            if record["objectRef"].get("name") == name
        }

    def signed(self, certificate):
        verify = ["openssl", "verify", "-CAfile", "ca.crt", "-purpose", "sslclient"]
        return subprocess.run(verify, cwd=self.folder, input=certificate, text=True).returncode == 0

    def get(self, path):
        context = ssl.create_default_context(cafile=self.folder / "ca.crt")
        return get(HTTPSConnection("127.0.0.1", self.port, context=context), path, TOKEN)


@contextlib.contextmanager
def cluster_in(folder, controllers=("csrsigning",)):
    port, client_port, peer_port = free_ports(3)
    cluster = Cluster(folder, port)
    write_settings(cluster)
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
    etcd = running(
        "etcd",
        *("--data-dir=etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
        *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        f"--initial-cluster=default={peers}",
        folder=folder,
    )
    api_server = running(
        "kube-apiserver",
        *(f"--etcd-servers={clients}", "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *(f"--secure-port={port}", "--tls-cert-file=ca.crt", "--tls-private-key-file=ca.key"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *(f"--service-account-issuer=https://127.0.0.1:{port}", "--service-account-key-file=ca.key"),
        *("--service-account-signing-key-file=ca.key", "--audit-policy-file=audit.json", "--audit-log-path=audit.log"),
        folder=folder,
        ready=lambda: cluster.get("/readyz")[0] == 200,
    )
    manager = running(
        "kube-controller-manager",
        f"--controllers={','.join(controllers)}",
        *("--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"),
        *("--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key"),
        folder=folder,
    )
    with etcd, api_server, manager:
        yield cluster


def write_settings(cluster):
    # One key serves as the authority, for the API server's TLS and for service accounts.
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=cluster"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=cluster.folder, check=True)
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": {"server": cluster.vars["host"], "certificate-authority": "ca.crt"}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (cluster.folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    (cluster.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    (cluster.folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
