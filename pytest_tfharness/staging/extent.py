"""How much is copied for a stack, and the most that may be."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from pytest_tfharness.config.files import is_engine_input, names_in
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.exclusions import Exclusions
from pytest_tfharness.staging.listing import Listing, Size, TooLarge
from pytest_tfharness.staging.places import Places, ancestors, within
from pytest_tfharness.staging.project import is_common, surroundings
from pytest_tfharness.staging.reach import Reach

LIMIT = Size(entries=1_000_000, bytes=20 * 10**9)
# What a confined stack cannot read is there only for the test to look at, so it is copied only while that is quick.
_EXTRAS = Size(entries=500, bytes=32 * 10**6)
_LARGEST_SHOWN = 5


def list_copy(reach: Reach, places: Places, exclusions: Exclusions) -> Listing:
    listing, root = Listing(places, exclusions, LIMIT), exclusions.root
    listing.add_folder(root)
    modules = {folder for path in reach.modules if (folder := listing.add_route(path)) and os.path.isdir(folder)}
    try:
        if reach.reason:
            listing.add(surroundings(modules, reach.climb))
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
