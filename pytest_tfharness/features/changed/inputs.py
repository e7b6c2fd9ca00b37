"""The paths that a test's result can rest on."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from pytest_tfharness.config import files
from pytest_tfharness.staging.places import ancestors

_MOST_LINKS = 40
_READ_UNASKED = (".tftest.hcl", ".tftest.json", ".tofutest.hcl", ".tofutest.json", ".tfmock.hcl", ".tfmock.json")


class CannotFollow(Exception):
    """It cannot be told what a test reads. The text ends the sentence "it runs because", and holds no value."""


def is_read_unasked(name: str) -> bool:
    """Whether an engine reads such a file just because it is in a module's folder."""
    return files.is_engine_input(name) or name.endswith((*_READ_UNASKED, ".tfquery.hcl"))


@dataclass
class Inputs:
    """A path need not exist, since a change may be that it has gone. Each has its links resolved."""

    files: set[str] = field(default_factory=set)
    trees: set[str] = field(default_factory=set)
    listings: set[str] = field(default_factory=set)
    """Below these, it matters only which files there are."""
    modules: set[str] = field(default_factory=set)

    def update(self, other: Inputs) -> None:
        self.files |= other.files
        self.trees |= other.trees
        self.listings |= other.listings
        self.modules |= other.modules

    def add_file(self, path: str) -> None:
        self.files.add(self.follow(path))

    def add_tree(self, path: str) -> None:
        """A file, or a folder with all that is in it."""
        self._add_below(path, self.trees)

    def add_listing(self, path: str) -> None:
        self._add_below(path, self.listings)

    def add_module(self, path: str) -> None:
        self.modules.add(folder := self.follow(path))
        for name in filter(is_read_unasked, files.names_in(folder)):
            self.add_file(os.path.join(folder, name))

    def _add_below(self, path: str, paths: set[str]) -> None:
        if (real := self.follow(path)) in paths:
            return
        if real == "/":
            raise CannotFollow("it names the top of the file system")
        paths.add(real)
        for folder, below, names in os.walk(real):
            below[:] = [name for name in below if name not in (".git", ".terraform")]
            for link in filter(os.path.islink, (os.path.join(folder, name) for name in (*below, *names))):
                self._add_below(link, paths)

    def follow(self, path: str) -> str:
        """Resolve a path, and add each link on the way."""
        real, steps, links = "/", path.split("/"), 0
        while steps:
            real = os.path.normpath(os.path.join(real, steps.pop(0)))
            if os.path.islink(real) and (links := links + 1) < _MOST_LINKS:
                self.files.add(real)
                target = os.readlink(real)
                real, steps = "/" if os.path.isabs(target) else os.path.dirname(real), [*target.split("/"), *steps]
        return real

    def include(self, path: str, *, came_or_went: bool) -> bool:
        upwards = (path, *ancestors(path))
        if path in self.files or not self.trees.isdisjoint(upwards):
            return True
        if os.path.dirname(path) in self.modules and is_read_unasked(os.path.basename(path)):
            return True
        if not came_or_went:
            return False
        # It may be a submodule, or have been a link to a folder.
        named = (name for names in (self.files, self.trees, self.listings, self.modules) for name in names)
        return not self.listings.isdisjoint(upwards) or any(f"{name}/".startswith(f"{path}/") for name in named)
