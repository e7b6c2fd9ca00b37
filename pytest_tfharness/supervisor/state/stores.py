"""Where a workspace's state lives: how to aim the engine there, and how to read it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import clear_backend, set_backend
from pytest_tfharness.engine.statefile import LastGoodState, local_state_path, local_workspaces
from pytest_tfharness.journal.entry import SETTINGS_FILE, TYPE_FILE, Entry
from pytest_tfharness.model.values import digest

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.state.http_backend import HttpBackend


@dataclass(frozen=True)
class BackendFlags:
    """What `init` is given for the backend. It must run again when `digest` changes."""

    flags: tuple[str, ...] = ()
    digest: str = ""


class StateStore:
    """A real backend, which only the engine can read. The subclasses are the stores that we keep ourselves."""

    # Whether the state is in a file of ours, and so can be read before `init`.
    readable = False
    # Whether nobody else can reach it. Anyone who is given its settings can reach even our own server.
    private = False

    def __init__(self, entry: Entry, folder: Path) -> None:
        self._entry = entry
        self._folder = folder

    def aim(self, configuration: Configuration, variables: str) -> BackendFlags:
        """Point the copy at the state. `variables` is a digest of the command's."""
        settings = self._folder / SETTINGS_FILE
        if (self._folder / TYPE_FILE).exists():
            kind = (self._folder / TYPE_FILE).read_text("utf-8")
            return _replace_backend(configuration, kind, json.loads(settings.read_bytes()))
        clear_backend(configuration.root)
        flags = () if configuration.backend == "cloud" else ("-reconfigure", f"-backend-config={settings}")
        computed = "var." in configuration.backend_settings or "local." in configuration.backend_settings
        return BackendFlags(
            flags, digest([configuration.backend, configuration.backend_settings, computed and variables])
        )

    def read(self, workspace: str, pull: Callable[[], bytes], *, busy: bool) -> bytes:
        """The state in clear, or nothing. `busy` says that a command may be writing it."""
        if not self.readable:
            return pull()
        try:
            path = self.file(workspace, busy=busy)
            content = path.read_bytes() if path else b""
        except FileNotFoundError:
            return b""
        encrypted = b'"encrypted_data"' in content and b'"resources"' not in content
        return pull() if encrypted else content

    def file(self, workspace: str, *, busy: bool = False) -> Path | None:
        return None

    def last_good(self, workspace: str) -> LastGoodState | None:
        """Only a file that the engine rewrites in place needs a copy."""
        return None

    def named_workspaces(self) -> list[str]:
        """Those that teardown is to look at even if no command of ours has."""
        return []


class ServedStore(StateStore):
    """Our own `http` backend."""

    readable = True

    def __init__(self, entry: Entry, folder: Path, server: HttpBackend) -> None:
        super().__init__(entry, folder)
        self.server = server

    def aim(self, configuration: Configuration, variables: str) -> BackendFlags:
        return _replace_backend(configuration, "http", self.server.settings)

    def file(self, workspace: str, *, busy: bool = False) -> Path | None:
        return self.server.latest()


class LocalStore(StateStore):
    """Files in the root module's copy."""

    readable = True
    private = True

    def __init__(self, entry: Entry, folder: Path) -> None:
        super().__init__(entry, folder)
        self._copies: dict[Path, LastGoodState] = {}

    def aim(self, configuration: Configuration, variables: str) -> BackendFlags:
        home = self._folder / self._entry.root
        if configuration.root != home:
            settings = {"path": str(home / "terraform.tfstate"), "workspace_dir": str(home / "terraform.tfstate.d")}
            return _replace_backend(configuration, "local", settings)
        # A wrapper can generate a backend at any time. Under -backend=false, OpenTofu reads the state without its key.
        had_backend = (configuration.data / "terraform.tfstate").exists()
        if configuration.backend or had_backend or self._entry.wrapper or configuration.encrypted:
            return _replace_backend(configuration, "local", {})
        clear_backend(configuration.root)
        # Had we overlooked a backend, this keeps the engine from ever reaching it.
        return BackendFlags(("-backend=false",))

    def file(self, workspace: str, *, busy: bool = False) -> Path:
        last_good = self.last_good(workspace)
        if not busy:
            return last_good.path
        last_good.capture(patience=0.05)
        return last_good.copy

    def last_good(self, workspace: str) -> LastGoodState:
        path = local_state_path(self._folder / self._entry.root, workspace)
        return self._copies.setdefault(path, LastGoodState(path, self._folder / f"last-good-{workspace}.tfstate"))

    def named_workspaces(self) -> list[str]:
        return local_workspaces(self._folder / self._entry.root)


class FileStore(StateStore):
    """A state file that lies about, such as `errored.tfstate`."""

    readable = True

    def __init__(self, entry: Entry, folder: Path, path: Path) -> None:
        super().__init__(entry, folder)
        self._path = path

    def aim(self, configuration: Configuration, variables: str) -> BackendFlags:
        return _replace_backend(configuration, "local", {"path": str(self._path)})

    def file(self, workspace: str, *, busy: bool = False) -> Path:
        return self._path


def open_store(entry: Entry, folder: Path, server: HttpBackend | None) -> StateStore:
    if server:
        return ServedStore(entry, folder, server)
    return LocalStore(entry, folder) if entry.backend == "local" else StateStore(entry, folder)


def _replace_backend(configuration: Configuration, kind: str, settings: Mapping[str, object]) -> BackendFlags:
    set_backend(configuration.root, kind, settings)
    return BackendFlags(("-reconfigure",), digest([kind, settings]))
