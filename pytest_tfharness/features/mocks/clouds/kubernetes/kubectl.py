"""The kubectl provider. It reads a manifest's YAML while it plans, and needs no cluster for that."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.kubernetes import NO_CLUSTER, SERVER_VERSION
from pytest_tfharness.features.mocks.clouds.table import Cloud
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.model.errors import UsageError


def _self_link(fields: Mapping[str, Any]) -> str:
    """The provider's own plural is only an "s" or an "es"."""
    version, kind, namespace = fields["api_version"], fields["kind"].lower(), fields["known"]["namespace"]
    steps = ["api" if version == "v1" else "apis", version]
    if namespace and isinstance(namespace, str):
        steps += ["namespaces", namespace]
    return "/".join(["", *steps, kind + ("es" if kind.endswith("s") else "s"), fields["name"]])


def _fingerprint(fields: Mapping[str, Any]) -> str:
    return hashlib.sha256(fields["yaml_body"].encode()).hexdigest()


def _imported(name: str, given: Object) -> Object:
    parts = given["id"].split("//")
    if len(parts) not in (3, 4):
        raise UsageError(f'The id "{given["id"]}" is not of the form apiVersion//kind//name[//namespace].')
    return dict(zip(("api_version", "kind", "name", "namespace"), parts, strict=False))


# The provider plans an update whenever the two differ, which is how it finds drift.
_FINGERPRINTS = {"kubectl_manifest.yaml_incluster kubectl_manifest.live_manifest_incluster": _fingerprint}

KUBECTL = Cloud(
    dummies={},
    environment={**NO_CLUSTER, "KUBE_LOAD_CONFIG_FILE": "false"},
    pure="kubectl_file_documents kubectl_path_documents kubectl_filename_list kubectl_kustomize_documents",
    # Its plan is taken as it stands, so that it sees a drift in the fingerprints.
    planners={"kubectl_manifest": lambda proposal, cwd, ask: ask(proposal)},
    surveyed=True,
    imported=_imported,
    not_imported="kubectl_manifest.yaml_body",
    always={
        "kubectl_manifest.id": _self_link,
        "kubectl_manifest.namespace": "",
        "kubectl_manifest.live_uid": "{uid}",
        **_FINGERPRINTS,
    },
    computed=SERVER_VERSION,
    applied=_FINGERPRINTS,
)
