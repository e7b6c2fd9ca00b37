"""The parts of a configuration that act beyond its providers: programs, and the key providers of encryption."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from pytest_tfharness.config.configuration import Configuration

# The types of local providers that run a program, or that connect as one might.
_ACTING_TYPES = ("data.external", "local_command", "data.tls_certificate")
_LOCAL_KEY_PROVIDERS = ("pbkdf2", "static")


def programs_in(configuration: Configuration) -> Iterator[tuple[str, str]]:
    """For each program: its provider's address and its type, or for a provisioner "" and words that name it."""
    for module in configuration.modules:
        for block in module.all("resource", "removed"):
            if block.children("provisioner"):
                yield "", f"the provisioner of {'.'.join(block.labels) or block.reference('from')}"
    for address, types in configuration.types.items():
        yield from ((address, name) for name in sorted(types) if name.endswith(_ACTING_TYPES))


def remote_key_providers(configuration: Configuration, env: Mapping[str, str]) -> list[str]:
    """The key providers that are not local. OpenTofu asks them for an encrypted state's key, even during `init`."""
    if not configuration.encrypted:
        return []
    blocks = configuration.modules[0].settings("encryption")
    kinds = [label for block in blocks for child in block.children("key_provider") for label in child.labels[:1]]
    kinds += [kind for block in blocks if isinstance(found := block.value("key_provider"), dict) for kind in found]
    kinds += re.findall(r'key_provider"?[\s:{]*"?(\w+)', env.get("TF_ENCRYPTION", ""))
    return [kind for kind in kinds if kind not in _LOCAL_KEY_PROVIDERS]
