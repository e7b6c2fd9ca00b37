"""The blocks of a module that have an address, each with its conditions and its dynamic blocks."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import LABEL_COUNTS, Attribute, Block, Lines, as_written
from pytest_tfharness.model.values import digest

RULES = ("validation", "precondition", "postcondition", "assert")
# The address of any other block starts with its type.
_ADDRESS_STARTS = {"resource": (), "variable": ("var",)}
_HAVE_INSTANCES = ("resource", "data", "module", "output")
_FOR_THE_ENGINE = ("lifecycle", "provisioner", "connection")


@dataclass(frozen=True, eq=False)
class Part:
    """Something that coverage counts: a block that has instances, a condition, or a dynamic block.

    `kind` is its type of block. `never_shown` says why no plan can show it, if none can.
    """

    kind: str
    name: str
    line: int
    last_line: int
    block: Block = field(repr=False)
    never_shown: str = ""


@dataclass(frozen=True, eq=False)
class Piece:
    """One block that has an address, as one file has it. Its `digest` ignores comments and line numbers."""

    address: str
    block: Block = field(repr=False)
    digest: str
    parts: Sequence[Part]

    def key(self, part: Part) -> str:
        """Names a part within its file, and only for as long as its block's text stays the same."""
        return f"{self.digest}:{self.parts.index(part)}"


@dataclass(eq=False)
class Item:
    """All that a module says of one address: the block, and then any overrides of it, each with its file."""

    pieces: list[tuple[Path, Piece]]

    @property
    def address(self) -> str:
        return self.pieces[0][1].address

    @property
    def kind(self) -> str:
        return self.pieces[0][1].block.type

    @functools.cached_property
    def block(self) -> Block:
        """The block with its overrides merged in. An override's nested block replaces all of its type, even dynamic."""
        first = self.pieces[0][1].block
        attributes, nested = dict(first.attributes), list(first.blocks)
        for _, override in self.pieces[1:]:
            attributes.update(override.block.attributes)
            replaced = {*map(generated_type, override.block.blocks), *override.block.attributes} - {"lifecycle", *RULES}
            nested = [block for block in nested if generated_type(block) not in replaced] + list(override.block.blocks)
        return Block(first.type, first.labels, attributes, tuple(nested), first.line, first.span)

    @functools.cached_property
    def parts(self) -> list[Part]:
        """The parts that are in force. The only ones that an override adds are its dynamic blocks."""
        in_force = set(map(id, self.block.walk()))
        return [
            part
            for number, (_, piece) in enumerate(self.pieces)
            for part in piece.parts
            if (part.kind == "dynamic" and (id(part.block) in in_force or part.never_shown))
            or (part.kind != "dynamic" and number == 0)
        ]

    def of_kind(self, *kinds: str) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    def holder(self, part: Part) -> tuple[Path, Piece]:
        return next((file, piece) for file, piece in self.pieces if part in piece.parts)


def generated_type(block: Block) -> str:
    """The type of the blocks that a nested block stands for."""
    return block.labels[0] if block.type == "dynamic" and block.labels else block.type


def for_the_provider(block: Block) -> list[Block]:
    """The nested blocks of a resource or a data source that its provider is sent."""
    return [nested for nested in block.blocks if generated_type(nested) not in _FOR_THE_ENGINE]


def text_of(block: Block, without: Sequence[str] = ()) -> list[object]:
    """What a block says, whatever its line ends are."""
    attributes = {name: as_written(found.text).replace("\r\n", "\n") for name, found in block.attributes.items()}
    said = sorted(pair for pair in attributes.items() if pair[0] not in without)
    return [block.type, block.labels, said, [text_of(nested) for nested in block.blocks]]


def read_pieces(file: Path) -> Sequence[Piece]:
    """The file's blocks that have an address. Raises UsageError if it cannot be read."""
    data = files.read_bytes(file, file)
    files.parse(data, file)
    return _pieces(data, file.name)


def files_read(folder: Path, *, tofu: bool) -> list[Path]:
    names = [name for name in files.names_in(folder) if files.is_configuration(name) and os.path.isfile(folder / name)]
    return [folder / name for name in files.in_reading_order(names, tofu=tofu) if not name.endswith(files.OUR_OVERRIDE)]


def merged(pieces: Mapping[Path, Sequence[Piece]]) -> dict[str, Item]:
    """A module's blocks by address, each with its overrides. `pieces` has its files in the order of reading."""
    items: dict[str, Item] = {}
    for file, found in pieces.items():
        overrides = files.is_override(file.name)
        for piece in found:
            if overrides and piece.address in items:
                items[piece.address].pieces.append((file, piece))
            else:
                items.setdefault(piece.address, Item([(file, piece)]))
    return items


@functools.lru_cache(maxsize=2048)
def _pieces(data: bytes, name: str) -> Sequence[Piece]:
    lines, top = Lines(data), files.parse(data, Path(name)).body.blocks
    scoped = [inner for block in top if block.type == "check" for inner in block.children("data")]
    pieces = []
    for block in (*top, *scoped):
        if len(block.labels) == LABEL_COUNTS.get(block.type):
            start = _ADDRESS_STARTS.get(block.type, (block.type,))
            alias = [block.reference("alias")] if block.type == "provider" and block.reference("alias") else []
            address = ".".join([*start, *block.labels, *alias])
            parts = list(_Outline(address, lines, is_json=name.endswith(".json")).parts(block))
            pieces.append(Piece(address, block, digest(text_of(block)), parts))
    return pieces


@dataclass(frozen=True)
class _Outline:
    address: str
    lines: Lines
    is_json: bool

    def parts(self, block: Block) -> Iterator[Part]:
        if block.type in _HAVE_INSTANCES:
            yield self._part(block, self.address)
        for holder in (block, *block.children("lifecycle")):
            for kind in RULES:
                rules = holder.children(kind)
                for number, rule in enumerate(rules, 1):
                    yield self._part(rule, f"{kind}{f' {number}' if len(rules) > 1 else ''} of {self.address}")
        if block.type in ("resource", "data", "ephemeral", "action", "provider") and self.is_json:
            yield from self._dynamic_in_json(block, block.attributes.get("dynamic"))
        elif block.type != "check":
            sent = set(map(id, for_the_provider(block))) if block.type in ("resource", "data") else set()
            for nested in block.blocks:
                yield from self._dynamic(nested, (), "" if id(nested) in sent else "no plan shows this kind of block")

    def _dynamic(self, block: Block, path: tuple[str, ...], never_shown: str) -> Iterator[Part]:
        path = (*path, generated_type(block))
        is_dynamic = block.type == "dynamic"
        if is_dynamic:
            yield self._part(block, f"dynamic {'.'.join(path)} of {self.address}", never_shown)
        for body in block.children("content") if is_dynamic else [block]:
            for nested in body.blocks:
                yield from self._dynamic(nested, path, never_shown)

    def _dynamic_in_json(self, block: Block, dynamic: Attribute | None) -> Iterator[Part]:
        if dynamic and isinstance(dynamic.value, dict | list):
            line, why = self.lines.at(dynamic.span[0]), "JSON does not tell blocks from arguments"
            yield Part("dynamic", f"dynamic blocks of {self.address}", line, line, block, why)

    def _part(self, block: Block, name: str, never_shown: str = "") -> Part:
        line = block.line
        if self.is_json and block.type in RULES and block.attributes:
            # The rules in one JSON array all start where the array does.
            line = min(self.lines.at(found.span[0]) for found in block.attributes.values())
        return Part(block.type, name, line, self.lines.at(block.span[1]), block, never_shown)
