"""The dependency lock file: which release of each provider it asks for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import Block, quote
from pytest_tfharness.model.errors import UsageError


@dataclass(frozen=True)
class Pin:
    """A hash that starts with `h1:` is of a package's files, and one with `zh:` is of the archive that they came in."""

    version: str
    hashes: frozenset[str]

    @property
    def archives(self) -> list[str]:
        return sorted(found for found in self.hashes if found.startswith("zh:"))


def pins_in(text: str | None) -> dict[str, Pin] | None:
    """By the provider's address. None if the text does not parse, which the engine explains best."""
    try:
        blocks = list(_providers(_encoded(text or "")))
    except UsageError:
        return None
    pins = {}
    for block in blocks:
        hashes = block.value("hashes")
        listed = frozenset(map(str, hashes)) if isinstance(hashes, list | tuple) else frozenset()
        pins[block.labels[0]] = Pin(str(block.value("version")), listed)
    return pins


def with_hash(text: str, address: str, added: str) -> str:
    """Adds to the hashes of a provider that has some."""
    data = _encoded(text)
    block = next(block for block in _providers(data) if block.labels[0] == address)
    start = data.index(b"[", block.attributes["hashes"].span[0]) + 1
    return (data[:start] + f"\n    {quote(added)},".encode() + data[start:]).decode("utf-8", "surrogateescape")


def _providers(data: bytes) -> Iterator[Block]:
    blocks = files.parse(data, Path(files.LOCK_FILE)).body.children("provider") if data else []
    return (block for block in blocks if block.labels)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
