"""How much is copied for a stack, the most that may be, and the steps that making and widening a copy share."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_tfharness.config.files import LOCK_FILE, OUR_OVERRIDE, is_engine_input, names_in
from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import copying, git
from pytest_tfharness.staging.exclusions import Exclusions
from pytest_tfharness.staging.listing import Listing, Size, TooLarge
from pytest_tfharness.staging.places import INLINE, Places, ancestors, within
from pytest_tfharness.staging.project import is_common, project_parts
from pytest_tfharness.staging.reach import Reach

_OUR_FILES = (".terraform", "terraform.tfstate*", "errored.tfstate", ".*.lock.info", f"*{OUR_OVERRIDE}", ".tfharness-*")
LIMIT = Size(entries=1_000_000, bytes=20 * 10**9)
# What a confined stack cannot read is there only for the test to look at, so it is copied only while that is quick.
_EXTRAS = Size(entries=500, bytes=32 * 10**6)
_LARGEST_SHOWN = 5


@dataclass(frozen=True)
class CopyPlan:
    """What was decided about a copy. `root` is the stack's own folder."""

    root: str
    tofu: bool
    places: Places
    exclusions: Exclusions
    home: Home | None
    reach: Reach
    rewritten: frozenset[str] = frozenset()
    """The files in which a module call was changed."""
    roots: tuple[str, ...] = ()
    """The folders where the test's stacks are looked for, such as pytest's rootdir."""

    @property
    def _former_place(self) -> str | None:
        """Where the root would be, if `folder=` gives it another name."""
        place = self.places.place(self.root)
        former = os.path.join(os.path.dirname(place), os.path.basename(self.root))
        return None if former == place or within(place, INLINE) else former

    def list_copy(self) -> Listing:
        listing = _list_reach(self.reach, self.places, self.exclusions, self.roots)
        log.debug("copying %d entries for %s: %s", listing.entries, self.root, self.reach.reason or "it is confined")
        if self._former_place:
            # Paths that come back into the stack by its own name still lead there.
            listing.add_alias(self._former_place, os.path.basename(self.places.place(self.root)))
        return listing

    def finish_folders(self, tree: str, listing: Listing, places: Iterable[str]) -> None:
        root = self.places.place(self.root)
        for place in sorted(set(places) - {"/"}, reverse=True):
            copying.finish_folder(listing.folders[place], tree + place, writable=place == root)

    def prepare_repositories(self, tree: str, listing: Listing, earlier: Mapping[str, Collection[str]]) -> None:
        """Make each repository that was not placed `earlier` refer only to the copy, and hide what staging did."""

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
                git.prepare_copy(top, tree, self.places, altered=sorted(own), ours=ignored)


def _git_sees(path: str) -> bool:
    """Whether `git status` could show the original: it is there, and is no socket or device."""
    return os.path.islink(path) or os.path.isfile(path) or os.path.isdir(path)


def _list_reach(reach: Reach, places: Places, exclusions: Exclusions, roots: Sequence[str]) -> Listing:
    """All that the stack can reach, and the rest of its modules' folders as far as they are small."""
    listing, root = Listing(places, exclusions, LIMIT), exclusions.root
    listing.add_folder(root)
    modules = {folder for path in reach.modules if (folder := listing.add_route(path)) and os.path.isdir(folder)}
    try:
        if reach.reason:
            listing.add(project_parts(modules, reach.climb, roots))
        inputs = [f"{folder}/{name}" for folder in modules for name in names_in(folder) if is_engine_input(name)]
        common = {path for path in reach.paths if os.path.isdir(path) and is_common(os.path.realpath(path))}
        listing.add(sorted({*reach.paths, *filter(os.path.isfile, inputs)} - common))
        for path in sorted(common):
            listing.add_route(path)
            listing.add_files(path)
        rest = [folder for folder in sorted(modules) if not listing.add_folder(folder).is_whole]
        _add_extras(listing, sorted(rest, key=lambda folder: folder != root), exclusions)
    except TooLarge:
        raise _refusal(listing, root, reach.reason) from None
    return listing


def _add_extras(listing: Listing, modules: Sequence[str], exclusions: Exclusions) -> None:
    room = _EXTRAS
    for module in modules:
        choices: list[Callable[[Listing], None]] = [partial(Listing.add_files, folder=module)]
        if not is_common(module):
            choices.insert(0, partial(Listing.add, paths=[module], tools=False))
        for add in choices:
            trial = Listing(listing.places, exclusions, room)
            with swallowed(TooLarge):
                add(trial)
                add(listing)
                room = Size(room.entries - trial.entries, room.bytes - trial.bytes)
                break


def _refusal(listing: Listing, root: str, reason: str) -> UsageError:
    by_count = listing.entries > LIMIT.entries
    weights: Counter[str] = Counter()
    for folder in listing.folders.values():
        for path in (folder.source, *ancestors(folder.source)):
            weights[path] += folder.count if by_count else folder.size
    # What holds the stack cannot be left out, but each of its entries can.
    holders = {root, *ancestors(root)} | {folder.source for folder in listing.folders.values() if not folder.is_whole}
    for folder in listing.folders.values():
        if folder.source in holders and not by_count:
            for name in folder.entries:
                with swallowed(OSError):
                    weights[os.path.join(folder.source, name)] = os.lstat(os.path.join(folder.source, name)).st_size
    largest = [
        (os.path.relpath(path, root), weight)
        for path, weight in weights.most_common()
        if weight and os.path.dirname(path) in holders and path not in holders and not within(root, path)
    ][:_LARGEST_SHOWN]
    show = "{:,} files".format if by_count else _in_bytes
    found = f"over {LIMIT.entries:,} files" if by_count else _in_bytes(listing.bytes)
    limit = f"{LIMIT.entries:,} files and {_in_bytes(LIMIT.bytes)}"
    lines = [f"the copy of {root} would hold {found}. The limit is {limit}."]
    if reason:
        lines.append(f"  It takes in the whole project, because {reason}.")
    lines.append("  The largest parts, as far as they were counted:")
    lines += [f"    {show(weight):>15}  {path}" for path, weight in largest]
    example = largest[0][0] if largest else "../data"
    lines.append(f'  Leave out what the stack does not need, as in exclude=["{example}"].')
    return UsageError("\n".join(lines))


def _in_bytes(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}".replace(".0 ", " ")
    return f"{size} bytes"
