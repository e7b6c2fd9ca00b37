"""The addresses that a configuration declares."""

from __future__ import annotations

from dataclasses import dataclass, field

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import ModuleCall


@dataclass
class Declared:
    """Each address is that of a resource or a module call, without keys."""

    blocks: set[str] = field(default_factory=set)
    # The module calls that have `count` or `for_each`.
    repeated: set[str] = field(default_factory=set)
    # The calls whose modules `init` fetches, and may replace; and those whose modules are not there to be read.
    remote: set[str] = field(default_factory=set)
    unread: set[str] = field(default_factory=set)


def declared_in(configuration: Configuration) -> Declared:
    # With -generate-config-out, an import has no resource block.
    found = Declared({target for target in configuration.imports if "*" not in target})
    for prefix, module in configuration.called.items():
        scoped = [data for check in module.all("check") for data in check.children("data")]
        for block in (*module.all("resource", "data", "ephemeral", "action", "module"), *scoped):
            address = prefix + ".".join(block.labels if block.type == "resource" else (block.type, *block.labels))
            found.blocks.add(address)
            if block.type != "module":
                continue
            if {"count", "for_each"} & block.attributes.keys():
                found.repeated.add(address)
            if ModuleCall.of(block.labels[0], block).path is None:
                found.remote.add(address)
            if f"{address}." not in configuration.called:
                found.unread.add(address)
    return found
