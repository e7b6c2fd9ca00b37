"""The JSON syntax, read with the positions and repeated keys that `json` drops."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_tfharness.config.syntax import LABEL_COUNTS, Attribute, Block, InvalidSyntax, Lines, Span

_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[{}\[\]]|[\w.+-]+')

# JSON does not mark blocks.
# For each kind of file or block that we look into: its nested blocks, and their number of labels.
_NESTED: Mapping[str, Mapping[str, int]] = {
    "test": {"run": 1, "provider": 1, "variable": 1, "variables": 0, "override_module": 0},
    "run": {"module": 0, "variables": 0, "assert": 0, "override_module": 0, "plan_options": 0},
    "configuration": {**LABEL_COUNTS, "terraform": 0, "import": 0, "moved": 0, "removed": 0, "locals": 0},
    "terraform": {"backend": 1, "cloud": 0, "required_providers": 0, "encryption": 0},
    "resource": {"lifecycle": 0, "provisioner": 1},
    "removed": {"lifecycle": 0, "provisioner": 1},
    "data": {"lifecycle": 0},
    "ephemeral": {"lifecycle": 0},
    "lifecycle": {"precondition": 0, "postcondition": 0},
    "variable": {"validation": 0},
    "output": {"precondition": 0},
    "check": {"data": 2, "assert": 0},
}


@dataclass(frozen=True)
class _Node:
    kind: bytes
    span: Span
    items: list[_Node]


def parse(data: bytes, kind: str) -> Block:
    """The content of a "configuration", "test" or "variables" file. Raises `InvalidSyntax`."""
    try:
        json.loads(data.decode("utf-8-sig", "replace"), parse_int=str)
    except json.JSONDecodeError as error:
        raise InvalidSyntax(error.lineno, error.msg.lower().removesuffix(" at").removesuffix(" starting")) from None
    tokens = _TOKEN.finditer(data)
    root = _node(next(tokens), tokens)
    reader = _Reader(data)
    return reader.block("", (), root, root.span, 1, _NESTED.get(kind, {}))


def _node(first: re.Match[bytes], tokens: Iterator[re.Match[bytes]]) -> _Node:
    last, items = first, []
    if first[0] in (b"{", b"["):
        while (last := next(tokens))[0] not in (b"}", b"]"):
            items.append(_node(last, tokens))
    return _Node(first[0][:1], (first.start(), last.end()), items)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._lines = Lines(data)

    def block(
        self,
        kind: str,
        labels: tuple[str, ...],
        node: _Node,
        span: Span,
        line: int,
        nested: Mapping[str, int],
    ) -> Block:
        attributes = {}
        blocks: list[Block] = []
        for name, at, value in self._properties(node):
            if name in nested:
                blocks += [
                    self.block(name, names, body, whole, start, _NESTED.get(name, {}))
                    for names, start, whole, body in self._bodies(value, nested[name], (), at)
                ]
            elif name != "//":
                text = self._text(value)
                attributes[name] = Attribute(json.loads(text, parse_int=_integer), text, value.span, is_json=True)
        return Block(kind, labels, attributes, tuple(blocks), line, span)

    def _bodies(
        self, node: _Node, depth: int, labels: tuple[str, ...], line: int
    ) -> Iterator[tuple[tuple[str, ...], int, Span, _Node]]:
        if depth:
            for label, at, value in self._properties(node):
                yield from self._bodies(value, depth - 1, (*labels, label), at)
        elif node.kind != b"n":
            for body in node.items if node.kind == b"[" else [node]:
                yield labels, line, node.span, body

    def _properties(self, node: _Node) -> Iterator[tuple[str, int, _Node]]:
        for part in node.items if node.kind == b"[" else [node]:
            if part.kind not in (b"{", b"n"):
                raise InvalidSyntax(self._lines.at(part.span[0]), "expected an object")
            for key, value in zip(part.items[::2], part.items[1::2], strict=True):
                yield json.loads(self._text(key)), self._lines.at(key.span[0]), value

    def _text(self, node: _Node) -> str:
        return self._data[slice(*node.span)].decode("utf-8", "replace")


def _integer(text: str) -> int | float:
    try:
        return int(text)
    except ValueError:  # Python refuses thousands of digits.
        return float(text)
