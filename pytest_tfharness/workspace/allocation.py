"""Where a new workspace gets its folder. By default each has a fresh one, which ends with the run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.client.session import Session
from pytest_tfharness.engine.home import private_folder, remove_tree, write_atomically
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.spec import WorkspaceSpec
from pytest_tfharness.workspace.working_copy import WorkingCopy


@dataclass
class Place:
    """A workspace's folder, which has no copy yet."""

    folder: Path
    # The workspace that was here before, if the new one is to go on from it.
    earlier: Entry | None = None

    def settle_in(self, new: Entry, copy: WorkingCopy, backend_files: Mapping[str, bytes]) -> Entry:
        """Called once the copy is made. Returns the entry that the supervisor is to get."""
        for name, content in backend_files.items():
            write_atomically(self.folder / name, content)
        return new

    def opened(self, runner: Runner) -> None:
        """The supervisor has the workspace, and no command has run."""


class Allocator:
    """Gives one test or fixture the places of its workspaces, and the randomness in its unique names."""

    @contextlib.contextmanager
    def place_for(self, session: Session, spec: WorkspaceSpec) -> Iterator[Place]:
        """If the block fails, nothing is left of the new workspace."""
        with new_folder(session) as folder:
            yield Place(folder)

    def noise(self, prefix: str, engine: Engine) -> bytes:
        """For the next name with that prefix. It is not from the `random` module, which a suite may seed."""
        return os.urandom(10)


@contextlib.contextmanager
def new_folder(session: Session) -> Iterator[Path]:
    folder = session.client.run.folder / os.urandom(4).hex()
    with explaining_failure(folder.parent):
        try:
            yield private_folder(folder, durable=True)
        except BaseException:
            remove_tree(folder)
            raise


@contextlib.contextmanager
def explaining_failure(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(f"cannot make a workspace in {place}: {error}") from None
