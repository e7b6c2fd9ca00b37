"""What was decided about a copy, and the steps that making it and widening it share."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from pytest_tfharness.config.files import LOCK_FILE, OUR_OVERRIDE
from pytest_tfharness.debug import log
from pytest_tfharness.engine.home import Home
from pytest_tfharness.staging import copying, extent, git
from pytest_tfharness.staging.exclusions import Exclusions
from pytest_tfharness.staging.listing import Listing
from pytest_tfharness.staging.places import INLINE, Places, within
from pytest_tfharness.staging.reach import Reach

_OUR_FILES = (".terraform", "terraform.tfstate*", "errored.tfstate", ".*.lock.info", f"*{OUR_OVERRIDE}", ".tfharness-*")


@dataclass(frozen=True)
class CopyPlan:
    root: str
    tofu: bool
    places: Places
    exclusions: Exclusions
    home: Home | None
    reach: Reach
    rewritten: frozenset[str] = frozenset()
    """The files in which a module call was changed."""

    @property
    def _former_place(self) -> str | None:
        """Where the root would be, if `folder=` gives it another name."""
        place = self.places.place(self.root)
        former = os.path.join(os.path.dirname(place), os.path.basename(self.root))
        return None if former == place or within(place, INLINE) else former

    def list_copy(self) -> Listing:
        listing = extent.list_copy(self.reach, self.places, self.exclusions)
        log.debug("copying %d entries for %s: %s", listing.entries, self.root, self.reach.reason or "it is confined")
        if self._former_place:
            # Paths that come back into the stack by its own name still lead there.
            listing.add_alias(self._former_place, os.path.basename(self.places.place(self.root)))
        return listing

    def finish_folders(self, tree: str, listing: Listing, places: Iterable[str]) -> None:
        root = self.places.place(self.root)
        for place in sorted(set(places) - {"/"}, reverse=True):
            copying.finish_folder(listing.folders[place], tree + place, writable=place == root)

    def settle_repositories(self, tree: str, listing: Listing, earlier: Mapping[str, Collection[str]]) -> None:
        """Turn inward the repositories that were not placed `earlier`, and hide from them what staging did."""

        def is_new(path: str) -> bool:
            folder, name = os.path.split(place := self.places.place(path))
            return place not in earlier and name not in earlier.get(folder, ())

        for pointer in listing.pointers:
            if is_new(pointer.file):
                git.repoint(pointer, tree, self.places)
        lock = os.path.join(self.root, LOCK_FILE)
        altered = {*listing.altered, *self.rewritten, lock}
        # Innermost first: a path belongs to the nearest repository.
        for top in sorted(listing.repositories, reverse=True):
            own = {path for path in altered if within(path, top) and path != top}
            altered -= own
            ignored = [git.ignore_pattern(self.places.route(top, path)) for path in own if not _git_sees(path)]
            if lock in own:
                relative = self.places.route(top, self.root)
                ignored += [git.ignore_pattern(relative, glob) for glob in _OUR_FILES]
                if self._former_place and top != self.root:
                    own.add(self.root)
                    ignored += map(git.ignore_pattern, (relative, os.path.relpath(self.root, top)))
            if is_new(f"{top}/.git"):
                git.settle(top, tree, self.places, altered=sorted(own), ours=ignored)


def _git_sees(path: str) -> bool:
    """Whether `git status` could show the original: it is there, and is no socket or device."""
    return os.path.islink(path) or os.path.isfile(path) or os.path.isdir(path)
