"""The providers that `init` selected and verified, kept so that no later workspace repeats the work."""

from __future__ import annotations

import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_tfharness.config.files import LOCK_FILE
from pytest_tfharness.engine.home import file_identity, private_folder, remove_tree, write_atomically
from pytest_tfharness.engine.stored import CacheFormat

FileIdentities = list[list[str | int]]


@dataclass(frozen=True)
class Package:
    """`place` is host/namespace/type/version/platform; `folder` is where its files really are."""

    place: str
    folder: str
    files: FileIdentities

    @property
    def address(self) -> str:
        return "/".join(self.place.split("/")[:3])

    @property
    def version(self) -> str:
        return self.place.split("/")[3]

    @property
    def binary(self) -> str | None:
        """The file that the engine would launch: the first whose name fits."""
        prefix = f"terraform-provider-{self.place.split('/')[2]}"
        for name in sorted(os.listdir(self.folder)):
            if name == prefix or name.startswith((f"{prefix}_", f"{prefix}.")):
                return os.path.join(self.folder, name)
        return None


@dataclass(frozen=True)
class Selection:
    """The providers that one `init` installed. `lock` is the text of the lock file as it left it."""

    lock: str | None
    packages: tuple[Package, ...]
    made: float = 0.0
    # The seconds after which a new workspace should ask again, if ever.
    lifetime: float | None = None
    # Whether it was made from what this machine has, because `init` failed with the usual sources.
    is_fallback: bool = False
    # The user's folders that packages were copied from.
    originals: tuple[Package, ...] = ()

    @property
    def intact(self) -> bool:
        """Whether every package is still what `init` verified."""
        return all(map(_is_unchanged, self.packages))

    @property
    def is_current(self) -> bool:
        """Whether a new `init` would be expected to select the same."""
        is_recent = self.lifetime is None or time.time() - self.made < self.lifetime
        return is_recent and self.intact and all(map(_is_unchanged, self.originals))

    def install(self, root: Path, data: Path) -> None:
        remove_tree(data / "providers")
        for package in self.packages:
            link = data / "providers" / package.place
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(package.folder)
        write_lock(root, self.lock)


_SELECTION = CacheFormat(1, Selection)


class Selections:
    """The cache of selections. The caller holds a lock between finding nothing and publishing."""

    def __init__(self, folder: Path) -> None:
        self.folder = private_folder(folder)

    def find(self, key: str) -> Selection | None:
        selection = _SELECTION.read(self.folder / f"{key}.json")
        return selection if selection and selection.is_current else None

    def publish(self, key: str, selection: Selection) -> None:
        _SELECTION.write(self.folder / f"{key}.json", asdict(selection))


def identities(folder: Path) -> FileIdentities:
    return [file_identity(folder), *(file_identity(path) for path in sorted(folder.rglob("*")))]


def _is_unchanged(package: Package) -> bool:
    try:
        return identities(Path(package.folder)) == package.files
    except OSError:
        return False


def installed_binaries(data: Path) -> dict[str, Path]:
    """The providers in a working directory's `.terraform`, by address, each where it really is."""
    folders = (data / "providers").glob("*/*/*/*/*/")
    packages = (Package(str(found.relative_to(data / "providers")), str(found.resolve()), []) for found in folders)
    return {package.address: Path(binary) for package in packages if (binary := package.binary)}


def read_lock(root: Path) -> str | None:
    try:
        return (root / LOCK_FILE).read_bytes().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None


def write_lock(root: Path, text: str | None) -> None:
    if text is None:
        (root / LOCK_FILE).unlink(missing_ok=True)
    elif text != read_lock(root):
        write_atomically(root / LOCK_FILE, text.encode("utf-8", "surrogateescape"))
