"""The values in a module, each as text, alike for the native and the JSON syntax."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block, Expression

# A pattern for what may stand between a function's name and its arguments: white space and comments.
GAP = r"(?:\s|/\*(?s:.*?)\*/|(?:#|//).*)*+"


@dataclass(frozen=True)
class Value:
    block: Block
    """The outermost block that holds it."""
    name: str
    """Its argument, or its key in an object."""
    text: str
    """A string is in quotes, with its escapes undone."""


def values_in(module: Module) -> Iterator[Value]:
    """Lists and objects are taken apart. The state's path and the literal sources of code are left out."""
    for outer in module.blocks:
        for block in outer.walk():
            if block.type == "required_providers" or (block.type, block.labels) == ("backend", ("local",)):
                continue
            for name, attribute in block.attributes.items():
                is_literal = isinstance(attribute.value, str) and "${" not in attribute.text
                if not (is_literal and (block.type, name) == ("module", "source")):
                    yield from _leaves(outer, name, attribute.value)


def _leaves(block: Block, name: str, value: object) -> Iterator[Value]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield Value(block, "", f'"{key}"')
            yield from _leaves(block, key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(block, name, item)
    elif isinstance(value, Expression):
        yield Value(block, name, value.text)
    elif isinstance(value, str):
        yield Value(block, name, f'"{value}"')
