"""The providers that a configuration needs, whether it declares them or not."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY, full_address

_BUILTIN = "terraform.io/builtin/terraform"


@dataclass(frozen=True)
class Requirements:
    names: Mapping[str, frozenset[str]]
    types: Mapping[str, frozenset[str]]
    constraints: frozenset[tuple[str, str]]
    configured_once: frozenset[str]


class _Use(NamedTuple):
    """The local name and alias of a block's provider, and its type, such as "aws_vpc" or "data.aws_ami"."""

    name: str
    alias: str
    type: str


def find_requirements(modules: Sequence[Module], *, tofu: bool) -> Requirements:
    """The providers that these modules need. The first is the root module."""
    host = TOFU_REGISTRY if tofu else TERRAFORM_REGISTRY
    names: dict[str, set[str]] = {}
    types: dict[str, set[str]] = {}
    constraints = set()
    several = set()
    for module in modules:
        declared = {
            name: attribute.value if isinstance(attribute.value, dict) else {"version": attribute.value}
            for block in module.settings("required_providers")
            for name, attribute in block.attributes.items()
        }
        used = set(_references(module, tofu))
        blocks = module.all("provider")
        local = {*declared, *(use.name for use in used), *(block.labels[0] for block in blocks)}
        addresses = {name: _address(name, declared.get(name, {}).get("source"), host) for name in local}
        for name, address in addresses.items():
            names.setdefault(address, set()).add(name)
        for use in used:
            types.setdefault(addresses[use.name], set()).add(use.type)
        for name, entry in declared.items():
            if entry.get("version") is not None:
                constraints.add((addresses[name], str(entry["version"])))
            if entry.get("configuration_aliases"):
                several.add(addresses[name])
        for block in blocks:
            address = addresses[block.labels[0]]
            if "version" in block.attributes:
                constraints.add((address, block.reference("version")))
            if module is not modules[0] or {"alias", "for_each"} & block.attributes.keys():
                several.add(address)
        several.update(addresses[use.name] for use in used if use.alias)
        several.update(address for address, count in Counter(addresses.values()).items() if count > 1)
    names.pop(_BUILTIN, None)
    return Requirements(
        {address: frozenset(names[address]) for address in sorted(names)},
        {address: frozenset(types.get(address, ())) for address in sorted(names)},
        frozenset(constraints),
        frozenset(names.keys() - several),
    )


def _address(name: str, source: object, host: str) -> str:
    if isinstance(source, str):
        return full_address(source, host)
    return _BUILTIN if name == "terraform" else full_address(name, host)


def _references(module: Module, tofu: bool) -> Iterator[_Use]:
    """A use for each block that needs a provider."""
    scoped = [data for check in module.all("check") for data in check.children("data") if data.labels]
    for block in (*module.all("resource", "data", "ephemeral", "action"), *scoped):
        yield _provider_of(block, block.labels[0])
    resources = {block.labels for block in module.all("resource")}
    for block in module.all("import"):
        target = tuple(re.sub(r'\[(?:"(?:[^"\\]|\\.)*"|[^\]])*\]+', "", block.reference("to")).split("."))
        # OpenTofu installs the provider that the type implies even when the resource names another.
        if len(target) >= 2 and (tofu or (len(target) == 2 and target not in resources)):
            yield _provider_of(block, target[-2])


def _provider_of(block: Block, type_name: str) -> _Use:
    reference = block.reference("provider").removeprefix("${").removesuffix("}")
    name, _, alias = (reference or type_name.partition("_")[0]).partition(".")
    return _Use(name.strip(), alias, type_name if block.type in ("resource", "import") else f"{block.type}.{type_name}")
