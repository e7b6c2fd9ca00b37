"""A stack as it was at a git ref."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.engine.home import private_folder, remove_tree
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import git

_SUBMODULE = "160000 commit "
# The original's settings may describe its own work tree.
_SETTINGS = ("core.worktree", "core.sparseCheckout", "core.bare", "extensions.worktreeConfig")


@dataclass(frozen=True)
class Checkout:
    """It is staged where `repository` would be, so that the copy's path is the same at every ref."""

    stack: Path
    folder: Path
    repository: Path

    def version_of(self, folder: str | Path) -> Path | None:
        """Where the checkout has one of the work tree's folders, if it has it."""
        if not (now := Path(folder).resolve()).is_relative_to(self.repository):
            return None
        then = (self.folder / now.relative_to(self.repository)).resolve()
        return then if then.is_dir() else None


def check_out(candidates: Sequence[Path], ref: str, destination: Path) -> Checkout:
    """Check out `ref` in the new folder `destination`, for the first of `candidates` that is a folder at that ref.

    The stack need not exist in the work tree any more. The user's repository is only read.
    """
    if not isinstance(ref, str) or not ref or "\0" in ref:
        raise UsageError(f"git_ref= takes a tag, a branch or a commit, not {ref!r}.")
    if not shutil.which("git"):
        raise UsageError("git_ref= needs git, which is not on PATH.")
    problem = ""
    for candidate in sorted(map(Path.resolve, candidates), key=lambda path: not path.is_dir()):
        inside = next(folder for folder in (candidate, *candidate.parents) if folder.is_dir())
        if not (top := git.run(inside, "rev-parse", "--show-toplevel")):
            problem = problem or f"{candidate} is not in a git repository"
            continue
        if not (commit := git.run(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")):
            problem = f'the repository {top} has no ref "{ref}". A shallow clone needs it fetched'
            continue
        full_name = git.run(top, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref) or ""
        branch = full_name.removeprefix("refs/heads/") if full_name.startswith("refs/heads/") else None
        folder, relative = private_folder(destination).resolve() / Path(top).name, candidate.relative_to(top)
        _clone(Path(top), folder, commit, branch)
        if (folder / relative).is_dir():
            return Checkout(folder / relative, folder, Path(top))
        remove_tree(folder)
        problem = f'"{ref}" has no folder {relative}'
    raise UsageError(f'cannot use "{os.path.basename(candidates[0])}" at a git ref: {problem}.')


def _clone(repository: Path, folder: Path, commit: str, branch: str | None) -> None:
    """Unlike `git clone`, this keeps every ref and remote as it is, and borrows objects from a shallow clone too."""
    theirs, ours = Path(git.common_folder(str(repository))), folder / ".git"
    for name in ("objects/info", "objects/pack", "refs"):
        (ours / name).mkdir(parents=True)
    (ours / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
    for name in ("HEAD", "config", "packed-refs", "shallow", "refs", "reftable", "info"):
        if (theirs / name).is_dir():
            shutil.copytree(theirs / name, ours / name, dirs_exist_ok=True)
        elif (theirs / name).is_file():
            shutil.copyfile(theirs / name, ours / name)
    for setting in _SETTINGS:
        git.run(folder.parent, "config", "--file", str(ours / "config"), "--unset-all", setting)
    options = ["--git-dir=.git", "--work-tree=."]
    target = [branch] if branch else ["--detach", commit]
    if git.run(folder, *options, "checkout", "--force", "--no-recurse-submodules", *target, "--") is None:
        raise UsageError(
            f"git cannot check out {commit} of {repository}.\n  Try `git checkout` in a clone of it to see why."
        )
    if (folder / ".gitmodules").exists():
        for line in (git.run(folder, "ls-tree", "-r", "-z", commit) or "").split("\0"):
            if line.startswith(_SUBMODULE):
                pinned, _, path = line.removeprefix(_SUBMODULE).partition("\t")
                inner = repository / path
                if (inner / ".git").exists() and git.run(inner, "cat-file", "-e", pinned) is not None:
                    _clone(inner, folder / path, pinned, None)
