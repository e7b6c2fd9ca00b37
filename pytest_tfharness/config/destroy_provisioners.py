"""Which resources are owed a destroy-time provisioner, as one configuration follows another."""

from __future__ import annotations

from collections.abc import Collection

from pytest_tfharness.config.configuration import Configuration


def with_destroy_provisioners(configuration: Configuration, earlier: Collection[str]) -> list[str]:
    """Their addresses without keys. An `earlier` one whose block is gone still counts, since its objects may remain."""
    if not configuration.destroy_provisioners and not earlier:
        return []
    owed = dict.fromkeys(earlier, True)
    for prefix, module in configuration.called.items():
        for resource in module.all("resource"):
            steps = resource.children("provisioner")
            owed[prefix + ".".join(resource.labels)] = any(step.reference("when") == "destroy" for step in steps)
    return [address for address, has_one in owed.items() if has_one]
