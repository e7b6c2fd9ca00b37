"""The `terraform_remote_state` blocks of a stack, and the overrides that point them at what `remote_states=` gives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block, quote
from pytest_tfharness.model.addresses import parts_of, without_last_key
from pytest_tfharness.model.errors import UsageError, suggest

REMOTE_STATE = "terraform_remote_state"


@dataclass(frozen=True)
class RemoteStateBlock:
    address: str
    module: Module
    block: Block

    @property
    def backend(self) -> str | None:
        """The type of its backend, or None if only the engine can work that out."""
        return self.block.literal_text("backend")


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


def keys_for(found: RemoteStateBlock, keys: Collection[str]) -> list[str]:
    """The keys that mean the block or one of its instances. An address comes after a name, so that it wins."""
    spellings = (found.block.labels[1], found.address.replace(f"data.{REMOTE_STATE}", REMOTE_STATE), found.address)
    return [key for spelling in spellings for key in keys if without_last_key(key) == spelling]


def require_known(configuration: Configuration, keys: Collection[str], stack: str) -> None:
    blocks = remote_state_blocks(configuration)
    if unknown := sorted(set(keys).difference(*(keys_for(found, keys) for found in blocks))):
        known = {found.address if "." in unknown[0] else found.block.labels[1] for found in blocks}
        raise UsageError(
            f'remote_states= names "{unknown[0]}", and stack "{stack}" has no such {REMOTE_STATE}.'
            + suggest(unknown[0], known)
        )


def redirections(configuration: Configuration, files: Mapping[str, Path]) -> dict[Path, list[str]]:
    """The override blocks, by the folder of their module. `files` has a state file for each key."""
    texts: defaultdict[Path, dict[str, str | None]] = defaultdict(dict)
    for found in remote_state_blocks(configuration):
        chosen = {parts_of(f"type.{key}")[2]: files[key] for key in keys_for(found, files)}
        text = _redirection(found, chosen) if chosen else None
        if texts[configuration.folder_of(found.module)].setdefault(found.block.labels[1], text) != text:
            raise UsageError(
                f"remote_states= must give {found.address} the same state as in each other call of its module."
                f'\n  Use its name, "{found.block.labels[1]}", which stands for all of them.'
            )
    return {folder: [text for text in by_name.values() if text] for folder, by_name in texts.items()}


def _redirection(found: RemoteStateBlock, files: Mapping[str | int | None, Path]) -> str:
    """One override block. `files` has a state file for each instance's key, and under None one for any other."""
    rest = quote(str(files[None])) if None in files else ""
    by_key = ", ".join(f"{quote(str(key))} = {quote(str(file))}" for key, file in files.items() if key is not None)
    index = "count.index" if "count" in found.block.attributes else "each.key"
    path = rest
    if by_key:
        path = f"lookup({{ {by_key} }}, {index}, {rest})" if rest else f"{{ {by_key} }}[{index}]"
    header = f'data "{REMOTE_STATE}" {quote(found.block.labels[1])}'
    return f'{header} {{\n  backend = "local"\n  workspace = "default"\n  config = {{ path = {path} }}\n}}\n'
