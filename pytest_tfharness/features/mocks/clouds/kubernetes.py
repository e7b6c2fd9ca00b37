"""Kubernetes, through the providers kubernetes and kubectl."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import Cloud
from pytest_tfharness.features.mocks.proposals import Planned, Proposal
from pytest_tfharness.relay.messages import TYPES

_IDENTITY = [("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")]


async def _plan_manifest(proposal: Proposal, cwd: Path, ask: Callable[[Proposal], Awaitable[Planned]]) -> Planned:
    """The provider gets the object's type from the cluster, so it cannot be asked. These are its own rules."""
    prior, manifest = proposal.prior, proposal.proposed["manifest"]
    is_same = prior is not None and prior["manifest"] == manifest
    value = proposal.proposed | {"object": prior["object"] if prior and is_same else manifest}
    changed = [
        at for at in _IDENTITY if prior and mock_values.at(prior["manifest"], at) != mock_values.at(manifest, at)
    ]
    return Planned(
        value, [TYPES.new("Path", steps=[{"attribute": step} for step in ("manifest", *at)]) for at in changed]
    )


def _id(fields: Mapping[str, Any]) -> str:
    known = fields["known"]
    name, namespace = (mock_values.at(known, ("metadata", 0, key)) for key in ("name", "namespace"))
    if not isinstance(name, str):
        raise KeyError("name")
    return f"{namespace}/{name}" if isinstance(namespace, str) else name


KUBERNETES = Cloud(
    planners={"kubernetes_manifest": _plan_manifest},
    surveyed=True,
    always={"*.id": _id, "*.metadata.resource_version": "{digits:.6}"},
    unannounced="*.metadata.resource_version",
)
KUBECTL = Cloud(pure="kubectl_file_documents kubectl_path_documents kubectl_filename_list kubectl_kustomize_documents")
