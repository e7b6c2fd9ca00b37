"""How an item that is no Python test says which stacks its result rests on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import pytest


class Stacks(Sequence[Path]):
    """Root modules, with the local folders that stand for the sources that they call, as in `module_sources=`.

    `folders` is gone through only when somebody asks, so it may be a generator that is slow.
    """

    def __init__(self, folders: Iterable[Path], module_sources: Mapping[str, Path] = {}) -> None:
        self._given = folders
        self.module_sources = dict(module_sources)

    @cached_property
    def _folders(self) -> tuple[Path, ...]:
        return tuple(self._given)

    def __getitem__(self, index):  # type: ignore[no-untyped-def]
        return self._folders[index]

    def __iter__(self) -> Iterator[Path]:
        return iter(self._folders)

    def __len__(self) -> int:
        return len(self._folders)


STACKS = pytest.StashKey[Sequence[Path]]()
"""In an item's stash, from its collection on: the absolute folders of the root modules that it runs or reads.

A plain list will do. `Stacks` adds module sources. The item's conftest.py files and `tf_defaults` need not be named.
"""
