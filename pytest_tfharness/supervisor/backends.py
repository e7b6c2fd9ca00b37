"""Where a workspace's state lives: how to point the engine there, and how to read it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.engine.statefile import LastGoodState, local_state_path
from pytest_tfharness.model.state import State, parse_state
from pytest_tfharness.relay.traps import Traps
from pytest_tfharness.supervisor.journal import Entry

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.state_server import StateServer

# In the workspace's folder, for a real backend: its settings, and its type if the stack's is replaced.
SETTINGS_FILE = "backend.tfbackend.json"
TYPE_FILE = "backend.type"


@dataclass(frozen=True)
class Served:
    server: StateServer
    traps: Traps


def last_good_copy(folder: Path, workspace: str) -> Path:
    return folder / f"last-good-{workspace}.tfstate"


def is_encrypted(content: bytes) -> bool:
    """Only the engine can read such a state."""
    return b'"encrypted_data"' in content and b'"resources"' not in content


@dataclass
class Backend:
    entry: Entry
    folder: Path
    served: Served | None
    _copies: dict[Path, LastGoodState] = field(default_factory=dict)
    _parsed: tuple[bytes, State] | None = None

    def point(self, root: Path, configuration: Configuration) -> tuple[list[str], str]:
        """Aim the copy in `root` at the state. Returns the flags for `init`, and a digest of the settings."""
        kind, home = "local", self.folder / self.entry.root
        settings: Mapping[str, object] = {}
        if self.served:
            kind, settings = "http", self.served.server.settings
        elif self.entry.backend == "remote":
            text = (self.folder / SETTINGS_FILE).read_text("utf-8")
            if not (self.folder / TYPE_FILE).exists():
                flags = ["-reconfigure", f"-backend-config={self.folder / SETTINGS_FILE}"]
                return (
                    [] if configuration.backend == "cloud" else flags,
                    f"{configuration.backend} as declared",
                )
            kind, settings = (self.folder / TYPE_FILE).read_text("utf-8"), json.loads(text)
        elif root != home:
            settings = {
                "path": str(home / "terraform.tfstate"),
                "workspace_dir": str(home / "terraform.tfstate.d"),
            }
        elif not configuration.backend:
            # Had we overlooked a backend, this keeps the engine from ever reaching it.
            return ["-backend=false"], ""
        set_backend(root, kind, settings)
        return ["-reconfigure"], hashlib.sha256(json.dumps([kind, settings]).encode()).hexdigest()

    def last_good(self, workspace: str) -> LastGoodState | None:
        if self.entry.backend != "local":
            return None
        path = local_state_path(self.folder / self.entry.root, workspace)
        return self._copies.setdefault(path, LastGoodState(path, last_good_copy(self.folder, workspace)))

    def read(self, workspace: str, pull: Callable[[], bytes], *, busy: bool = False) -> State:
        """`busy` says that a command may be rewriting the file, so that only the last whole copy will do."""
        path: Path | None = None
        if self.served:
            path = self.served.server.latest()
        elif last_good := self.last_good(workspace):
            if busy:
                last_good.capture(patience=0.2)
            path = last_good.copy if busy else last_good.path
        content = path.read_bytes() if path and os.path.exists(path) else b""
        if self.entry.backend == "remote" or is_encrypted(content):
            content = pull()
        ledger = self.entry.ledgers.get(workspace)
        if not content.strip() and not (ledger and ledger.expected):
            return State({})
        if not self._parsed or self._parsed[0] != content:
            where = f'the state of stack "{self.entry.name}"' + (f" ({path})" if path else "")
            self._parsed = (content, parse_state(content, where))
        return self._parsed[1]

    def room_needed(self, workspace: str) -> int:
        """Bytes: the engine writes a state, a backup and its output, and we write a copy."""
        last_good = self.last_good(workspace)
        size = last_good.path.stat().st_size if last_good and last_good.path.exists() else 0
        return 1_000_000 + 4 * size
