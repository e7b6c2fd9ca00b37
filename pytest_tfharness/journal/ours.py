"""Whether the object or the file that a create would overwrite is one that this run made."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path

from pytest_tfharness.journal.claims import FileClaims
from pytest_tfharness.journal.created import Created, Creator
from pytest_tfharness.journal.ownership import LOCATING
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import Attributes, text_at
from pytest_tfharness.resource_types.facts import Overwrite, ProviderFacts

# A value of such an attribute means one object, whichever account or region it is used from.
_UNIQUE = ("id", "arn", "url", "self_link")


class Ours:
    """Serves one command. `others` reads the run's other workspaces afresh, since they go on working meanwhile."""

    def __init__(self, own: Creator, others: Callable[[], Iterator[Creator]]) -> None:
        self._own = own
        self._others = others
        self._claims = FileClaims(own.folder)
        # A thousand objects may name one bucket.
        self._parents: dict[tuple[tuple[str, ...], str], list[dict[str, str]]] = {}

    def parents(self, facts: ProviderFacts, paths: tuple[str, ...], value: str) -> list[dict[str, str]]:
        """For each object of ours that has this value at one of the paths: the scopes in which the value means it."""
        if known := self._parents.get((paths, value)):
            return known
        named = [path.split(".", 1) for path in paths]
        found = self._parents[paths, value] = [
            {} if attribute.endswith(_UNIQUE) and "project" not in each.attributes else _scopes(facts, each.attributes)
            for each in self._created({kind for kind, _ in named})
            for kind, attribute in named
            if kind == each.type and value == text_at(each.attributes, attribute if len(each.attributes) > 1 else "id")
        ]
        return found

    def forget_parents(self) -> None:
        self._parents = {}

    def has_object(self, kind: str, named_by: Mapping[str, str], found: Attributes) -> bool:
        """Whether we created `found`, which the provider read. `named_by` has the planned attributes that led to it."""
        return any(_is_same(each.attributes, named_by, found) for each in self._created({kind}))

    def claim_file(self, kind: str, root: Path, name: str) -> Path | None:
        """Note that the file is about to be written. If it is somebody else's, returns where it really is instead."""
        from pytest_tfharness.resource_types.local_files import NEVER_DELETED

        path = root / name
        # A write follows a link, and a delete removes the link itself.
        places = dict.fromkeys([_real(path), _real(path.parent) / path.name])
        outside = [place for place in places if not place.is_relative_to(_real(self._own.folder))]
        for place in outside:
            # One of our other workspaces may have deleted it, with its claim, since we saw it.
            if os.path.lexists(place) and not self._has_file(place) and os.path.lexists(place):
                return place
        for place in outside:
            self._claims.add(place, left_by_provider=kind in NEVER_DELETED)
        return None

    def _has_file(self, path: Path) -> bool:
        if any(FileClaims(creator.folder).has(path) for creator in self._creators()):
            return True
        # What an earlier release or `destroy_imported` let a workspace write has no claim.
        rows: Mapping[str, Overwrite] = facts_of("local").overwrites
        names = ((each.root, text_at(each.attributes, rows[each.type].file)) for each in self._created(rows))
        read = [(each, rows.get(f"data.{each.type}")) for each in (self._own.state or {}).values()]
        own_root = self._own.folder / self._own.entry.root
        written = [(own_root, text_at(each, row.file)) for each, row in read if row and each.mode == "data"]
        return any(name and _real(root / name) == path for root, name in chain(written, names))

    def _creators(self) -> Iterator[Creator]:
        yield self._own
        yield from self._others()

    def _created(self, types: Collection[str]) -> Iterator[Created]:
        return (each for creator in self._creators() for each in creator.created(types))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _scopes(facts: ProviderFacts, attributes: Attributes) -> dict[str, str]:
    paths = text_at(attributes, "arn") or text_at(attributes, "id")
    return {name: match[1] for name, pattern in facts.scopes.items() if (match := re.search(pattern, paths))}


def _is_same(ours: Attributes, named_by: Mapping[str, str], found: Attributes) -> bool:
    """An import may give an object another id than its create did, so the id counts only if nothing else is known."""
    if any(ours.get(name) and found.get(name) and ours[name] != found[name] for name in LOCATING if name != "id"):
        return False
    if len(ours) == 1:
        return ours.get("id") == found.get("id")
    return all(text_at(ours, path) == value for path, value in named_by.items())
