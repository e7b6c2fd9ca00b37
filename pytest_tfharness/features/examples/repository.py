"""The repository that holds an example, and its modules as they are now."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.module import Module, read_module
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import git
from pytest_tfharness.staging.project import repository_of


@dataclass(frozen=True)
class Repository:
    """`top` is where the root module of a published repository is. It need not be in git."""

    top: Path

    @classmethod
    def holding(cls, folder: Path, otherwise: Path) -> Repository:
        """A submodule is a repository of its own, with its own releases."""
        if not (outermost := repository_of(str(folder))):
            return cls(otherwise if folder.is_relative_to(otherwise) else folder)
        inside = (path for path in (folder, *folder.parents) if path.is_relative_to(outermost))
        return cls(next((path for path in inside if (path / ".git").exists()), Path(outermost)))

    @property
    def is_in_git(self) -> bool:
        return (self.top / ".git").exists()

    def git(self, *args: str, stdin: str = "") -> str | None:
        """What git prints, or None if it fails or there is no git to ask."""
        return git.run(self.top, *args, stdin=stdin) if self.is_in_git and shutil.which("git") else None

    @cached_property
    def remotes(self) -> dict[str, str]:
        """Maps each remote's name to its URL, which may hold a token and so is never shown."""
        settings = self.git("config", "--get-regexp", r"^remote\..*\.url$") or ""
        return dict(re.findall(r"(?m)^remote\.(.+)\.url (.+)$", settings))

    @cached_property
    def tags(self) -> list[str]:
        """Those that HEAD can reach."""
        return (self.git("for-each-ref", "--merged=HEAD", "--format=%(refname:strip=2)", "refs/tags") or "").split()

    @cached_property
    def modules(self) -> list[Path]:
        return self.modules_at("HEAD")

    def ignored(self) -> set[Path]:
        listed = self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") or ""
        return {self.top / name for name in listed.split("\0") if name}

    def modules_at(self, commit: str) -> list[Path]:
        """The folders that have a configuration in that commit, less the hidden ones."""
        names = (self.git("ls-tree", "-r", "-z", "--name-only", commit) or "").split("\0")
        paths = (self.top / name for name in names if "/." not in f"/{name}")
        return list(dict.fromkeys(path.parent for path in paths if files.is_configuration(path.name)))

    def is_left_out(self, folder: Path) -> bool:
        """Whether the folder is missing only because this is a sparse checkout."""
        return (self.git("ls-files", "-t", "--", str(folder)) or "").startswith("S ")

    def has(self, folder: Path) -> bool:
        return folder.is_relative_to(self.top) and Repository.holding(folder, self.top) == self


def module_now(folder: Path) -> Module:
    """With the files of both engines."""
    return or_empty(partial(read_module, folder, tofu=True))


def or_empty(read: Callable[[], Module]) -> Module:
    """A module that does not parse is empty here, and fails its tests when they run."""
    try:
        return read()
    except UsageError:
        return Module((), ())
