"""The types that are a Kubernetes cluster, whose objects go when it does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

# The attributes that lead to the address of each one's API server.
_ADDRESSES = {
    "aws_eks_cluster": ("endpoint",),
    "azurerm_kubernetes_cluster": ("kube_config", "host"),
    "digitalocean_kubernetes_cluster": ("endpoint",),
    "google_container_cluster": ("endpoint",),
    "kind_cluster": ("endpoint",),
}


def hosts_of(resource_type: str, values: Mapping[str, Any]) -> list[str]:
    """Each way to write such a cluster as a provider's `host`. It is empty for any other object."""
    found: Any = values
    for name in _ADDRESSES.get(resource_type, ()):
        found = found[0] if isinstance(found, list) and found else found
        found = found.get(name) if isinstance(found, Mapping) else None
    if not isinstance(found, str) or not (bare := found.removeprefix("https://")):
        return []
    return [bare, f"https://{bare}"]
