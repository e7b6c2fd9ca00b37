"""A copy, and what is known of it."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.staging.copy_plan import CopyPlan
from pytest_tfharness.staging.places import INLINE, Places, within

Status = tuple[int, ...]


class CopyWatcher(Protocol):
    """Hears of the files that come into a copy from its source after it is made."""

    def widened(self, staged: Staged) -> None: ...

    def swapped(self, old: Staged, new: Staged) -> None:
        """`new` takes the place of `old`, and has been given the files that were written there."""


@dataclass(frozen=True)
class Staged:
    tree: Path
    """The folder that stands for `/`."""
    root: Path
    top: Path | None
    """The top of the user's project; None for an inline stack."""
    replaced: tuple[Path, ...] = ()
    """The user's files that `files=` took the place of."""
    names: Places = field(default=Places(), repr=False)
    """Translates between the paths that the user knows and their places."""
    plan: CopyPlan | None = field(default=None, repr=False)
    """How far the copy goes now. None if it does not follow its configuration, as one from `stage_project` does not."""
    first_plan: CopyPlan | None = field(default=None, repr=False)
    """The plan that it was first made by. None if another run made it."""
    placed: Mapping[str, Collection[str]] = field(default_factory=dict, repr=False)
    """What staging made: for the place of each folder, the names of its other entries."""
    guarded: dict[str, Status] = field(default_factory=dict, repr=False)
    """The programs that links lead to outside the tree, and the last status of each."""
    watcher: CopyWatcher | None = field(default=None, repr=False)

    def origin(self, path: Path) -> Path:
        """The user's own path for a path in the copy. A relative path is taken from the root."""
        path = Path(os.path.normpath(self.root / path))
        if not path.is_relative_to(self.tree) or path.is_relative_to(self.root / ".terraform"):
            return path
        place = str("/" / path.relative_to(self.tree))
        return path if within(place, INLINE) else Path(self.names.source(place))

    def copy_of(self, path: Path) -> Path:
        """Where the copy of one of the user's paths is, or would be."""
        return self.tree / self.names.place(os.path.realpath(path)).lstrip("/")

    def in_users_terms(self, text: str) -> str:
        """The text with the user's own paths for those in the copy."""
        for source, place in self.names.moves:
            text = text.replace(f"{self.tree}{place}/", f"{source}/")
        return text if self.top is None else text.replace(f"{self.tree}/", "/")

    def was_placed(self, place: str) -> bool:
        folder, name = os.path.split(place)
        return place in self.placed or name in self.placed.get(folder, ())

    def check_links(self) -> None:
        """Raise, once, if something has changed that a link in the copy leads to."""
        changed = [path for path, before in self.guarded.items() if status_of(path) != before]
        self.guarded.update({path: status_of(path) for path in changed})
        if changed:
            raise HarnessError(
                f"{changed[0]} changed while the stack ran, and the stack's copy has a link to it."
                "\n  A program outside the project cannot be copied, so a write reaches the original."
                "\n  Restore it, and have the stack replace the link instead, or leave the link out with exclude=."
            )


def status_of(path: str) -> Status:
    with swallowed(OSError):
        status = os.stat(path)
        return (status.st_mode, status.st_uid, status.st_size, status.st_mtime_ns)
    return ()
