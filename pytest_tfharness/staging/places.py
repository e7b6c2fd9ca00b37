"""Where in a tree each of the user's paths goes.

Paths are absolute strings with their links resolved: `Path` objects cost too much among 50,000 files. A *place* is a
path as seen from the tree, so that `tree + place` is the copy.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# An inline stack is staged as if it came from here.
INLINE = "/.inline"
# Where the work tree goes while a checkout has its place.
WORK_TREE = "/.work-tree"


def ancestors(path: str) -> Iterator[str]:
    while path != "/":
        path = os.path.dirname(path)
        yield path


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@dataclass(frozen=True)
class Places:
    """A path is its own place, unless `moves` pairs a folder that holds it with another. The first pair counts."""

    moves: tuple[tuple[str, str], ...] = ()

    def place(self, path: str) -> str:
        return _moved(path, self.moves)

    def source(self, place: str) -> str:
        return _moved(place, ((new, old) for old, new in self.moves))

    def route(self, folder: str, target: str) -> str:
        """The relative path from the copy of `folder` to that of `target`."""
        return os.path.relpath(self.place(target), self.place(folder))


def _moved(path: str, moves: Iterable[tuple[str, str]]) -> str:
    for old, new in moves:
        if within(path, old):
            return new + path[len(old) :]
    return path
