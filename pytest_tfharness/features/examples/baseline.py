"""The release that `upgrades` and `interface` compare with."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.module import Module, read_module
from pytest_tfharness.features.examples.releases import releases_of
from pytest_tfharness.features.examples.repository import Repository, or_empty
from pytest_tfharness.model.errors import UsageError

_OTHERWISE = "\n  Or name a release with --tfh-baseline REF, or leave these tests out with --tfh-baseline none."
_FETCH = (
    "\n  Fetch the history and its tags with `git fetch --unshallow --tags`."
    "\n  In GitHub Actions, give actions/checkout `fetch-depth: 0`. In GitLab CI, set `GIT_DEPTH: 0`."
)


class NoRelease(Exception):
    """There is truly nothing to compare with. Where we merely cannot tell, the error is a `UsageError`."""


@dataclass(frozen=True)
class Baseline:
    name: str
    commit: str
    repository: Repository

    def module(self, folder: Path, *, tofu: bool = True) -> Module:
        """The module that was in the user's `folder`. It has no documents if there was none."""
        place = os.path.relpath(folder, self.repository.top)
        listed = self.repository.git("ls-tree", "-z", "--name-only", self.commit, "--", f"{place}/") or ""
        paths = [path for path in listed.split("\0") if files.is_configuration(os.path.basename(path))]
        return read_module(
            folder,
            tofu=tofu,
            added={os.path.basename(path): data for path in paths if (data := self._content(path)) is not None},
            ignored=lambda path: True,
            origin=lambda path: Path(f"{self.name}:{os.path.relpath(path, self.repository.top)}"),
        )

    def readable_module(self, folder: Path) -> Module:
        return or_empty(partial(self.module, folder))

    def _content(self, path: str) -> bytes | None:
        found = self.repository.git("cat-file", "--batch", "--follow-symlinks", stdin=f"{self.commit}:{path}\n")
        if found is None:
            raise UsageError(f"git cannot read {path} at {self.name}.")
        header, _, content = found.partition("\n")
        return os.fsencode(content) if header.split()[1] == "blob" else None


def find_baseline(repository: Repository, ref: str | None, modules: Sequence[Path]) -> Baseline:
    """`ref` is the one that the user gave, if any. Otherwise it is the last release of `modules`."""
    if not repository.is_in_git:
        problem = f"{repository.top} is not a git repository"
        raise UsageError(f'the baseline "{ref}" cannot be found: {problem}.') if ref else NoRelease(problem)
    if not shutil.which("git"):
        raise UsageError(f"the last release cannot be found, since git is not on PATH.\n  Install git.{_OTHERWISE}")
    if (shallow := repository.git("rev-parse", "--is-shallow-repository")) is None:
        raise UsageError(f"git cannot read {repository.top}.\n  Run `git status` there to see why.")
    cure = _FETCH if shallow == "true" else "\n  Check its spelling, or fetch it with `git fetch --tags`."
    if not (name := ref or _last_release(repository, modules)):
        if shallow == "true":
            raise UsageError(
                f"the last release cannot be found: this is a shallow clone with no tag.{cure}{_OTHERWISE}"
            )
        raise NoRelease("no tag leads to HEAD; fetch the tags, or give --tfh-baseline")
    # A branch may have a tag's name.
    wanted = ref or f"refs/tags/{name}"
    if not (commit := repository.git("rev-parse", "--verify", "--end-of-options", f"{wanted}^{{commit}}")):
        clone = "this shallow clone" if shallow == "true" else f"the repository {repository.top}"
        raise UsageError(f'the baseline "{name}" is not in {clone}.{cure}')
    return Baseline(name, commit, repository)


def _last_release(repository: Repository, modules: Sequence[Path]) -> str | None:
    if not (tags := repository.tags):
        return None
    own, every = ([path.relative_to(repository.top) for path in paths] for paths in (modules, repository.modules))
    # A tag's name cannot hold a wildcard.
    wanted = [f"--match={tag}" for tag in releases_of(own, tags, every)]
    return repository.git("describe", "--tags", "--abbrev=0", *wanted, "HEAD")
