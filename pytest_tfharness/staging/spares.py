"""Spares: large copies that are kept in the cache between tests, so that a later copy can start from one.

A tree enters and leaves the cache by one rename, so it has one owner at any time, and a kill leaves nothing half done.
Each file is checked against its record on the way in. On the way out, each record is checked against the original, and
each folder against the stamp that it had then.
"""

from __future__ import annotations

import errno
import marshal
import os
import re
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder, remove_tree
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest
from pytest_tfharness.staging import copying
from pytest_tfharness.staging.copying import EMPTY, Record, Records, Stamps
from pytest_tfharness.staging.listing import Listing, Size, pack, stamp
from pytest_tfharness.staging.places import within

RECORDS_FILE = ".tfharness-copy"
_FORMAT = 1
_WORTH_KEEPING = Size(entries=1000, bytes=50 * 10**6)
_MOST_SPARES = 8
_MOST_BYTES = 20 * 10**9
_LONGEST_IDLE = 24 * 3600
_NAME = re.compile(r"(?P<key>\w+)-(?P<bytes>\d+)-(?P<time>\d+)-\w+")
_DAMAGED = (OSError, ValueError, EOFError, TypeError, LookupError, AttributeError)


def build(tree: str, listing: Listing, home: Home | None) -> None:
    """Make the new folder `tree` hold the listing's entries, starting from a spare if there is one."""
    if home is None or (listing.entries < _WORTH_KEEPING.entries and listing.bytes < _WORTH_KEEPING.bytes):
        copying.fill(tree, listing, {"/": EMPTY})
        return
    key = _key(listing)
    records = copying.fill(tree, listing, _take(_spares_folder(home), key, tree, listing))
    _save(tree, key, listing.bytes, records)


def recycle(tree: Path, home: Home) -> None:
    """Dispose of a tree. A large one is cleared of all that was written in it, and kept for a later copy."""
    if not tree.is_symlink() and (tree / RECORDS_FILE).is_file() and not _is_in_use(tree):
        with swallowed(*_DAMAGED, UsageError):
            key, size, records = _load(str(tree))
            _save(str(tree), key, size, _clear(str(tree), records))
            name = f"{key}-{size}-{time.time_ns()}-{os.urandom(4).hex()}"
            if _NAME.fullmatch(name):
                tree.rename(private_folder(_spares_folder(home)) / name)
        prune(home)
    remove_tree(tree)


def prune(home: Home) -> None:
    """Delete the spares that are old or too many, or that take more of the disk than they leave."""
    folder, kept, total = _spares_folder(home), 0, 0
    spares = _spares(folder)
    for spare in spares:
        size = int(spare["bytes"])
        is_fresh = abs(time.time() - int(spare["time"]) / 1e9) < _LONGEST_IDLE
        fits = kept < _MOST_SPARES and total + size <= min(_MOST_BYTES, shutil.disk_usage(folder).free)
        if is_fresh and fits:
            kept, total = kept + 1, total + size
        else:
            with swallowed(OSError):
                (folder / spare[0]).rename(folder / f"{spare[0]}.deleted")
    for path in folder.glob("*.deleted"):
        with swallowed(OSError):
            remove_tree(path)


def _key(listing: Listing) -> str:
    """Copies of the same folders can share a spare, whichever stack they are for. Two formats share none."""
    import psutil

    # No spare outlives a boot: after a power cut, a file can have lost its content and still look the same.
    return digest([_FORMAT, _largest_part(listing), int(psutil.boot_time())])


def _largest_part(listing: Listing) -> str:
    """The place of the outermost whole folder that holds the most."""
    outermost: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    for place, folder in listing.folders.items():
        if folder.is_whole:
            outermost[place] = outermost.get(os.path.dirname(place), place)
        sizes[outermost.get(place, place)] += len(folder.entries)
    return sizes.most_common(1)[0][0]


def _spares_folder(home: Home) -> Path:
    return home.cache / "copies"


