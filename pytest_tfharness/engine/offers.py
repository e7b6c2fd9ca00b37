"""Which packages on this machine can stand for a download."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.lock_file import Pin
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import plugin_cache
from pytest_tfharness.engine.provider_sources import Sources
from pytest_tfharness.engine.provider_store import ProviderStore, Release, package_hash

# The source of a stored release that was copied from a user's plugin cache.
PLUGIN_CACHE = "plugin cache"
_ADDRESS = re.compile(r"\w[\w.:-]*/[\w-]+/[\w-]+")


@dataclass
class Offer:
    """Packages that `init` may take without a download. It checks them against the lock file as it does any other."""

    # By place.
    folders: dict[str, Path] = field(default_factory=dict)
    # Addresses, each with the hash that the lock file needs because it knows the package only by its archive.
    lacking: list[tuple[str, str]] = field(default_factory=list)

    def has(self, address: str) -> bool:
        return any(place.startswith(f"{address}/") for place in self.folders)


@dataclass(frozen=True)
class Offering:
    """Decides what is offered. Terraform would unpack over an offered package that the lock file does not accept."""

    store: ProviderStore
    sources: Sources
    pins: Mapping[str, Pin]
    # For `init -upgrade`, which may choose another version than the lock file's.
    upgrade: bool = False
    # Whether the lock file may be given a hash.
    adds_hashes: bool = True
    # Whether a copy may stand for a package in one of the user's folders, which may have changed since.
    over_folders: bool = False
    # Whether a copy may stand for a package that has left the user's plugin cache, perhaps because it was broken.
    last_resort: bool = False

    def of(self, addresses: Collection[str]) -> Offer:
        offer = Offer()
        for address in sorted(filter(_ADDRESS.fullmatch, addresses)):
            pin = self.pins.get(address)
            for place, found in self._candidates(address):
                if place in offer.folders or (self.sources.in_a_folder(place) and not self.over_folders):
                    continue
                is_pinned = pin and pin.version == place.split("/")[3]
                if pin and is_pinned and pin.hashes:
                    self._offer_if_it_matches(offer, place, found, pin)
                elif (is_pinned or not pin or self.upgrade) and (folder := self._on_trust(found)):
                    offer.folders[place] = folder
        return offer

    def _candidates(self, address: str) -> Iterator[tuple[str, Release | Path]]:
        """The best first. A path is in the user's plugin cache."""
        releases, cache = self.store.releases(address), self.sources.plugin_cache
        releases.sort(key=lambda release: self.sources.settings not in release.sources)
        yield from ((release.place, release) for release in releases)
        yield from plugin_cache.packages(cache, address).items() if cache else ()

    def _offer_if_it_matches(self, offer: Offer, place: str, found: Release | Path, pin: Pin) -> None:
        with swallowed(OSError):
            if isinstance(found, Path) and package_hash(found) in pin.hashes:
                found = self.store.copy_in(place, found, PLUGIN_CACHE)
        if isinstance(found, Path) or not (found.matches(pin.hashes) if self.adds_hashes else found.hash in pin.hashes):
            return
        if self.store.is_whole(found):
            offer.folders[place] = self.store.folder_of(found)
            if found.hash not in pin.hashes:
                offer.lacking.append((place.rsplit("/", 2)[0], found.hash))

    def _on_trust(self, found: Release | Path) -> Path | None:
        """With no hash to go by, another mirror's or folder's build of the same version is no substitute."""
        if isinstance(found, Path):
            return found
        trusted = self.sources.settings in found.sources or (self.last_resort and PLUGIN_CACHE in found.sources)
        return self.store.folder_of(found) if trusted and self.store.is_whole(found) else None
