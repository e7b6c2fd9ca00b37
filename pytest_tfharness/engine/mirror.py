"""Provider mirrors: folders that hold providers in the engine's filesystem layout."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from pytest_tfharness.engine.home import Home, file_identity, private_folder
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest

_OTHER_REGISTRY = {TERRAFORM_REGISTRY: TOFU_REGISTRY, TOFU_REGISTRY: TERRAFORM_REGISTRY}


def check_mirror(folder: Path) -> Path:
    if not folder.is_dir():
        raise UsageError(f"the provider mirror {folder} is not a folder.")
    return folder.resolve()


def named_in(cli_config: str) -> list[Path]:
    """The folders of the `filesystem_mirror` blocks, the only ones there with a `path`. One too many is harmless."""
    return [Path(path) for path in re.findall(r'\bpath"?\s*=\s*"([^"\n\0]+)"', cli_config)]


def packages(mirror: Path, address: str) -> dict[str, Path]:
    """The provider's packages, by their place under its folder. One registry's stand in for the other's."""
    host, _, rest = address.partition("/")
    for folder in (mirror / address, mirror / _OTHER_REGISTRY.get(host, host) / rest):
        if found := sorted([*folder.glob("*/*_*/"), *folder.glob("*.zip")]):
            return {str(path.relative_to(folder)): path for path in found}
    return {}


def listing(mirror: Path, addresses: Iterable[str]) -> list[object]:
    """A value that changes when a package of one of these providers is added, removed or replaced."""
    found = [path for address in sorted(addresses) for path in packages(mirror, address).values()]
    return [file_identity(path) for path in found if path.exists()]


def plugin_folders(mirror: Path, addresses: Iterable[str], home: Home) -> list[Path]:
    """The mirror, and a folder of links for the providers that it files under the other registry only."""
    links = {
        Path(address, place): path
        for address in sorted(addresses)
        for place, path in packages(mirror, address).items()
        if not path.is_relative_to(mirror / address)
    }
    if not links:
        return [mirror]
    aliases = home.cache / "mirrors" / digest(list(links.items()))
    for place, path in links.items():
        try:
            (private_folder((aliases / place).parent) / place.name).symlink_to(path)
        except FileExistsError:
            continue
    return [mirror, aliases]
