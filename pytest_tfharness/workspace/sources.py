"""Finding the stack that a test names, in the work tree or at a git ref."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.model.errors import UsageError, nearest

PathLike = str | os.PathLike[str]


def as_path(given: PathLike, argument: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise UsageError(f"{argument} takes a path, not {given!r}.")
    # Under an ASCII locale Python cannot encode an accent, although the file system holds it as UTF-8.
    return Path(os.fsdecode(os.fspath(given).encode("utf-8", "surrogateescape"))).expanduser()


def look_up(given: PathLike, folders: Sequence[Path], what: str) -> Path:
    """The first of `folders` that holds `given`, which is a "stack" or a file of some kind."""
    path = as_path(given, what)
    candidates = list(dict.fromkeys(folder / path for folder in folders))
    for candidate in candidates:
        if candidate.is_dir() if what == "stack" else candidate.is_file():
            return Path(os.path.abspath(candidate))
    for candidate in filter(Path.exists, candidates):
        kind, advice = ("file", "the folder that holds it") if what == "stack" else ("folder", "a file")
        raise UsageError(f'"{given}" is not a {what}: it is the {kind} {candidate}.\n  Give {advice}.')
    neighbours = [name for place in candidates if place.parent.is_dir() for name in os.listdir(place.parent)]
    match = nearest(path.name, neighbours)
    hint = f'\n  Did you mean "{path.with_name(match)}"?' if match else ""
    raise UsageError(f'no {what} "{given}". Looked for {", ".join(map(str, candidates))}.{hint}')


def at_git_ref(given: PathLike, folders: Sequence[Path], ref: str, destination: Path) -> Path:
    """Write the repository as it was at `ref` into `destination`, and return the stack's folder there.

    The stack need not exist in the work tree any more. The repository's own index is not touched.
    """
    path = as_path(given, "source")
    candidates = sorted((folder / path for folder in folders), key=lambda place: not place.is_dir())
    problem = ""
    for candidate in map(Path.resolve, candidates):
        inside = next(folder for folder in (candidate, *candidate.parents) if folder.is_dir())
        if not (top := _git(inside, "rev-parse", "--show-toplevel")):
            problem = problem or f"{candidate} is not in a git repository"
            continue
        repository, checkout = Path(top), private_folder(destination / Path(top).name)
        if not (commit := _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")):
            problem = f'the repository {repository} has no ref "{ref}". A shallow clone needs it fetched'
            continue
        relative = candidate.relative_to(repository)
        index = {"GIT_INDEX_FILE": str(destination / "index")}
        _git(repository, "read-tree", commit, env=index)
        _git(repository, "checkout-index", "--all", "--force", f"--prefix={checkout}/", env=index)
        # Staging takes this for the top of the repository.
        private_folder(checkout / ".git")
        if (checkout / relative).is_dir():
            return checkout / relative
        problem = f'"{ref}" has no folder {relative}'
    raise UsageError(f'cannot use "{given}" at a git ref: {problem}.')


def _git(folder: Path, *args: str, env: dict[str, str] | None = None) -> str | None:
    # Inside a git hook these name the repository being committed to.
    ambient = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(["git", *args], cwd=folder, env={**ambient, **(env or {})}, capture_output=True)
    except FileNotFoundError:
        raise UsageError("git_ref= needs git, which is not on PATH.") from None
    return None if done.returncode else os.fsdecode(done.stdout.strip())