def _spares(folder: Path) -> list[re.Match[str]]:
    """Newest first."""
    found = (_NAME.fullmatch(path.name) for path in folder.glob("*"))
    return sorted(filter(None, found), key=lambda spare: int(spare["time"]), reverse=True)


def _take(folder: Path, key: str, tree: str, listing: Listing) -> Records:
    """Put a spare in place of the empty `tree`, and return what in it can stay."""
    for spare in _spares(folder):
        if spare["key"] != key:
            continue
        try:
            os.rename(folder / spare[0], tree)
        except OSError:
            continue  # Another worker was first.
        with swallowed(*_DAMAGED):
            return _refresh(tree, _load(tree)[2], listing)
        return _clear(tree, {"/": EMPTY})
    return {"/": EMPTY}


def _is_in_use(tree: Path) -> bool:
    """A program that a provisioner left running there would go on to write in another test's copy."""
    import psutil

    real = os.path.realpath(tree)
    return any(within(process.info["cwd"] or "", real) for process in psutil.process_iter(["cwd"]))


def _save(tree: str, key: str, size: int, records: Records) -> None:
    plain = {place: tuple(record) for place, record in records.items()}
    Path(tree, RECORDS_FILE).write_bytes(pack((_FORMAT, key, size, plain)))


def _load(tree: str) -> tuple[str, int, Records]:
    version, key, size, records = marshal.loads(Path(tree, RECORDS_FILE).read_bytes())
    if version != _FORMAT:
        raise ValueError(f"a spare copy has the format {version}")
    return key, size, {place: Record(*fields) for place, fields in records.items()}


def _clear(tree: str, records: Records) -> Records:
    """Delete all that is not exactly as it was made, and return the records of the rest, by place."""
    kept: Records = {}
    pending = ["/"]
    while pending:
        place = pending.pop()
        kept[place], inner = _clear_folder(tree, place, records[place].stamps(), records)
        pending += inner
    return kept


def _refresh(tree: str, records: Records, listing: Listing) -> Records:
    """Delete from a cleared tree all that the listing lacks or has in another version. Return as `_clear` does."""
    children: dict[str, list[str]] = {}
    for place in records.keys() - {"/"}:
        children.setdefault(os.path.dirname(place), []).append(place)
    kept: Records = {}
    pending = ["/"]
    while pending:
        place = pending.pop()
        record, folder, inner = records.get(place, EMPTY), listing.folders[place], children.get(place, [])
        is_untouched = record.own_stamp == stamp(os.lstat(tree + place))
        if not (is_untouched and record.covers(folder) and all(child in listing.folders for child in inner)):
            current = {name: pair for name, pair in record.stamps().items() if folder.entries.get(name) == pair[0]}
            record, inner = _clear_folder(tree, place, current, listing.folders)
        kept[place] = record
        pending += inner
    return kept


def _clear_folder(tree: str, place: str, stamps: Stamps, folders: Collection[str]) -> tuple[Record, list[str]]:
    """Returns the record of the entries that stay, and the places of the subfolders that do."""
    intact, inner = set(), []
    prefix = os.path.join(place, "")
    os.chmod(tree + place, stat.S_IRWXU)
    descriptor = os.open(tree + place, os.O_RDONLY)
    try:
        for name in os.listdir(descriptor):
            status = os.lstat(name, dir_fd=descriptor)
            if (pair := stamps.get(name)) and pair[1] == stamp(status):
                intact.add(name)
            elif not stat.S_ISDIR(status.st_mode):
                os.unlink(name, dir_fd=descriptor)
            elif prefix + name in folders:
                inner.append(prefix + name)
            else:
                _remove_folder(tree + prefix + name)
        kept = {name: pair for name, pair in stamps.items() if name in intact}
        return Record.of(kept, stamp(os.fstat(descriptor))), inner
    finally:
        os.close(descriptor)


def _remove_folder(path: str) -> None:
    os.chmod(path, stat.S_IRWXU)
    remove_tree(Path(path))
    if os.path.lexists(path):
        raise OSError(errno.ENOTEMPTY, "cannot be removed", path)
