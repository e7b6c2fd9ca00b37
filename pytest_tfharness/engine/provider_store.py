"""The one store of provider packages. Only this module writes to it, and no engine is ever let unpack into it.

HOST/NAMESPACE/TYPE/VERSION/PLATFORM/NAME/       a package's files. NAME comes from their hash
HOST/NAMESPACE/TYPE/VERSION/PLATFORM/NAME.json   what is known of them: see `Release`
"""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import locked, private_folder, remove_tree
from pytest_tfharness.engine.selections import FileIdentities, identities
from pytest_tfharness.engine.stored import CacheFormat
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.values import digest

T = TypeVar("T")


@dataclass(frozen=True)
class Release:
    """`place` is host/namespace/type/version/platform, and `hash` is the one that a lock file has for these files."""

    place: str
    hash: str
    # As they were when they last had that hash.
    files: FileIdentities
    # Where it has come from. The caller chooses these names.
    sources: tuple[str, ...] = ()
    # The engine does not say which hash is an archive's. Each of these lists is known to hold that of this package's.
    archives: tuple[tuple[str, ...], ...] = ()
    # A digest of each folder that it was copied from, as that was then.
    originals: tuple[str, ...] = ()

    def matches(self, hashes: frozenset[str]) -> bool:
        """Whether the engine, had it downloaded this package again, would find one of `hashes` to be true of it."""
        return self.hash in hashes or any(map(hashes.issuperset, self.archives))


_RELEASE = CacheFormat(1, Release)


@dataclass(frozen=True)
class ProviderStore:
    folder: Path

    def folder_of(self, release: Release) -> Path:
        return self.folder / release.place / digest(release.hash)[:32]

    def releases(self, address: str) -> list[Release]:
        """Their files may be damaged or gone: see `is_whole`."""
        return list(filter(None, map(_RELEASE.read, sorted((self.folder / address).glob("*/*/*.json")))))

    def is_whole(self, release: Release) -> bool:
        with self._locked(release.place):
            return self._verified(release) is not None

    def move_in(self, place: str, unpacked: Path, source: str, archives: Sequence[str]) -> Release:
        with self._locked(place):
            release = self._add(place, unpacked, move=True)
            sources, lists = _with(release.sources, source), _with(release.archives, tuple(archives))
            return self._save(replace(release, sources=sources, archives=lists))

    def copy_in(self, place: str, folder: Path, source: str) -> Release:
        original = digest(identities(folder))
        with self._locked(place):
            earlier = (found for found in self.releases(place.rsplit("/", 2)[0]) if found.place == place)
            copies = (self._verified(found) for found in earlier if original in found.originals)
            release = next(filter(None, copies), None) or self._add(place, folder, move=False)
            sources, originals = _with(release.sources, source), _with(release.originals, original)
            return self._save(replace(release, sources=sources, originals=originals))

    def _add(self, place: str, folder: Path, *, move: bool) -> Release:
        partial = self.folder / place / ".partial"
        try:
            remove_tree(partial)
            if move:
                shutil.move(folder, partial)
            else:
                # Not hard links: the engines, and compilers, write over a file in place.
                shutil.copytree(folder, partial)
            partial.chmod(0o755)
            release = Release(place, package_hash(partial), [])
            release = _RELEASE.read(self._record(release)) or release
            if whole := self._verified(release):
                return whole
            remove_tree(self.folder_of(release))
            partial.rename(self.folder_of(release))
            return self._sealed(release)
        except OSError as error:
            raise HarnessError(
                f"cannot store the provider {place} in {self.folder}: {error}"
                "\n  If the disk is full, make room or move TFH_HOME."
            ) from None
        finally:
            remove_tree(partial)

    def _verified(self, release: Release) -> Release | None:
        """A CI job that restores the cache gives every file a new identity, so then the content decides."""
        release, folder = _RELEASE.read(self._record(release)) or release, self.folder_of(release)
        with swallowed(OSError):
            if identities(folder) == release.files:
                return release
            if package_hash(folder) == release.hash:
                return self._save(self._sealed(release))
        return None

    def _sealed(self, release: Release) -> Release:
        folder = self.folder_of(release)
        # The hash does not cover the modes, which some archivers lose.
        for program in folder.glob("terraform-provider-*"):
            if not os.access(program, os.X_OK):
                program.chmod(0o755)
        return replace(release, files=identities(folder))

    def _save(self, release: Release) -> Release:
        _RELEASE.write(self._record(release), asdict(release))
        return release

    def _record(self, release: Release) -> Path:
        return self.folder_of(release).with_suffix(".json")

    def _locked(self, place: str) -> AbstractContextManager[None]:
        # Its holder waits only for the disk.
        return locked(private_folder(self.folder / place) / "lock", lambda: None)


def package_hash(folder: Path) -> str:
    """The `h1:` hash, which is that of Go's modules: a digest of what `sha256sum` prints for the files, in order."""
    listing = hashlib.sha256()
    for name in sorted(os.fsencode(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()):
        with (folder / os.fsdecode(name)).open("rb") as file:
            listing.update(b"%s  %s\n" % (hashlib.file_digest(file, "sha256").hexdigest().encode(), name))
    return f"h1:{base64.b64encode(listing.digest()).decode()}"


def _with(known: tuple[T, ...], added: T) -> tuple[T, ...]:
    return (*known, added) if added and added not in known else known
