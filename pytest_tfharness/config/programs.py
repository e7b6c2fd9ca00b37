"""The parts of a configuration that act beyond its providers: programs, and backends that the engine connects to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block

REMOTE_STATE = "terraform_remote_state"
# The types of local providers that run a program, or that connect as one might.
_ACTING_TYPES = ("data.external", "local_command", "data.tls_certificate")
_LOCAL_KEY_PROVIDERS = ("pbkdf2", "static")


@dataclass(frozen=True)
class RemoteStateBlock:
    address: str
    module: Module
    block: Block

    @property
    def backend(self) -> str | None:
        """None if only the engine can work it out."""
        value = self.block.value("backend")
        return value if isinstance(value, str) and "${" not in value else None


def remote_state_blocks(configuration: Configuration) -> list[RemoteStateBlock]:
    return [
        RemoteStateBlock(f"{prefix}data.{REMOTE_STATE}.{block.labels[1]}", module, block)
        for prefix, module in configuration.called.items()
        for block in _data_blocks(module)
        if block.labels[0] == REMOTE_STATE
    ]


def _data_blocks(module: Module) -> list[Block]:
    scoped = [data for check in module.all("check") for data in check.children("data") if len(data.labels) == 2]
    return [*module.all("data"), *scoped]


def programs_in(configuration: Configuration) -> Iterator[tuple[str, str]]:
    """For each: the address of its provider, which is empty for a provisioner, and its type or its resource."""
    for module in configuration.modules:
        for block in module.all("resource", "removed"):
            if block.children("provisioner"):
                yield "", f"the provisioner of {'.'.join(block.labels) or block.reference('from')}"
    for address, types in configuration.types.items():
        yield from ((address, name) for name in sorted(types) if name.endswith(_ACTING_TYPES))


def remote_key_providers(configuration: Configuration, env: Mapping[str, str]) -> list[str]:
    """OpenTofu asks these for the key of an encrypted state, even during `init`."""
    if not configuration.encrypted:
        return []
    blocks = configuration.modules[0].settings("encryption")
    kinds = [label for block in blocks for child in block.children("key_provider") for label in child.labels[:1]]
    kinds += [kind for block in blocks if isinstance(found := block.value("key_provider"), dict) for kind in found]
    kinds += re.findall(r'key_provider"?[\s:{]*"?(\w+)', env.get("TF_ENCRYPTION", ""))
    return [kind for kind in kinds if kind not in _LOCAL_KEY_PROVIDERS]
