"""The files outside its copy that a workspace was free to write, noted before each was written.

Nothing else shows that such a file is ours while it is being written, once a refresh has dropped it for its changed
content, or if a data source wrote it.

runs/RUN/ID/claims/DIGEST    holds the file's path. Its name ends in ".left" if no provider will delete the file
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.model.values import digest

_LEFT = ".left"


@dataclass(frozen=True)
class FileClaims:
    """`workspace` is a workspace's folder, and each path is a real one."""

    workspace: Path

    def add(self, path: Path, *, left_by_provider: bool) -> None:
        name = digest(str(path)) + (_LEFT if left_by_provider else "")
        write_atomically(private_folder(self.workspace / "claims") / name, os.fsencode(path))

    def has(self, path: Path) -> bool:
        return any((self.workspace / "claims" / (digest(str(path)) + end)).exists() for end in ("", _LEFT))

    def left_by_providers(self) -> list[Path]:
        return [_path_in(claim) for claim in self.workspace.glob(f"claims/[!.]*{_LEFT}")]

    def drop_vanished(self) -> None:
        """A file that comes to such a path later is somebody else's."""
        for claim in self.workspace.glob("claims/[!.]*"):
            with swallowed(FileNotFoundError):
                if not _path_in(claim).exists():
                    claim.unlink()


def _path_in(claim: Path) -> Path:
    return Path(os.fsdecode(claim.read_bytes()))
