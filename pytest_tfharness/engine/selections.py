"""The providers that `init` selected and verified, kept so that no later workspace repeats the work."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_tfharness.config.files import LOCK_FILE
from pytest_tfharness.engine.home import file_identity, private_folder, remove_tree, write_atomically
from pytest_tfharness.engine.stored import CacheFormat


@dataclass(frozen=True)
class Package:
    """`place` is host/namespace/type/version/platform; `folder` is where its files really are."""

    place: str
    folder: str
    files: list[list[str | int]]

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

    @property
    def intact(self) -> bool:
        """Whether every package is still what `init` verified."""
        try:
            return all(_files(Path(package.folder)) == package.files for package in self.packages)
        except OSError:
            return False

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

    def find(self, key: str, max_age: float) -> Selection | None:
        selection = _SELECTION.read(self.folder / f"{key}.json")
        return selection if selection and time.time() - selection.made < max_age and selection.intact else None

    def publish(self, key: str, root: Path, data: Path) -> Selection:
        """Take over what a real `init` just installed in `root`."""
        packages = []
        for installed in sorted((data / "providers").glob("*/*/*/*/*/")):
            folder = installed.resolve() if installed.is_symlink() else self._store(installed)
            place = str(installed.relative_to(data / "providers"))
            packages.append(Package(place, str(folder), _files(folder)))
        selection = Selection(read_lock(root), tuple(packages), time.time())
        _SELECTION.write(self.folder / f"{key}.json", asdict(selection))
        return selection

    def _store(self, downloaded: Path) -> Path:
        """Move a package into the cache. It is named by its content, so that selections can share one copy."""
        from filelock import FileLock

        digest = _digest(downloaded)
        stored = private_folder(self.folder / "packages") / digest
        with FileLock(f"{stored}.lock"):
            if not stored.exists() or _digest(stored) != digest:
                remove_tree(stored)
                shutil.move(downloaded, stored)
        return stored


def _files(folder: Path) -> list[list[str | int]]:
    return [file_identity(folder), *(file_identity(path) for path in sorted(folder.rglob("*")))]


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digest.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:32]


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
