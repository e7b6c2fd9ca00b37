"""The names that Terragrunt gives its files and folders, and finding those in a copy."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

UNIT_FILE = "terragrunt.hcl"
JSON_UNIT_FILE = "terragrunt.hcl.json"
AUTOINCLUDE_FILE = "terragrunt.autoinclude.hcl"
STACK_FILE = "terragrunt.stack.hcl"
GENERATED = ".terragrunt-stack"
CACHE = ".terragrunt-cache"
_HOLD_NO_UNITS = {".git", "node_modules", CACHE}


def is_unit(folder: Path) -> bool:
    return (folder / UNIT_FILE).is_file() or (folder / JSON_UNIT_FILE).is_file()


def config_file(unit: Path, config: str = "") -> Path:
    """`config` is the name of the unit's file, where that is not the one which Terragrunt finds by itself."""
    return unit / (config or (JSON_UNIT_FILE if (unit / JSON_UNIT_FILE).is_file() else UNIT_FILE))


def split_config(path: Path) -> tuple[Path, str]:
    """The folder and the `config` for a path that names a unit or a stack, or the file of one."""
    if path.name in (UNIT_FILE, JSON_UNIT_FILE, STACK_FILE):
        return path.parent, ""
    return (path.parent, path.name) if path.is_file() else (path, "")


def stack_of(path: Path) -> Path | None:
    """The folder of the stack file that would generate what is at this path."""
    if GENERATED in path.parts:
        folder = Path(*path.parts[: path.parts.index(GENERATED)])
    else:
        folder = next(filter(Path.is_dir, (path, *path.parents)))
    return folder if (folder / STACK_FILE).is_file() else None


def hcl_files(top: Path) -> Iterator[Path]:
    """Links to folders are not followed, since one can lead out of the copy."""
    for folder, below, names in os.walk(top):
        below[:] = sorted(set(below) - _HOLD_NO_UNITS)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith((".hcl", ".hcl.json")))


def units_below(top: Path) -> list[Path]:
    return list(dict.fromkeys(file.parent for file in hcl_files(top) if file.name in (UNIT_FILE, JSON_UNIT_FILE)))
