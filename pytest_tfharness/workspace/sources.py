"""Finding the folders and files that a test names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.model.errors import UsageError, nearest
from pytest_tfharness.staging.staged import Staged

PathLike = str | os.PathLike[str]


def as_path(given: PathLike, argument: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{argument} takes a path, not {given!r}.")
    # Under an ASCII locale Python cannot encode an accent, although the file system holds it as UTF-8.
    return Path(os.fsdecode(os.fspath(given).encode("utf-8", "surrogateescape"))).expanduser()


def look_up(given: PathLike, folders: Sequence[Path], what: str) -> Path:
    """The first of `folders` that holds `given`, which is a "stack", a "module", a "unit" or a file of some kind."""
    path, is_folder = as_path(given, what), what in ("stack", "module", "unit")
    candidates = list(dict.fromkeys(folder / path for folder in folders))
    for place in candidates:
        if place.is_dir() if is_folder else place.is_file():
            return Path(os.path.abspath(place))
    if candidate := next(filter(Path.exists, candidates), None):
        kind, advice = ("file", "the folder that holds it") if is_folder else ("folder", "a file")
        raise UsageError(f'"{given}" is not a {what}: it is the {kind} {candidate}.\n  Give {advice}.')
    neighbours = [name for place in candidates if place.parent.is_dir() for name in os.listdir(place.parent)]
    match = nearest(path.name, neighbours)
    hint = f'\n  Did you mean "{path.with_name(match)}"?' if match else ""
    raise UsageError(f'no {what} "{given}". Looked for {", ".join(map(str, candidates))}.{hint}')


@dataclass(frozen=True)
class VarFile:
    """Where one of `var_files=` is. A stack's own file belongs to the version of the stack that is in the copy."""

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
