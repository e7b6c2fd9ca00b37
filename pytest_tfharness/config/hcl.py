"""The native syntax, read with tree-sitter."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
import string
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_tfharness.config.syntax import Attribute, Block, Expression, InvalidSyntax, Lines, Span

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": "\t", '\\"': '"', "\\\\": "\\", "$${": "${", "%%{": "%{"}
_ESCAPE = re.compile(r'\\[nrt"\\]|\\u[0-9a-fA-F]{4}|\\U000[0-9a-fA-F]{5}|\\U0010[0-9a-fA-F]{4}|\$\$\{|%%\{')
_WRAPPERS = {"expression", "literal_value", "collection_value", "template_expr", "operation"}
_WHOLE = {"body", "attribute", "block", "comment"}
_UNCLOSED = re.compile(rb'(?:(?![$%]\{)[^"\\\n]|\\.)*(?:\n|\Z)')
_BRACKETED_KEY = re.compile(rb"(?m)^[ \t]*(?:\(.*?\)|\[.*?\]|-\d+)(?=[ \t]*=[^=>])")
_TO_ASCII = bytes(range(128)) + (string.ascii_letters * 3)[:128].encode()
_KEYWORDS = {"true": True, "false": False, "null": None}


def parse(data: bytes) -> Block:
    """The file's content. Raises `InvalidSyntax`."""
    return _Reader(data).file(_tree(data))


def variable_references(data: bytes) -> Iterator[tuple[str, Span]]:
    """Each `var.NAME` and `var["NAME"]` in an expression, with the name. A `for` can have its own `var`."""
    pending = [_tree(data)]
    while pending:
        parts = _parts(pending.pop())
        for part, following in itertools.pairwise(parts):
            if part.type == "variable_expr" and part.text == b"var" and following.type in ("get_attr", "index"):
                step = data[following.start_byte : following.end_byte].decode("utf-8", "replace")
                if name := re.fullmatch(r'\.\s*([\w-]+)|\[\s*"([\w-]+)"\s*\]', step):
                    yield name[1] or name[2], (part.start_byte, following.end_byte)
        loops = [part for part in parts if part.type in ("for_intro", "template_for_start")]
        own = [loop for loop in loops if any(p.type == "identifier" and p.text == b"var" for p in _parts(loop))]
        pending += own or parts


def _tree(data: bytes) -> Node:
    from tree_sitter import Parser

    # A parser holds state, so threads cannot share one.
    parser = Parser(_language())
    tree = parser.parse(data)
    if tree.root_node.has_error:
        tree = parser.parse(_simplified(data))
    return tree.root_node


def _simplified(data: bytes) -> bytes:
    """Valid forms that the grammar refuses, swapped for ones of the same length that it accepts."""
    # An exponent without a fraction; an object key in brackets; a heredoc marker beyond ASCII.
    data = re.sub(rb"\b\d+[eE][+-]?\d+", lambda match: b"0" * len(match[0]), data)
    data = _BRACKETED_KEY.sub(lambda match: b"x" * len(match[0]), data)
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return mark + data.removeprefix(mark).translate(_TO_ASCII)


@functools.cache
def _language() -> Language:
    import tree_sitter_hcl
    from tree_sitter import Language

    return Language(tree_sitter_hcl.language())


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _unescape(match: re.Match[str]) -> str:
    return _ESCAPES.get(match[0]) or chr(int(match[0][2:], 16))


