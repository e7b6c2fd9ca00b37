"""Leads the root module's references to some variables through local values. Every line keeps its number."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from pytest_tfharness.config import files, hcl
from pytest_tfharness.config.outline import files_read
from pytest_tfharness.config.syntax import DETOUR, Block, Span, edited
from pytest_tfharness.config.writing import write_file

# Each local in it is just its variable, so a teardown, which has no command's overrides, knows them all.
LOCALS_FILE = "tfharness_unknowns.tf"
_JSON_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"')


def local_for(variable: str) -> str:
    return DETOUR.removeprefix("local.") + variable


def set_detours(root: Path, tree: Path, names: Collection[str], *, tofu: bool) -> None:
    """Those of any other variable are undone."""
    for path in files_read(root, tofu=tofu):
        if path.name != LOCALS_FILE:
            data = path.read_bytes()
            if (new := detoured(data.replace(DETOUR.encode(), b"var."), path, names)) != data:
                write_file(path, new, tree)
    if names:
        lines = "".join(f"  {local_for(name)} = var.{name}\n" for name in sorted(names))
        write_file(root / LOCALS_FILE, f"locals {{\n{lines}}}\n".encode(), tree)
    else:
        (root / LOCALS_FILE).unlink(missing_ok=True)


def detoured(data: bytes, path: Path, names: Collection[str]) -> bytes:
    if not names or b"var" not in data:
        return data
    spared = list(_read_before_a_plan(files.parse(data, path).body))
    edits = _in_json(data, names) if path.name.endswith(".json") else _in_native(data, names)
    return edited(data, {span: text for span, text in edits if not any(a <= span[0] < b for a, b in spared)})


def _read_before_a_plan(body: Block) -> Iterator[Span]:
    """The places where the engine takes no local value, or only one that it can work out at once."""
    for block in body.blocks:
        if block.type in ("variable", "terraform"):
            yield block.span
        elif block.type == "module":
            yield from (found.span for name, found in block.attributes.items() if name in ("source", "version"))


def _in_native(data: bytes, names: Collection[str]) -> Iterator[tuple[Span, bytes]]:
    return ((span, f"{DETOUR}{name}".encode()) for name, span in hcl.variable_references(data) if name in names)


def _in_json(data: bytes, names: Collection[str]) -> Iterator[tuple[Span, bytes]]:
    """Each string is a template, as the body of a heredoc is."""
    start, end = b"x = <<TFHARNESS\n", b"\nTFHARNESS\n"
    for string in _JSON_STRING.finditer(data):
        if b"var" in string[0]:
            heredoc = start + json.loads(string[0]).encode("utf-8", "replace") + end
            if edits := dict(_in_native(heredoc, names)):
                yield string.span(), json.dumps(edited(heredoc, edits)[len(start) : -len(end)].decode()).encode()
