"""The files outside its copy that a workspace was free to write, noted before each was written.

Nothing else shows that such a file is ours while it is being written, once a refresh has dropped it for its changed
content, or if a data source wrote it.

runs/RUN/ID/claims/DIGEST    holds the file's path. Its name ends in ".left" if no provider will delete the file
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.engine.stored import Format
from pytest_tfharness.model.values import digest

_LEFT = ".left"


class _Claim(TypedDict):
    path: str


CLAIM = Format(1, _Claim)


@dataclass(frozen=True)
class FileClaims:
    """`workspace` is a workspace's folder, and each path is a real one."""

    workspace: Path

    def add(self, path: Path, *, left_by_provider: bool) -> None:
        name = digest(str(path)) + (_LEFT if left_by_provider else "")
        CLAIM.write(private_folder(self.workspace / "claims") / name, {"path": str(path)})

    def has(self, path: Path) -> bool:
        return any((self.workspace / "claims" / (digest(str(path)) + end)).exists() for end in ("", _LEFT))

    def left_by_providers(self) -> list[Path]:
        return list(self._claims(_LEFT).values())

    def drop_vanished(self) -> None:
        """Drop the claims whose files are gone. A file that comes to such a path later is somebody else's."""
        for file, path in self._claims().items():
            if not path.exists():
                file.unlink(missing_ok=True)

    def _claims(self, ending: str = "") -> dict[Path, Path]:
        files = self.workspace.glob(f"claims/[!.]*{ending}")
        return {file: Path(claim["path"]) for file in files if (claim := CLAIM.read_if_whole(file))}