class _Reader:
    """Turns a syntax tree into blocks. It also refuses common mistakes that the grammar, blind to line ends, allows."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._lines = Lines(data)

    def file(self, root: Node) -> Block:
        if root.has_error:
            raise self._first_error(root)
        parts = _parts(root)
        if parts and parts[0].type != "body":
            raise self._invalid(parts[0], "expected an argument or a block; a JSON file's name must end in .json")
        return self._block("", (), root, parts)

    def _first_error(self, root: Node) -> InvalidSyntax:
        node = root
        while broken := [child for child in node.children if child.has_error or child.is_missing]:
            parent, node = node, broken[0]
            if node.type == "block_end":
                return self._unclosed_string(root) or self._invalid(parent, "this block is not closed")
        if node.is_missing:
            error = self._invalid(node, "something is missing, such as a value or a closing bracket")
        else:
            # An error can span many good lines before the one that is at fault.
            rest = [child for child in node.children if child.type not in _WHOLE]
            error = self._invalid(rest[0] if rest else node, "what starts here is incomplete or out of place")
        return self._unclosed_string(root) or error

    def _unclosed_string(self, root: Node) -> InvalidSyntax | None:
        """Find a string that is not closed. The grammar lets one run on, and then blames some later line."""
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "quoted_template_start" and _UNCLOSED.match(self._data, node.end_byte):
                return self._invalid(node, "a string is not closed on its line")
            pending += reversed(node.children)
        return None

    def _invalid(self, node: Node, reason: str) -> InvalidSyntax:
        return InvalidSyntax(self._lines.at(node.start_byte), reason)

    def _text(self, node: Node) -> str:
        return self._data[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def _block(self, kind: str, labels: tuple[str, ...], node: Node, parts: list[Node]) -> Block:
        attributes: dict[str, Attribute] = {}
        blocks = []
        previous_end = None
        for item in (item for part in parts if part.type == "body" for item in _parts(part)):
            if previous_end is not None and self._data.find(b"\n", previous_end, item.start_byte) < 0:
                raise self._invalid(item, "each argument and block needs a line of its own")
            previous_end = item.end_byte
            first, *rest = _parts(item)
            name = self._text(first)
            if item.type == "block":
                names = tuple(self._label(part) for part in rest if part.type in ("identifier", "string_lit"))
                blocks.append(self._block(name, names, item, rest))
            elif name in attributes:
                raise self._invalid(item, "this argument is already set")
            elif re.fullmatch(rb"[ \t]*=[ \t\r]*\n\s*", self._data[first.end_byte : rest[-1].start_byte]):
                raise self._invalid(item, "the value must start on the line of its name")
            else:
                span = (rest[-1].start_byte, rest[-1].end_byte)
                attributes[name] = Attribute(self._value(rest[-1]), self._text(rest[-1]), span)
        line = self._lines.at(node.start_byte)
        return Block(kind, labels, attributes, tuple(blocks), line, (node.start_byte, node.end_byte))

    def _label(self, node: Node) -> str:
        return self._text(node) if node.type == "identifier" else self._string(node)

    def _string(self, node: Node) -> str:
        text = self._text(node).strip()[1:-1]
        if "\n" in text:
            raise self._invalid(node, "a string is not closed on its line")
        return _ESCAPE.sub(_unescape, text)

    def _value(self, node: Node) -> object:
        parts = _parts(node)
        while node.type in _WRAPPERS and len(parts) == 1:
            node = parts[0]
            parts = _parts(node)
        match node.type:
            case "string_lit":
                return self._string(node)
            case "bool_lit" | "null_lit":
                return _KEYWORDS[self._text(node)]
            case "numeric_lit":
                return _number(self._text(node))
            case "unary_operation" if re.fullmatch(r"-\s*[\d.eE+-]+", text := self._text(node)):
                return _number("".join(text.split()))
            case "tuple":
                return [self._value(part) for part in parts if part.type == "expression"]
            case "object":
                pairs = [_parts(part) for part in parts if part.type == "object_elem"]
                keys = [self._key(pair[0]) for pair in pairs]
                if None not in keys:
                    return {key: self._value(pair[-1]) for key, pair in zip(keys, pairs, strict=True)}
            case "heredoc_template" if not any(
                part.type in ("template_interpolation", "template_directive") for part in parts
            ):
                return _heredoc(self._text(node))
        return Expression(self._text(node))

    def _key(self, node: Node) -> str | None:
        text = self._text(node)
        if re.fullmatch(r"[\w-]+", text):
            return text
        value = self._value(node)
        return value if isinstance(value, str) else None


def _number(text: str) -> object:
    try:
        return int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        return Expression(text)


def _heredoc(text: str) -> str:
    opening, *lines, _ = text.strip().split("\n")
    if opening.startswith("<<-"):
        indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
        lines = [line[indent:] if line.strip() else line for line in lines]
    return "".join(f"{line}\n" for line in lines).replace("$${", "${").replace("%%{", "%{")
