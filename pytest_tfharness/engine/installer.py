"""Has `init` install a folder's providers, and takes them into the store, where nothing else can change them.

The engine always chooses the versions and checks the hashes. Its plugin cache is a folder of our own for each `init`,
with a link to each package that we can offer.
"""

from __future__ import annotations

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.config.lock_file import Pin, pins_in, with_hash
from pytest_tfharness.engine import mirror as mirrors
from pytest_tfharness.engine import plugin_cache
from pytest_tfharness.engine.home import Home, locked, private_folder, remove_tree
from pytest_tfharness.engine.offers import PLUGIN_CACHE, Offer, Offering
from pytest_tfharness.engine.provider_sources import Sources
from pytest_tfharness.engine.provider_store import ProviderStore
from pytest_tfharness.engine.selections import Package, Selection, identities, read_lock, write_lock
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.values import digest

# Runs `init` with these flags and environment variables added, and says whether it succeeded.
RunInit = Callable[[list[str], dict[str, str]], bool]
# Gives an `init` that skips these providers, and whose failure is not shown.
TryWithout = Callable[[frozenset[str]], RunInit]

# How long "the newest version" stands, and how long we go without asking a registry that has failed.
_DAY, _AFTER_FAILURE = 24 * 3600.0, 600.0


@dataclass(frozen=True)
class Installer:
    home: Home
    root: Path
    data: Path
    sources: Sources
    wanted: frozenset[str]
    # Raises if the caller no longer wants to wait.
    check_wanted: Callable[[], None]
    # Gives those of these providers whose registries and mirrors are all down.
    unreachable: Callable[[frozenset[str]], frozenset[str]]

    @property
    def _store(self) -> ProviderStore:
        return ProviderStore(self.home.cache.resolve() / "providers" / "releases")

    def install(self, run: RunInit, try_without: TryWithout, *, teardown: bool) -> Selection | None:
        """Try each source in turn. None if `run` failed."""
        sources, pins, try_run = self.sources, self._pins(), try_without(frozenset())
        pinned = all(address in pins and pins[address].hashes for address in self.wanted)
        found = None
        if pinned and (teardown or sources.downloads):
            found = self._from_disk(try_run, self._offer(over_folders=teardown))
        if not found and sources.installed and self._all_in(Offer(), [sources.installed]):
            found = self._init(try_run, self._flags([sources.installed]), Offer())
        found = found or self.as_the_engine_would(run)
        if not found and sources.downloads and not pinned:
            offer = self._offer(last_resort=True)
            # Whatever a registry says, it is no reason to leave objects behind.
            if self._suffices(offer) and (teardown or self._failed_by_outage(try_without)):
                found = self._from_disk(try_run, offer)
            return found and replace(found, lifetime=_AFTER_FAILURE, is_fallback=True)
        return found and replace(found, lifetime=None if self.wanted <= pins.keys() or sources.mirror else _DAY)

    def as_the_engine_would(self, run: RunInit, *, upgrade: bool = False, adds_hashes: bool = True) -> Selection | None:
        """From the mirror, or else from wherever the engine looks, but with no download that we can spare it."""
        if not self.sources.downloads:
            return self._init(run, self._flags([self.sources.mirror] if self.sources.mirror else []), Offer())
        with contextlib.ExitStack() as locks:
            # Another worker may be downloading one for another stack. In one order, so that no two wait for each other.
            for address in sorted(self.wanted):
                path = private_folder(self.home.cache / "providers") / f"{digest(address)}.lock"
                locks.enter_context(locked(path, self.check_wanted))
            return self._init(run, [], self._offer(upgrade=upgrade, adds_hashes=adds_hashes), may_download=True)

    def _failed_by_outage(self, try_without: TryWithout) -> bool:
        """Whether some providers' sources are down, and the engine can install all the others."""
        self.check_wanted()
        down, lock = self.unreachable(self.wanted), read_lock(self.root)
        if not down or down == self.wanted:
            return bool(down)
        try:
            return self.as_the_engine_would(try_without(down)) is not None
        finally:
            Selection(lock, ()).install(self.root, self.data)

    def _suffices(self, offer: Offer) -> bool:
        return bool(offer.folders) and self._all_in(offer, self.sources.on_disk)

    def _from_disk(self, run: RunInit, offer: Offer) -> Selection | None:
        if not self._suffices(offer):
            return None
        with self._scratch() as folder:
            _link(offer, folder)
            # The engine fails on a folder that is gone, even if another has all that it needs.
            flags = [f"-plugin-dir={folder}", *self._flags(list(filter(Path.is_dir, self.sources.on_disk)))]
            return self._init(run, flags, Offer(lacking=offer.lacking))

    def _all_in(self, offer: Offer, folders: Sequence[Path]) -> bool:
        return all(offer.has(name) or any(mirrors.packages(path, name) for path in folders) for name in self.wanted)

    def _flags(self, folders: Sequence[Path]) -> list[str]:
        found = (path for folder in folders for path in mirrors.plugin_folders(folder, self.wanted, self.home))
        return [f"-plugin-dir={path}" for path in found]

    def _offer(self, **rules: bool) -> Offer:
        pins = pins_in(read_lock(self.root))
        return Offer() if pins is None else Offering(self._store, self.sources, pins, **rules).of(self.wanted)

    def _pins(self) -> Mapping[str, Pin]:
        return pins_in(read_lock(self.root)) or {}

    def _init(self, run: RunInit, flags: list[str], offer: Offer, *, may_download: bool = False) -> Selection | None:
        """If it fails, the folder is left with its lock file as it was, and no providers."""
        lock, before, selection = read_lock(self.root), self._pins(), None
        # Left in place, links would let the engine unpack over a package that others share.
        remove_tree(self.data / "providers")
        (self.data / "plugin_path").unlink(missing_ok=True)
        with self._scratch() as cache:
            try:
                _link(offer, cache)
                for address, added in offer.lacking:
                    write_lock(self.root, with_hash(read_lock(self.root) or "", address, added))
                env = {"TF_PLUGIN_CACHE_DIR": str(cache), "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE": "1"}
                succeeded = run(flags, env)
                # The engine links a package only once it is whole, so a later failure need not waste its download.
                installed = self._keep_unpacked(cache, before, may_download=may_download)
                selection = self._keep_linked(installed) if succeeded else None
            finally:
                (selection or Selection(lock, ())).install(self.root, self.data)
        return selection

    def _keep_unpacked(self, cache: Path, before: Mapping[str, Pin], *, may_download: bool) -> dict[str, Path]:
        """Returns where the files of each installed package now are."""
        installed, after, store = {}, self._pins(), self._store
        for link in sorted((self.data / "providers").glob("*/*/*/*/*/")):
            place = str(link.relative_to(self.data / "providers"))
            installed[place] = link.resolve()
            if not link.is_symlink() or installed[place].is_relative_to(cache):
                address, version, _ = place.rsplit("/", 2)
                # The engine has checked the archive against the lock file, or else against the list that it put there.
                pins = (pin for pin in (before.get(address), after.get(address)) if pin and pin.version == version)
                archives = next((pin.archives for pin in pins if pin.archives), [])
                source = self.sources.settings if may_download and not self.sources.in_a_folder(place) else ""
                installed[place] = store.folder_of(store.move_in(place, installed[place], source, archives))
        return installed

    def _keep_linked(self, installed: Mapping[str, Path]) -> Selection:
        store, cache, pins = self._store, self.sources.plugin_cache, self._pins()
        packages, originals = [], []
        for place, folder in installed.items():
            if folder.is_relative_to(store.folder):
                self._share(place, folder)
            elif not folder.is_relative_to(self.home.installed_providers.resolve()):
                originals.append(Package(place, str(folder), identities(folder)))
                is_cached = cache and folder == (cache / place).resolve()
                release = store.copy_in(place, folder, PLUGIN_CACHE if is_cached else "")
                pin = pins.get(place.rsplit("/", 2)[0])
                if pin and pin.hashes.difference(pin.archives) and release.hash not in pin.hashes:
                    raise HarnessError(f"the provider in {folder} changed while it was being installed.\n  Try again.")
                folder = store.folder_of(release)
            packages.append(Package(place, str(folder), identities(folder)))
        return Selection(read_lock(self.root), tuple(packages), time.time(), originals=tuple(originals))

    def _share(self, place: str, folder: Path) -> None:
        """Give the user's plugin cache what the engine would have downloaded into it."""
        if cache := self.sources.plugin_cache:
            for release in self._store.releases(place.rsplit("/", 2)[0]):
                if self._store.folder_of(release) == folder and self.sources.settings in release.sources:
                    plugin_cache.add(cache, place, folder)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        """It is in the workspace, where an engine in a container can write too."""
        self.data.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.data, prefix="tfharness-")).resolve()
        try:
            yield folder
        finally:
            remove_tree(folder)


def _link(offer: Offer, folder: Path) -> None:
    for place, package in offer.folders.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).symlink_to(package)
