"""A local state file, which the engine truncates and rewrites in place."""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.config.files import data_folder
from pytest_tfharness.engine.home import remove_tree, write_atomically


def selected_workspace(root: Path, env: Mapping[str, str]) -> str:
    """The engine's own kind of workspace, as in `terraform workspace select`."""
    if name := env.get("TF_WORKSPACE"):
        return name
    try:
        return (data_folder(root, env) / "environment").read_text("utf-8").strip() or "default"
    except OSError:
        return "default"


def local_state_path(root: Path, workspace: str) -> Path:
    if workspace == "default":
        return root / "terraform.tfstate"
    return root / "terraform.tfstate.d" / workspace / "terraform.tfstate"


def lock_note(state: Path) -> Path:
    """Where the holder of a local state's lock says who it is."""
    return state.with_name(f".{state.name}.lock.info")


def local_workspaces(root: Path) -> list[str]:
    """The named workspaces that have a state file there."""
    named = ["default", *sorted(path.name for path in root.glob("terraform.tfstate.d/*"))]
    return [name for name in named if local_state_path(root, name).is_file()]


def read_whole(path: Path, patience: float = 0.0) -> bytes | None:
    """The file's content if it is, or within `patience` seconds becomes, one whole JSON object."""
    limit = time.monotonic() + patience
    while True:
        try:
            with path.open("rb") as file:
                before = os.fstat(file.fileno())
                content = file.read()
                rewritten = os.fstat(file.fileno()).st_mtime_ns != before.st_mtime_ns
            if not rewritten and isinstance(json.loads(content, object_pairs_hook=_discard), dict):
                return content
        except (OSError, ValueError):
            pass
        if time.monotonic() >= limit:
            return None
        time.sleep(0.001)


def _discard(_: object) -> dict[str, object]:
    """Drops each object as it is parsed, so that checking a state does not hold it in memory."""
    return {}


class LastGoodState:
    """Keeps at `copy` the newest whole content of the state file at `path`."""

    def __init__(self, path: Path, copy: Path) -> None:
        self.path = path
        self.copy = copy
        self._seen: tuple[int, int] | None = None
        self._lock = threading.Lock()

    def capture(self, patience: float = 0.0) -> None:
        with self._lock:
            try:
                status = self.path.stat()
                version = (status.st_mtime_ns, status.st_size)
                if version != self._seen and (content := read_whole(self.path, patience)):
                    write_atomically(self.copy, content)
                    self._seen = version
            except OSError:
                return  # No state yet, or a full disk: the earlier copy still stands.

    def repair(self) -> bool:
        """Put the copy back if the state file is torn, and say whether it was."""
        with self._lock:
            if not self.copy.exists() or read_whole(self.path):
                return False
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, self.copy.read_bytes())
            return True


def copy_state(old_root: Path, new_root: Path, env: Mapping[str, str]) -> None:
    if (old_root / "terraform.tfstate").exists():
        write_atomically(new_root / "terraform.tfstate", (old_root / "terraform.tfstate").read_bytes(), durable=True)
    if (old_root / "terraform.tfstate.d").exists():
        remove_tree(new_root / "terraform.tfstate.d")
        shutil.copytree(old_root / "terraform.tfstate.d", new_root / "terraform.tfstate.d")
    # Which of the engine's own workspaces is selected goes with them.
    selection = data_folder(old_root, env) / "environment"
    if selection.exists():
        data_folder(new_root, env).mkdir(parents=True, exist_ok=True)
        write_atomically(data_folder(new_root, env) / "environment", selection.read_bytes())
