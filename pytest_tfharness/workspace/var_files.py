"""Where each file of `var_files=` is. A stack's own file belongs to the version of the stack that is in the copy."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.staging import Staged
from pytest_tfharness.workspace.sources import look_up


@dataclass(frozen=True)
class VarFile:
    # Where the copy may have it: by a path from the root module, or as the copy of one of the user's paths.
    places: Sequence[Path]
    # The user's file, which serves if the copy has none.
    found: Path | None = None

    def path(self, staged: Staged) -> Path:
        copies = [staged.copy_of(place) if place.is_absolute() else staged.root / place for place in self.places]
        return next(filter(Path.is_file, copies), self.found or copies[0])


def find_var_file(path: Path, stacks: Sequence[Path], folders: Sequence[Path], *, at_ref: bool) -> VarFile:
    """With `at_ref`, the copy is of a git ref, and may have a file, or one of `stacks`, that the working tree lacks."""
    meant = [Path(os.path.abspath(folder / path)) for folder in (*stacks, *folders)]
    found = next(filter(Path.is_file, meant), None)
    own = [file for file in ([found] if found else meant) if any(_is_in(file, stack) for stack in stacks)]
    # A path with `..` that was found from another folder would lead to another file from the root module.
    leads_astray = ".." in path.parts and found and found not in meant[: len(stacks)]
    places = own if path.is_absolute() or leads_astray else [path, *own]
    return VarFile(places, found if at_ref and places else look_up(path, [*stacks, *folders], "variables file"))


def _is_in(file: Path, folder: Path) -> bool:
    return file.parent.resolve().is_relative_to(folder.resolve())


def places_of(files: Sequence[VarFile]) -> list[Path]:
    """Every path that one may be read from, for staging."""
    from_root = [place for file in files for place in file.places if not place.is_absolute()]
    return [*from_root, *(file.found for file in files if file.found)]
