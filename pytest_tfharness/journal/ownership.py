"""Whose each object in a state is. An object is ours only with proof.

The proof is that a command of ours created it. It follows the object through moves, updates and being deposed.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pytest_tfharness.journal.evidence import Evidence, reported_id
from pytest_tfharness.model.state import State, stored_objects

# "imported" came by the test's wish, "foreign" is another party's, and "doubtful" may be ours without proof.
Owner = Literal["ours", "imported", "foreign", "doubtful"]

# An id is often a name, which recurs in each region and account.
LOCATING = ("id", "arn", "self_link", "region", "location", "project", "zone")


@dataclass(frozen=True)
class Tracked:
    """One object in a state. `content` is a digest of all its attributes, and `mark` of those that say which it is."""

    address: str
    type: str
    owner: Owner
    id: str = ""
    mark: str = ""
    content: str = ""
    provider: str = ""
    # The key of a deposed object.
    deposed: str = ""
    tainted: bool = False

    def __str__(self) -> str:
        return f"{self.type} {self.id or self.address}"

    def is_same(self, other: Tracked) -> bool:
        """An object from format 1 has no mark, only an id."""
        return self.type == other.type and (self.mark == other.mark if self.mark else self.id == other.id)


def observe(state: State) -> Iterator[Tracked]:
    """The state's objects, with no owner worked out yet."""
    for address, block, instance in stored_objects(state):
        attributes = instance.get("attributes") or instance.get("attributes_flat") or {}
        id = attributes.get("id")
        yield Tracked(
            address=address,
            type=block["type"],
            owner="doubtful",
            id=str(id) if id else "",
            mark=mark_of(attributes),
            content=_digest(attributes),
            provider=block.get("provider", ""),
            deposed=instance.get("deposed", ""),
            tainted=instance.get("status") == "tainted",
        )


def mark_of(attributes: Mapping[str, object]) -> str:
    return _digest([attributes.get(name) for name in LOCATING] if attributes.get("id") else attributes)


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=10).hexdigest()


class Attribution:
    """Gives each object of a state an owner, from those that were there before and the evidence since.

    `returning` are objects of ours that have left the state, and are ours again if they come back.
    """

    def __init__(
        self,
        before: Sequence[Tracked],
        state: State,
        evidence: Evidence,
        returning: Sequence[Tracked],
        *,
        private: bool,
    ) -> None:
        self._evidence = evidence
        self._returning = returning
        self._private = private
        # A move that was planned and never saved did not happen.
        self._moves = {old: new for old, new in evidence.moves.items() if new in state}
        # The earlier objects that have no match in the state yet, by the address and deposed key they should now have.
        self._unclaimed = {(self._moves.get(was.address, was.address), was.deposed): was for was in before}
        self.objects: list[Tracked] = []
        # The earlier address of each that has moved with no plan saying so, as by `state mv`.
        self.moved_from: dict[str, str] = {}
        # A deposed object goes first, to claim what was at its address before the one that replaced it.
        waiting = self._apply(self._by_place, sorted(observe(state), key=lambda found: not found.deposed))
        self._by_mark: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for place, was in self._unclaimed.items():
            self._by_mark[was.type, was.mark].append(place)
        waiting = self._apply(self._by_likeness, waiting)
        waiting = self._apply(self._by_address, waiting)
        # What left without being deleted may be any newcomer, moved and changed at once.
        self._left_undeleted = {
            (was.type, was.owner) for (address, _), was in self._unclaimed.items() if address not in evidence.deleted
        }
        # Those that are neither an object that was there before, nor known to be created.
        self.newcomers = [replace(found, owner=self._newcomer(found)) for found in waiting]
        self.objects += self.newcomers

    @property
    def vanished(self) -> list[Tracked]:
        return list(self._unclaimed.values())

    def _apply(self, rule: Callable[[Tracked], Owner | None], objects: list[Tracked]) -> list[Tracked]:
        """Give each object the owner that the rule says, and return those that it says nothing of."""
        undecided = []
        for found in objects:
            if owner := rule(found):
                self.objects.append(replace(found, owner=owner))
            else:
                undecided.append(found)
        return undecided

    def _by_place(self, found: Tracked) -> Owner | None:
        """It was created there, or it is still there."""
        was = self._unclaimed.get((found.address, found.deposed))
        same = was is not None and was.is_same(found)
        creations = [] if found.deposed else self._evidence.created.get(found.address, [])
        for event in creations:
            # Only we write a private state, so there it is enough that this is not the predecessor, in a stale state.
            named = reported_id(event) in (None, found.id)
            if event.type == "apply_complete" and (named or (self._private and not same)):
                return "ours"
            # A create that failed halfway leaves a tainted object. One that left nothing restores its predecessor.
            if event.type != "apply_complete" and found.tainted and not (was and same and was.tainted):
                return "ours"
        if not was or not same:
            return None
        return self._unclaimed.pop((found.address, found.deposed)).owner

    def _by_likeness(self, found: Tracked) -> Owner | None:
        """It has moved, or has been deposed, and is otherwise unchanged."""
        places = [place for place in self._by_mark.get((found.type, found.mark), ()) if place in self._unclaimed]
        here = [place for place in places if place[0] == found.address]
        if not here:
            places = [place for place in places if place[0] not in self._evidence.deleted]
        if not places:
            return None
        owners = {self._unclaimed[place].owner for place in here or places}
        was = self._unclaimed.pop((here or places)[0])
        if not here:
            self.moved_from[found.address] = was.address
        # With no move on record, an import of its namesake looks just the same.
        if not here and "ours" in owners and not self._evidence.supplied and self._may_be_imported(found):
            return "doubtful"
        return owners.pop() if len(owners) == 1 else "doubtful"

    def _by_address(self, found: Tracked) -> Owner | None:
        """Something else was at its address: the same object before a change, or one that it has replaced."""
        evidence = self._evidence
        if evidence.supplied or (was := self._unclaimed.pop((found.address, ""), None)) is None:
            return None
        if evidence.witnessed:
            return was.owner if self._private or evidence.ok or found.address in evidence.touched else "doubtful"
        if was.owner == "foreign":
            return "foreign"
        by_us = self._private and evidence.unseen_creates and not self._may_be_imported(found)
        return "ours" if by_us and was.owner == "ours" else "doubtful"

    def _newcomer(self, found: Tracked) -> Owner:
        evidence = self._evidence
        returned = any(was.is_same(found) and was.provider in ("", found.provider) for was in self._returning)
        if returned or found.address in evidence.known_ours or (found.address, found.id) in evidence.lost:
            return "ours"
        if evidence.supplied:
            return "imported"
        if (import_id := evidence.import_id(found.address)) is not None:
            return "imported" if evidence.witnessed or (import_id and import_id == found.id) else "doubtful"
        # A `moved` block can change an object's type too.
        suspects = {owner for kind, owner in self._left_undeleted if kind == found.type or not evidence.witnessed}
        if self._private:
            explained = evidence.may_have_created(found.address) or (evidence.witnessed and suspects)
            return "ours" if explained and suspects <= {"ours"} else "doubtful"
        unexplained = evidence.may_have_created(found.address) or suspects - {"foreign"}
        return "doubtful" if unexplained else "foreign"

    def _may_be_imported(self, found: Tracked) -> bool:
        return self._evidence.import_id(found.address) is not None
