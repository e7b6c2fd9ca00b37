"""What a tree held when it was made, and taking it back to that."""

from __future__ import annotations

import errno
import marshal
import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.staging.listing import UNTRUSTED, Folder, Listing, pack, stamp

# For each name in a folder: the stamp of the original, and that of the copy that was made of it.
Stamps = dict[str, tuple[int, int]]


class Record(NamedTuple):
    """One folder's stamps. They stay packed, since most folders only need comparing as a whole."""

    originals: bytes
    copies: bytes
    seal: int = UNTRUSTED
    """The stamp of the folder itself, when its entries were last checked."""

    @classmethod
    def of(cls, stamps: Stamps, seal: int = UNTRUSTED) -> Record:
        originals = {name: pair[0] for name, pair in stamps.items()}
        return cls(pack(originals), pack([pair[1] for pair in stamps.values()]), seal)

    def stamps(self) -> Stamps:
        originals = marshal.loads(self.originals)
        return dict(zip(originals, zip(originals.values(), marshal.loads(self.copies), strict=True), strict=True))

    def covers(self, folder: Folder) -> bool:
        return self.originals == folder.packed


Records = dict[str, Record]
EMPTY = Record(pack({}), pack([]))


def clear(tree: str, records: Records) -> Records:
    """Delete all that is not exactly as it was made, and return the records of the rest, by place."""
    kept: Records = {}
    pending = ["/"]
    while pending:
        place = pending.pop()
        kept[place], inner = _clear_folder(tree, place, records[place].stamps(), records)
        pending += inner
    return kept


def refresh(tree: str, records: Records, listing: Listing) -> Records:
    """Delete from a cleared tree all that the listing lacks or has in another version. Return as `clear` does."""
    children: dict[str, list[str]] = {}
    for place in records.keys() - {"/"}:
        children.setdefault(os.path.dirname(place), []).append(place)
    kept: Records = {}
    pending = ["/"]
    while pending:
        place = pending.pop()
        record, folder, inner = records.get(place, EMPTY), listing.folders[place], children.get(place, [])
        is_sealed = record.seal == stamp(os.lstat(tree + place))
        if not (is_sealed and record.covers(folder) and all(child in listing.folders for child in inner)):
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
