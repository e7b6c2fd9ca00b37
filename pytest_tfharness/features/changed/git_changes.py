"""Asks git how the working tree differs from where it left a ref."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import git
from pytest_tfharness.staging.places import ancestors, within
from pytest_tfharness.staging.project import is_tool_folder

_DEEPEN = "Run `git fetch --unshallow`, or set `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab."


@dataclass(frozen=True)
class Changes:
    top: str
    bases: list[str]
    """The commits that were compared with. There are several only after merges that cross."""
    paths: dict[str, bool]
    """Each absolute path, and whether it came or went. A renamed file does both, and a submodule is one path."""

    def shown(self, path: str) -> str:
        name = os.path.relpath(path, self.top)
        return name if name.isprintable() else ascii(name)

    def earlier_texts(self, path: str) -> list[str]:
        name = os.path.relpath(path, self.top)
        return [git.run(self.top, "cat-file", "blob", f"{base}:{name}") or "" for base in self.bases]


def changes_since(ref: str, folder: Path, outputs: Sequence[str] = ()) -> Changes:
    """`outputs` are where the run itself writes. An untracked file there is no change, nor is one in a tool's cache."""
    if not shutil.which("git"):
        raise UsageError("it needs git, which is not on PATH. Install git, or leave the option out to run every test.")
    if not (top := git.run(folder, "rev-parse", "--show-toplevel")):
        raise UsageError(
            f"{folder} is not in a git repository that git will read.\n"
            "  Run `git status` there to see why, or leave the option out to run every test."
        )
    top = os.path.realpath(top)
    bases = _merge_bases(ref, top)
    paths: dict[str, bool] = {}
    for base in bases:
        words = _listed(top, "diff", "-z", "--name-status", "--no-renames", "--ignore-submodules=none", base, "--")
        for status, name in zip(words[::2], words[1::2], strict=True):
            path = os.path.join(top, name)
            paths[path] = paths.get(path, False) or status != "M" or os.path.isdir(path)
    for name in _listed(top, "ls-files", "-z", "--others", "--exclude-standard"):
        path = os.path.normpath(os.path.join(top, name))
        folders = [above for above in ancestors(path) if above != top and within(above, top)]
        is_output = any(within(path, place) and not within(top, place) for place in outputs)
        if not is_output and not any(map(is_tool_folder, folders)):
            paths[path] = True
    return Changes(top, bases, dict(sorted(paths.items())))


def _merge_bases(ref: str, top: str) -> list[str]:
    is_shallow = git.run(top, "rev-parse", "--is-shallow-repository") == "true"
    if not (commit := _commit(ref, top)):
        branch = ref.removeprefix("origin/")
        if _commit(f"origin/{ref}", top):
            cure = f'Did you mean "origin/{ref}"?'
        else:
            fetch = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
            cure = f'Check its spelling. If it is a branch, run `{fetch}` and give "origin/{branch}".'
        deepen = f"\n  This clone is shallow. {_DEEPEN}" if is_shallow else ""
        raise UsageError(f'the repository {top} has no branch, tag or commit "{ref}".\n  {cure}{deepen}')
    if bases := git.run(top, "merge-base", "--all", commit, "HEAD"):
        return bases.split()
    if is_shallow:
        raise UsageError(f'this clone is too shallow to show where HEAD left "{ref}".\n  {_DEEPEN}')
    raise UsageError(f'HEAD and "{ref}" have no commit in common.\n  Give the branch that this one was started from.')


def _commit(ref: str, top: str) -> str | None:
    return git.run(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def _listed(top: str, *args: str) -> list[str]:
    if (text := git.run(top, *args)) is None:
        raise UsageError(f"`git {args[0]}` failed in {top}. Run `git status` there to see why.")
    return text.split("\0")[:-1]
