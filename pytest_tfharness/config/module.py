"""One folder's configuration, with its override files merged in."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import LABEL_COUNTS, Block, is_literal

_ABSOLUTE = re.compile(r"(?:file::)?(?:file://[^/]*)?(/[^?\0]*)(?:\?.*)?", re.DOTALL)


def absolute_path(source: str) -> str | None:
    """The path that a module's source names, with any `//subdir`, if the engine would link to it and not fetch it."""
    match = _ABSOLUTE.fullmatch(source)
    return files.as_file_name(match[1]) if match else None


@dataclass(frozen=True)
class ModuleCall:
    """`path` is the source when that is a literal local path. A `computed` source or version uses variables."""

    name: str
    source: str
    version: str
    path: str | None
    computed: bool

    @classmethod
    def of(cls, name: str, block: Block) -> ModuleCall:
        source = block.reference("source")
        literal = block.literal_text("source") is not None
        local = literal and source.startswith(("./", "../", ".\\", "..\\"))
        path = files.as_file_name(source.replace("\\", "/").replace("\0", "?")) if local else None
        version = block.reference("version")
        literal_version = is_literal(block.value("version")) and "${" not in version
        return cls(name, source, version, path, computed=not (literal and literal_version))


@dataclass(frozen=True)
class Module:
    blocks: tuple[Block, ...]
    documents: tuple[files.Document, ...]

    def all(self, *types: str) -> list[Block]:
        return [block for block in self.blocks if block.type in types]

    def settings(self, *types: str) -> list[Block]:
        """Blocks inside `terraform` blocks; a later one overrides an earlier one."""
        return [child for block in self.all("terraform") for child in block.children(*types)]

    def calls(self) -> Iterator[ModuleCall]:
        return (ModuleCall.of(block.labels[0], block) for block in self.all("module"))


def read_module(
    folder: Path,
    *,
    tofu: bool,
    origin: Callable[[Path], Path] = lambda path: path,
    added: Mapping[str, bytes] = {},
    ignored: Callable[[str], bool] = lambda path: False,
) -> Module:
    """`added` holds files, by name, to read as if they were in the folder. An `ignored` path is not read."""
    present = [
        name
        for name in files.names_in(folder)
        if name.endswith(files.SUFFIXES) and os.path.isfile(path := os.path.join(folder, name)) and not ignored(path)
    ]
    blocks: list[Block] = []
    positions: dict[tuple[str, ...], int] = {}
    documents = []
    for name in files.in_reading_order([*present, *added], tofu=tofu):
        if name.endswith(files.OUR_OVERRIDE):
            continue
        shown = origin(folder / name)
        document = files.parse(added[name] if name in added else files.read_bytes(folder / name, shown), shown)
        documents.append(document)
        overrides = files.is_override(name)
        for block in document.body.blocks:
            if len(block.labels) != LABEL_COUNTS.get(block.type, 0):
                continue
            key = (block.type, *block.labels, block.reference("alias") if block.type == "provider" else "")
            if overrides and block.labels and key in positions:
                blocks[positions[key]] = _merge(blocks[positions[key]], block)
            else:
                positions[key] = len(blocks)
                blocks.append(replace(block, file=name) if block.type in ("variable", "output") else block)
    return Module(tuple(blocks), tuple(documents))


def _merge(base: Block, override: Block) -> Block:
    replaced = {block.type for block in override.blocks} - {"lifecycle"}
    kept = tuple(block for block in base.blocks if block.type not in replaced)
    return replace(base, attributes={**base.attributes, **override.attributes}, blocks=kept + override.blocks)
