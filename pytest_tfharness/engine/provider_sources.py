"""Where a working directory's providers may come from, and which packages on this machine can stand for a download."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.config.lock_file import Pin
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import mirror as mirrors
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.plugin_cache import PluginCache
from pytest_tfharness.engine.provider_store import ProviderStore, Release, package_hash
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.values import digest

# The source of a stored release that was copied from a user's plugin cache.
PLUGIN_CACHE = "plugin cache"
_ADDRESS = re.compile(r"\w[\w.:-]*/[\w-]+/[\w-]+")


@dataclass(frozen=True)
class Sources:
    # The only source, if the user has named one.
    mirror: Path | None = None
    # The folders that the engine searches by itself.
    folders: Sequence[Path] = ()
    # What `tfharness install` fetched, unless the user has chosen another source.
    installed: Path | None = None
    # Changes with the engine's settings for finding providers, and not with its tokens.
    settings: str = ""
    # Whether those let it download.
    downloads: bool = False
    plugin_cache: PluginCache | None = None

    @classmethod
    def of(cls, engine: Engine, home: Home, root: Path, env: Mapping[str, str], wanted: Collection[str]) -> Sources:
        """For a run that has no mirror."""
        config = read_cli_config(env, tofu=is_tofu(engine))
        if any("-plugin-dir" in env.get(name, "") for name in ("TF_CLI_ARGS", "TF_CLI_ARGS_init")):
            return cls(settings=digest([env.get("TF_CLI_ARGS"), env.get("TF_CLI_ARGS_init")]))
        if config.has_installation:
            folders = [root / path for path in mirrors.named_in(config.text)]
        else:
            implied = [root / "terraform.d/plugins", *config.implied_mirrors]
            folders = [folder for folder in implied if mirrors.listing(folder, wanted)]
        # A provider that the user has put where the engine looks first is a choice, and ours must not displace it.
        installed = None if config.has_installation or folders else home.installed_providers
        # A container cannot see the user's cache.
        cache = PluginCache(root / config.plugin_cache) if config.plugin_cache and not engine.image else None
        return cls(None, folders, installed, digest(config.sources), config.downloads, cache)

    @property
    def on_disk(self) -> list[Path]:
        """Every folder that a provider may be taken from."""
        return list(filter(None, [self.mirror, *self.folders, self.installed]))

    def in_a_folder(self, place: str) -> bool:
        """Whether the engine finds that package without a download."""
        address, version, platform = place.rsplit("/", 2)
        packed = f"terraform-provider-{address.split('/')[2]}_{version}_{platform}.zip"
        return any((path / place).exists() or (path / address / packed).exists() for path in self.folders)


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
        yield from cache.packages(address).items() if cache else ()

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
