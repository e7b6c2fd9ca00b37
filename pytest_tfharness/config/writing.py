"""Writes that stay inside a staged tree, whatever links a test or a stack has put in it."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path


def is_inside(path: Path, tree: Path) -> bool:
    return Path(os.path.normpath(path)).is_relative_to(os.path.normpath(tree))


@contextlib.contextmanager
def opened(folder: str | Path) -> Iterator[None]:
    """Allow changes to a folder's entries, and give it back its mode and its times, which an archive records."""
    status = os.stat(folder)
    is_locked = status.st_mode & stat.S_IRWXU != stat.S_IRWXU
    if is_locked:
        os.chmod(folder, status.st_mode | stat.S_IRWXU)
    try:
        yield
    finally:
        if is_locked:
            os.chmod(folder, status.st_mode)
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def make_folder(folder: Path, tree: Path) -> None:
    """Make `folder` real. A link out of the tree on the way becomes a folder of links to the same entries."""
    current = tree
    for part in Path(os.path.normpath(folder)).relative_to(os.path.normpath(tree)).parts:
        current /= part
        if current.is_symlink():
            target = Path(os.path.realpath(current))
            if target.is_dir() and target.is_relative_to(os.path.realpath(tree)):
                continue
            names = os.listdir(target) if target.is_dir() else []
            with opened(current.parent):
                current.unlink()
                current.mkdir()
            for name in names:
                (current / name).symlink_to(target / name)
        elif not current.is_dir():
            with opened(current.parent):
                current.mkdir(exist_ok=True)


def write_file(path: Path, data: bytes, tree: Path, mode: int | None = None) -> None:
    """Replace the file in one step, so that neither a symbolic nor a hard link carries the write away."""
    make_folder(path.parent, tree)
    if mode is None:
        mode = stat.S_IMODE(path.stat().st_mode) if path.is_file() else 0o644
    with opened(path.parent):
        handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".tfharness-")
        try:
            with open(handle, "wb") as file:
                file.write(data)
                os.fchmod(handle, mode | stat.S_IWUSR)
            os.replace(temporary, path)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise


def redirect(tree: Path, place: Path, target: Path) -> None:
    """Make `tree / place` a link to `target`, whatever was staged there."""
    path = tree / place
    make_folder(path.parent, tree)
    with opened(path.parent):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        path.symlink_to(target)
