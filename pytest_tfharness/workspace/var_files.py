"""Where each file of `var_files=` is. A stack's own file belongs to the version of the stack that is in the copy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class VarFile:
    """`name` leads from the root module to it. `found` is the user's file, which serves if the copy has none."""

    name: Path | None
    found: Path | None

    def path(self, root: Path) -> Path:
        in_copy = root / (self.name or "")
        return self.found if self.found and not in_copy.is_file() else in_copy


def places_of(files: Iterable[VarFile]) -> list[Path]:
    """Every path that one may be read from, for staging."""
    return [path for file in files for path in (file.name, file.found) if path]
