"""Finds many strings in a text, at a cost that depends on the text and hardly on how many they are.

An Aho-Corasick automaton would have to be built again for each secret that is learnt, and finds only whole strings.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable, Iterator

# No spelling is shorter.
EDGE = 4
_HEAD = 8
# Up to this many edges, a search for each is quicker than a look-up at each place in the text.
_FEW = 48
# The pieces of a longer spelling would take too much memory to list.
_LONGEST_LISTED = 256
# Up to this many pieces, a search of the longer spellings for each is quicker than cutting those up.
_FEW_PIECES = 200


class Spellings:
    """An index of the spellings of secrets. One thread may add to it while others search."""

    def __init__(self) -> None:
        self.members: set[str] = set()
        self._longest = 0
        # The first and the last `EDGE` characters of each.
        self._edges: set[str] = set()
        self._firsts: set[str] = set()
        self._lasts: set[str] = set()
        # The lengths of the spellings, by their first `_HEAD` characters, or for shorter ones their first `EDGE`.
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._sorted: list[str] = []
        self._sorted_backwards: list[str] = []
        self._short: list[str] = []
        self._long: list[str] = []
        # By the length of a piece: how many of `_short` have been cut up, and their pieces.
        self._pieces: dict[int, tuple[int, set[str]]] = {}

    def add(self, spellings: set[str]) -> None:
        self._sorted = _merged(self._sorted, list(spellings))
        self._sorted_backwards = _merged(self._sorted_backwards, [spelling[::-1] for spelling in spellings])
        for spelling in spellings:
            head = spelling[: _HEAD if len(spelling) >= _HEAD else EDGE]
            if len(spelling) not in (lengths := self._lengths.get(head, ())):
                self._lengths[head] = (*lengths, len(spelling))
            (self._short if len(spelling) <= _LONGEST_LISTED else self._long).append(spelling)
        self._longest = max(self._longest, max(map(len, spellings), default=0))
        firsts, lasts = {spelling[:EDGE] for spelling in spellings}, {spelling[-EDGE:] for spelling in spellings}
        self._firsts |= firsts
        self._lasts |= lasts
        self._edges.update(firsts, lasts)
        self.members |= spellings

    def edges_in(self, text: str) -> list[int]:
        """The places where a spelling's first or last `EDGE` characters may be, in no order."""
        edges = self._edges
        if len(edges) > _FEW:
            return [at for at in range(len(text) - EDGE + 1) if text[at : at + EDGE] in edges]
        return [at for edge in tuple(edges) if edge in text for at in _places(edge, text)]

    def whole(self, text: str, edges: Iterable[int]) -> Iterator[tuple[int, int]]:
        """The start and the end of each spelling in `text`, even where they overlap."""
        for at in edges:
            if text[at : at + EDGE] in self._firsts:
                for head in {text[at : at + _HEAD], text[at : at + EDGE]}:
                    for length in self._lengths.get(head, ()):
                        if at + length <= len(text) and text[at : at + length] in self.members:
                            yield at, at + length

    def one_starts_with(self, text: str, start: int, end: int) -> bool:
        if end - start > self._longest or (end - start >= EDGE and text[start : start + EDGE] not in self._firsts):
            return False
        return _has_prefix(self._sorted, text[start : min(end, start + _HEAD)]) and _has_prefix(
            self._sorted, text[start:end]
        )

    def one_ends_with(self, text: str, start: int, end: int) -> bool:
        if end - start > self._longest or (end - start >= EDGE and text[end - EDGE : end] not in self._lasts):
            return False
        return _has_prefix(self._sorted_backwards, text[max(start, end - _HEAD) : end][::-1]) and _has_prefix(
            self._sorted_backwards, text[start:end][::-1]
        )

    def held(self, pieces: set[str]) -> set[str]:
        """The pieces that occur in a spelling. Each new length costs a pass over all spellings, so use few lengths."""
        found: set[str] = set()
        for size in set(map(len, pieces)):
            done, listed = self._pieces.get(size) or (0, set())
            if fresh := self._short[done:]:
                listed.update(_pieces_of(fresh, size))
                self._pieces[size] = (done + len(fresh), listed)
            found |= pieces & listed
            if len(pieces) > _FEW_PIECES:
                found |= pieces.intersection(_pieces_of(self._long, size))
        if self._long and len(pieces) <= _FEW_PIECES:
            found.update(piece for piece in pieces if any(piece in spelling for spelling in self._long))
        return found


def _pieces_of(spellings: list[str], size: int) -> Iterator[str]:
    return (one[at : at + size] for one in spellings for at in range(len(one) - size + 1))


def _merged(ordered: list[str], more: list[str]) -> list[str]:
    if len(more) > _FEW:
        # A new list, since one that is being sorted looks empty to other threads.
        return sorted(ordered + more)
    for each in more:
        bisect.insort(ordered, each)
    return ordered


def _places(part: str, text: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) != -1:
        yield at


def _has_prefix(ordered: list[str], prefix: str) -> bool:
    at = bisect.bisect_left(ordered, prefix)
    return at < len(ordered) and ordered[at].startswith(prefix)
