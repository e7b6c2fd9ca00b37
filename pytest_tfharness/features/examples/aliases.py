"""The provider configurations that a module expects from its caller, for when it is run without one."""

from __future__ import annotations

import re

from pytest_tfharness.config.module import Module


def missing_providers(module: Module) -> dict[str, str]:
    """A file to add, with an empty block for each of the `configuration_aliases` that has none."""
    present = {(block.labels[0], block.literal_text("alias")) for block in module.all("provider")}
    blocks = [
        f'provider "{name}" {{\n  alias = "{alias}"\n}}\n'
        for block in module.settings("required_providers")
        for name, entry in block.attributes.items()
        if isinstance(entry.value, dict)
        for alias in re.findall(r"\.([\w-]+)", str(entry.value.get("configuration_aliases", "")))
        if (name, alias) not in present
    ]
    return {"tfharness_aliases.tf": "".join(dict.fromkeys(blocks))} if blocks else {}
