"""The blocks and attributes of a file, the same for the native and the JSON syntax."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

Span = tuple[int, int]
# In a copy, this may take the place of the "var." of a reference, to lead it through a local value of ours.
DETOUR = "local.tfharness_var_"

# The top-level blocks that have an address, and the number of labels that each takes. The others take none.
LABEL_COUNTS = {
    **dict.fromkeys(("resource", "data", "ephemeral", "action"), 2),
    **dict.fromkeys(("module", "variable", "output", "provider", "check"), 1),
}


class InvalidSyntax(Exception):
    """`reason` never holds text from the file, which may be a secret."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(line, reason)
        self.line = line
        self.reason = reason


@dataclass(frozen=True)
class Expression:
    """A value, or a part of one, that only the engine can work out."""

    text: str


@dataclass(frozen=True)
class Attribute:
    """`value` is shared with the parse cache: give callers `plain(value)`. `span` is the value's bytes."""

    value: object
    text: str
    span: Span
    is_json: bool = False

    @property
    def reference(self) -> str:
        """The value as an address or a keyword, which JSON and old configurations put in quotes."""
        return self.value if isinstance(self.value, str) else self.text


@dataclass(frozen=True)
class Block:
    """A file is a block with no type. In JSON, `span` is the value of its last label, or else of its type."""

    type: str
    labels: tuple[str, ...]
    attributes: Mapping[str, Attribute]
    blocks: tuple[Block, ...]
    line: int
    span: Span
    file: str = ""

    def children(self, *types: str) -> list[Block]:
        return [block for block in self.blocks if block.type in types]

    def walk(self) -> Iterator[Block]:
        yield self
        for block in self.blocks:
            yield from block.walk()

    def value(self, name: str) -> object:
        return self.attributes[name].value if name in self.attributes else None

    def reference(self, name: str) -> str:
        return self.attributes[name].reference if name in self.attributes else ""

    def literal_text(self, name: str) -> str | None:
        """The attribute's string, or None if it is absent, is no string, or only the engine can work it out."""
        value = self.value(name)
        return value if isinstance(value, str) and "${" not in value else None


class Lines:
    """Finds the line of a byte."""

    def __init__(self, data: bytes) -> None:
        self._ends = [match.start() for match in re.finditer(b"\n", data)]

    def at(self, offset: int) -> int:
        return bisect_left(self._ends, offset) + 1


def edited(data: bytes, edits: Mapping[Span, bytes]) -> bytes:
    """The file with new text for each span. A span's line ends follow its text, so each line keeps its number."""
    for (start, end), text in sorted(edits.items(), reverse=True):
        line_ends = b"".join(re.findall(rb"\r?\n", data[start:end]))
        data = data[:start] + text + line_ends + data[end:]
    return data


def removal(data: bytes, name: str, attribute: Attribute) -> tuple[Span, bytes]:
    """The edit that takes an argument out of its block."""
    start = data.rindex((f'"{name}"' if attribute.is_json else name).encode(), 0, attribute.span[0])
    # In JSON a property named "//" is a comment, so the commas can stay.
    return (start, attribute.span[1]), b'"//": ""' if attribute.is_json else b""


def as_written(text: str) -> str:
    """Text from a copy, with its references to variables as the user has them."""
    return text.replace(DETOUR, "var.")


def is_literal(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(is_literal, value.values()))
    if isinstance(value, list):
        return all(map(is_literal, value))
    return not isinstance(value, Expression)


def plain(value: object) -> object:
    """A copy of the value, with None for each part that is not a literal."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return None if isinstance(value, Expression) else value


def quote(text: str) -> str:
    """A string that HCL 1 and 2 both read back as exactly `text`."""
    # "$${" is no use: HCL 1 lacks it, and HCL 2 misreads it after another "$".
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]|[$%](?=[$%]*\{)', lambda match: f"\\u{ord(match[0]):04x}", text)
    return f'"{escaped}"'
