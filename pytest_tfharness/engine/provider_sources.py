"""Where a working directory's providers may come from."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.engine import mirror as mirrors
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.values import digest


class Sources(NamedTuple):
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
    plugin_cache: Path | None = None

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
        cache = root / config.plugin_cache if config.plugin_cache and not engine.image else None
        return cls(None, folders, installed, digest(config.sources), bool(config.downloads), cache)

    @property
    def on_disk(self) -> list[Path]:
        """Every folder that a provider may be taken from."""
        return list(filter(None, [self.mirror, *self.folders, self.installed]))

    def in_a_folder(self, place: str) -> bool:
        """Whether the engine finds that package without a download."""
        address, version, platform = place.rsplit("/", 2)
        packed = f"terraform-provider-{address.split('/')[2]}_{version}_{platform}.zip"
        return any((path / place).exists() or (path / address / packed).exists() for path in self.folders)
