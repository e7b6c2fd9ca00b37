"""The types of the kubernetes provider that adopt what exists. The cluster refuses to create any other twice."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import ProviderFacts, taken

NAMESPACE = ("kubernetes_namespace.id", "kubernetes_namespace_v1.id")

FACTS = ProviderFacts(
    overwrites={
        f"kubernetes_default_service_account{version}": taken(**{"metadata.0.namespace": NAMESPACE})
        for version in ("", "_v1")
    }
)
