"""The downloaded modules in the cache. Every name there is a digest, and no credential is written to it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import locked, private_folder, remove_tree
from pytest_tfharness.engine.pins import may_hold_credential
from pytest_tfharness.engine.stored import CacheFormat
from pytest_tfharness.model.values import digest


@dataclass(frozen=True)
class Resolution:
    """What the engine made of a call. `source` is empty if it may hold a credential; `folder` is in the package."""

    source: str
    version: str
    folder: str
    # For a module that is not pinned: the fields of each call below it, named by the rest of its key.
    below: list[dict[str, Any]]


# The format's version goes by another key, since a resolution's "version" is the module's.
_RESOLUTION = CacheFormat(1, Resolution, key="format")


@dataclass(frozen=True)
class ModuleStore:
    folder: Path
    check_wanted: Callable[[], None]

    def locked(self, name: str) -> AbstractContextManager[None]:
        return locked(private_folder(self.folder / "locks") / name, self.check_wanted)

    def resolution(self, name: str) -> Resolution | None:
        return _RESOLUTION.read(self.folder / "calls" / name)

    def note(self, name: str, resolution: Resolution) -> None:
        if self.resolution(name) != resolution:
            _RESOLUTION.write(private_folder(self.folder / "calls") / name, asdict(resolution))

    def restore(self, name: str, target: Path) -> bool:
        """Make `target` a real copy of the package, if that is here and whole."""
        kept = self.folder / "packages" / name
        if not _is_whole(kept, kept / "files"):
            return False
        with swallowed(OSError):
            if target.is_symlink():
                target.unlink()
            remove_tree(target)
            shutil.copytree(kept / "files", target, symlinks=True)
        if _is_whole(kept, target):
            return True
        remove_tree(target)
        return False

    def keep(self, name: str, package: Path) -> None:
        kept = private_folder(self.folder / "packages") / name
        scratch = kept.with_suffix(".partial")
        with self.locked(name):
            if _is_whole(kept, kept / "files"):
                return
            remove_tree(scratch)
            ignore = shutil.ignore_patterns(".git") if _git_has_credential(package) else None
            try:
                shutil.copytree(package, scratch / "files", symlinks=True, ignore=ignore)
                (scratch / "listing").write_text(_listing(scratch / "files"))
                remove_tree(kept)
                scratch.rename(kept)
            finally:
                remove_tree(scratch)


def _git_has_credential(package: Path) -> bool:
    """A clone remembers the address that it came from, and so does each submodule's."""
    return any(
        may_hold_credential(path.read_text("latin-1")) for path in package.glob(".git/**/config") if path.is_file()
    )


def _is_whole(kept: Path, files: Path) -> bool:
    """A cleaner of old files, or a power cut, can leave a part of a package."""
    with swallowed(OSError, ValueError):
        return (kept / "listing").read_text() == _listing(files)
    return False


def _listing(folder: Path) -> str:
    paths = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return digest(sorted((ascii(path.removeprefix(str(folder))), os.lstat(path).st_size) for path in paths))
