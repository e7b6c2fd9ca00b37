"""Making a tree hold exactly what a listing says, with the modes, owners and times of the originals."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import sys
from pathlib import Path

from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.staging.listing import UNTRUSTED, Folder, Listing, stamp

# For each folder's place and each name in it: the stamp of the original, and that of the copy that was made of it.
Records = dict[str, dict[str, tuple[int, int]]]

_FICLONE = 0x40049409
_CHUNK = 1 << 20
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


def trim(tree: str, records: Records) -> Records:
    """Delete all that is not exactly as `records` has it, and return the records of the rest."""
    kept: Records = {}
    pending = ["/"]
    while pending:
        place = pending.pop()
        known, prefix = records[place], os.path.join(place, "")
        intact = kept[place] = {}
        os.chmod(tree + place, stat.S_IRWXU)
        descriptor = os.open(tree + place, os.O_RDONLY)
        try:
            for name in os.listdir(descriptor):
                status = os.lstat(name, dir_fd=descriptor)
                if (record := known.get(name)) and record[1] == stamp(status):
                    intact[name] = record
                elif not stat.S_ISDIR(status.st_mode):
                    os.unlink(name, dir_fd=descriptor)
                elif prefix + name in records:
                    pending.append(prefix + name)
                else:
                    _remove_folder(tree + prefix + name)
        finally:
            os.close(descriptor)
    return kept


def _remove_folder(path: str) -> None:
    os.chmod(path, stat.S_IRWXU)
    remove_tree(Path(path))
    if os.path.lexists(path):
        raise OSError(errno.ENOTEMPTY, "cannot be removed", path)


def still_wanted(records: Records, listing: Listing) -> Records:
    """Those whose originals are in the listing, and unchanged."""
    wanted: Records = {}
    for place, folder in listing.folders.items():
        entries, known = folder.entries, records.get(place, {})
        wanted[place] = {name: record for name, record in known.items() if entries.get(name) == record[0]}
    return wanted


def fill(tree: str, listing: Listing, present: Records) -> Records:
    """Copy what is not `present`, and return the records of all that a later copy may keep."""
    first_of = {}
    for first, *others in (paths for paths in listing.hard_links.values() if len(paths) > 1):
        first_of.update(dict.fromkeys([first, *others], first))
    records: Records = {}
    for place in listing.folders:
        if place not in present:
            os.mkdir(tree + place, stat.S_IRWXU)
        records[place] = present.get(place, {})
    for place, folder in listing.folders.items():
        if len(records[place]) < len(folder.entries):
            copy_entries(folder, tree + place, records[place])
    for path, first in first_of.items():
        place = listing.places.place(path)
        # A write to one name changes the others, so none is kept for a later copy.
        records[os.path.dirname(place)].pop(os.path.basename(place), None)
        if path != first:
            with swallowed(FileNotFoundError):
                os.unlink(tree + place)
                os.link(tree + listing.places.place(first), tree + place)
    return records


def finish_folder(folder: Folder, path: str, *, writable: bool = False) -> None:
    """Give the copy at `path` the look of its original, once all that lies below it has its own."""
    status = folder.status
    if status is None:
        os.chmod(path, 0o755)
        return
    mode = stat.S_IMODE(status.st_mode) if folder.is_readable else 0
    if folder.is_whole:
        with swallowed(OSError):
            os.chown(path, status.st_uid, status.st_gid)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.chmod(path, mode | stat.S_IRWXU if writable or not folder.is_whole else mode)


def copy_entries(folder: Folder, destination: str, records: dict[str, tuple[int, int]]) -> None:
    """Copy those of the folder's entries that `records` lacks, and add them to it."""
    _Copier().copy_entries(folder, destination, records)


class _Copier:
    def __init__(self) -> None:
        self._can_clone = sys.platform == "linux"

    def copy_entries(self, folder: Folder, destination: str, records: dict[str, tuple[int, int]]) -> None:
        source = os.path.join(folder.source, "")
        into = os.open(destination, os.O_RDONLY)
        try:
            for name, original in folder.entries.items():
                if name in records:
                    continue
                try:
                    if name in folder.links:
                        made = _copy_link(source + name, folder.links[name], name, into)
                    else:
                        made = self._copy_file(source + name, name, into)
                except (FileNotFoundError, NotADirectoryError):
                    log.debug("%s went away while it was being copied", source + name)
                    continue
                # Somebody's state is not to lie in the cache.
                if original != UNTRUSTED and ".tfstate" not in name:
                    records[name] = (original, stamp(made))
        finally:
            os.close(into)

    def _copy_file(self, source: str, name: str, into: int) -> os.stat_result:
        status = os.lstat(source)
        if stat.S_ISFIFO(status.st_mode):
            os.mkfifo(name, dir_fd=into)
            os.chmod(name, stat.S_IMODE(status.st_mode), dir_fd=into)
            os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=into)
            return os.lstat(name, dir_fd=into)
        mode = stat.S_IMODE(status.st_mode)
        try:
            reader = os.open(source, _READ)
        except PermissionError:
            # The stack then meets the same error, if it wants this file at all.
            reader, mode = None, 0
        try:
            writer = os.open(name, _CREATE, mode, dir_fd=into)
            try:
                if reader is None:
                    os.ftruncate(writer, status.st_size)
                elif status.st_size:
                    self._copy_content(reader, writer, status.st_size)
                os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
                made = os.fstat(writer)
                if (stat.S_IMODE(made.st_mode), made.st_uid, made.st_gid) == (mode, status.st_uid, status.st_gid):
                    return made
                with swallowed(OSError):
                    os.fchown(writer, status.st_uid, status.st_gid)
                os.fchmod(writer, mode)
                return os.fstat(writer)
            finally:
                os.close(writer)
        finally:
            if reader is not None:
                os.close(reader)

    def _copy_content(self, reader: int, writer: int, size: int) -> None:
        if self._can_clone:
            with swallowed(OSError):
                fcntl.ioctl(writer, _FICLONE, reader)
                return
            self._can_clone = False
        while size > 0 and (chunk := os.read(reader, min(size, _CHUNK))):
            size -= len(chunk)
            while chunk:
                chunk = chunk[os.write(writer, chunk) :]


def _copy_link(source: str, text: str, name: str, into: int) -> os.stat_result:
    os.symlink(text, name, dir_fd=into)
    with swallowed(OSError):
        status = os.lstat(source)
        os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=into, follow_symlinks=False)
        os.chown(name, status.st_uid, status.st_gid, dir_fd=into, follow_symlinks=False)
    return os.lstat(name, dir_fd=into)
