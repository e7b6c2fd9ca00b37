"""Making a tree hold exactly what a listing says, with the modes, owners and times of the originals."""

from __future__ import annotations

import errno
import fcntl
import marshal
import os
import stat
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.staging.listing import UNTRUSTED, Folder, Listing, pack, stamp

_FICLONE = 0x40049409
_FEW = 1000
_THREADS = 2
_CHUNK = 1 << 20
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


# For each name in a folder: the stamp of the original, and that of the copy that was made of it.
Stamps = dict[str, tuple[int, int]]


class Record(NamedTuple):
    """What one folder held when it was made. Its stamps stay packed, since most folders are compared as a whole."""

    originals: bytes
    copies: bytes
    own_stamp: int = UNTRUSTED
    """The stamp of the folder itself, when its entries were last checked."""

    @classmethod
    def of(cls, stamps: Stamps, own_stamp: int = UNTRUSTED) -> Record:
        originals = {name: pair[0] for name, pair in stamps.items()}
        return cls(pack(originals), pack([pair[1] for pair in stamps.values()]), own_stamp)

    def stamps(self) -> Stamps:
        originals = marshal.loads(self.originals)
        return dict(zip(originals, zip(originals.values(), marshal.loads(self.copies), strict=True), strict=True))

    def covers(self, folder: Folder) -> bool:
        return self.originals == folder.packed


Records = dict[str, Record]
EMPTY = Record(pack({}), pack([]))


def fill(tree: str, listing: Listing, present: Records) -> Records:
    """Copy what is not `present`, and return the records of all that a later copy may keep."""
    for place in listing.folders:
        if place not in present:
            os.mkdir(tree + place, stat.S_IRWXU)
    # A write to one name of a file changes the others, so none is kept for a later copy.
    linked = [[listing.places.place(path) for path in paths] for paths in listing.hard_links.values() if len(paths) > 1]
    unkept = {place for places in linked for place in places}

    def complete(place: str) -> Record:
        record, folder = present.get(place, EMPTY), listing.folders[place]
        if record.covers(folder):
            return record
        stamps = record.stamps()
        stamps |= copy_entries(folder, tree + place, [name for name in folder.entries if name not in stamps])
        # A state is not kept either: it must not lie in the cache.
        kept = [
            name
            for name, original in folder.entries.items()
            if original != UNTRUSTED and name in stamps and ".tfstate" not in name and f"{place}/{name}" not in unkept
        ]
        return Record.of({name: stamps[name] for name in kept})

    records = _each(complete, list(listing.folders), at_once=len(present) == 1 and listing.entries > _FEW)
    for first, *others in linked:
        for place in others:
            with swallowed(FileNotFoundError):
                os.unlink(tree + place)
                os.link(tree + first, tree + place)
    return records


def _each(work: Callable[[str], Record], places: Sequence[str], *, at_once: bool) -> Records:
    """Do `work` for each place. Making a file is mostly the kernel's work, so threads can share it."""
    if not at_once:
        return {place: work(place) for place in places}
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return dict(zip(places, pool.map(work, places), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def finish_folder(folder: Folder, path: str, *, writable: bool = False) -> None:
    """Give the copy at `path` the mode, owner and times of its original. All below it must be finished first."""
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


def copy_entries(folder: Folder, destination: str, names: Iterable[str]) -> Stamps:
    source, stamps = os.path.join(folder.source, ""), {}
    content = _ContentCopier()
    into = os.open(destination, os.O_RDONLY)
    try:
        for name in names:
            try:
                if name in folder.links:
                    made = _copy_link(source + name, folder.links[name], name, into)
                elif name in folder.pipes:
                    made = _copy_pipe(source + name, name, into)
                else:
                    made = _copy_file(source + name, name, into, content)
                stamps[name] = (folder.entries[name], stamp(made))
            except (FileNotFoundError, NotADirectoryError):
                log.debug("%s went away while it was being copied", source + name)
    finally:
        os.close(into)
    return stamps


class _ContentCopier:
    """Copies by reflink, until the file system refuses one."""

    def __init__(self) -> None:
        self._can_clone = sys.platform == "linux"

    def copy(self, reader: int, writer: int, size: int) -> None:
        if self._can_clone:
            try:
                fcntl.ioctl(writer, _FICLONE, reader)
                return
            except OSError:
                self._can_clone = False
        while size > 0 and (sent := _send(reader, writer, size)):
            size -= sent


def _send(reader: int, writer: int, size: int) -> int:
    if sys.platform == "linux":
        try:
            return os.sendfile(writer, reader, None, size)
        except OSError as error:
            # Some file systems lack it.
            if error.errno not in (errno.EINVAL, errno.ENOSYS):
                raise
    chunk = rest = os.read(reader, min(size, _CHUNK))
    while rest:
        rest = rest[os.write(writer, rest) :]
    return len(chunk)


def _copy_file(source: str, name: str, into: int, content: _ContentCopier) -> os.stat_result:
    try:
        reader = os.open(source, _READ)
    except PermissionError:
        reader = None
    try:
        status = os.lstat(source) if reader is None else os.fstat(reader)
        # What we cannot read, the stack cannot either: it meets the same error, if it wants this file at all.
        mode = 0 if reader is None else stat.S_IMODE(status.st_mode)
        writer = os.open(name, _CREATE, mode, dir_fd=into)
        try:
            if reader is None:
                os.ftruncate(writer, status.st_size)
            elif status.st_size:
                content.copy(reader, writer, status.st_size)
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


def _copy_pipe(source: str, name: str, into: int) -> os.stat_result:
    status = os.lstat(source)
    os.mkfifo(name, dir_fd=into)
    os.chmod(name, stat.S_IMODE(status.st_mode), dir_fd=into)
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=into)
    return os.lstat(name, dir_fd=into)


def _copy_link(source: str, text: str, name: str, into: int) -> os.stat_result:
    os.symlink(text, name, dir_fd=into)
    with swallowed(OSError):
        status = os.lstat(source)
        os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns), dir_fd=into, follow_symlinks=False)
        os.chown(name, status.st_uid, status.st_gid, dir_fd=into, follow_symlinks=False)
    return os.lstat(name, dir_fd=into)
