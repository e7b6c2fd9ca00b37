"""One folder that the engine runs in: the copy of a stack, with its engine and its environment."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.engine.selections import installed_binaries
from pytest_tfharness.engine.statefile import selected_workspace
from pytest_tfharness.journal import path_record
from pytest_tfharness.model import values
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.stacks.references import without_ref
from pytest_tfharness.staging.copy_plan import CopyPlan
from pytest_tfharness.staging.paths import locate, project_of
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.widening import bring_in

T = TypeVar("T")


@dataclass
class WorkingCopy:
    staged: Staged
    engine: Engine
    # What the test gave as `env=`, and what a version manager's shim would have added.
    env: Mapping[str, str | Path | None]
    shim_env: Mapping[str, str]
    # Where the test's stacks are looked for. They are part of the project, even for an inline stack.
    folders: Sequence[Path] = ()
    # The user's own name for each file of ours that stands for one of theirs.
    aliases: dict[Path, str] = field(default_factory=dict)
    # As last read, for use when the copy is gone.
    last_configuration: Configuration | None = None
    # A twin or a scratch copy keeps its original's, or the same variables would plan a change there.
    paths: GivenPaths | None = field(default=None, repr=False, compare=False)

    _binaries: Mapping[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.paths = self.paths or GivenPaths(self)

    @property
    def root(self) -> Path:
        return self.staged.root

    @property
    def named_workspace(self) -> str:
        return selected_workspace(self.root, self.environment())

    def environment(self) -> dict[str, str]:
        given = {name: self.led_in(value, name) for name, value in self.env.items()}
        return engine_environment({**os.environ, **self.shim_env}, given)

    def led_in(self, value: T, variable: str = "") -> T | Path:
        """What the stack gets for a value of the test's, in its variables or in the environment's `variable`."""
        copy = self.paths.copy_of(value, variable) if self.paths and isinstance(value, os.PathLike) else None
        return value if copy is None else Path(copy)

    def stage_paths(self, variables: Mapping[str, object]) -> None:
        """Stage the files that they name, ahead of the first command."""
        # The check of the variables explains a value that cannot be passed, once its secrets are known.
        with swallowed(UsageError):
            values.plain(variables, lambda leaf: self.led_in(without_ref(leaf)))

    def configuration(self) -> Configuration:
        """Read anew each time, since a test may edit the copy."""
        if self.last_configuration is None or self.root.exists():
            self.last_configuration = self.configuration_with(None)
        return self.last_configuration

    def configuration_with(self, tests: str | None) -> Configuration:
        """As `test` reads it with that `-test-directory`."""
        return read_for_engine(self.engine, self.root, self.environment(), tests, self.origin)

    def provider_binaries(self) -> Mapping[str, Path]:
        """Those that `init` installed, by address. Once the copy is gone, they are as they last were."""
        if (configuration := self.last_configuration) and self.root.exists():
            with swallowed(OSError):
                self._binaries = installed_binaries(configuration.data)
        return self._binaries

    def origin(self, path: Path) -> Path:
        """The user's own path for one in the copy. An inline stack has none, so its files go by their names."""
        if self.staged.top is None and path.is_relative_to(self.staged.tree):
            return Path(os.path.relpath(path, self.root))
        return Path(self.aliases.get(path) or self.staged.origin(path))


class _Copy(Protocol):
    staged: Staged
    folders: Sequence[Path]


class GivenPaths:
    """Leads a `Path` that a test gives, and that points into the project, to the same place in the copy."""

    def __init__(self, copy: _Copy) -> None:
        self._copy = copy
        self._lock = threading.Lock()
        # What holds for the version of the stack that was staged by `_plan`.
        self._plan: CopyPlan | None = None
        self._project: set[str] = set()
        self._led: dict[tuple[str, bool], str | None] = {}

    def copy_of(self, given: os.PathLike[str], variable: str) -> str | None:
        """None if it is to stay as it is. `variable` names the environment variable that it is for, if any."""
        text = os.fsdecode(given)
        if not os.path.isabs(text) or "\0" in text:
            return None
        key = path_record.key_of(text, variable)
        with self._lock:
            staged = self._copy.staged
            if not (plan := staged.first_plan):
                return path_record.recorded(staged.tree.parent).get(key)
            if plan is not self._plan:
                # After `use_source`, a path into the earlier version must not start to lead to the user's file.
                self._project |= project_of(staged, plan, self._copy.folders)
                self._plan, self._led = plan, {}
            # A test may make the file between two commands.
            seen = (key, os.path.lexists(text))
            if seen not in self._led:
                self._led[seen] = self._stage(text, key, plan)
            return self._led[seen]

    def _stage(self, text: str, key: str, plan: CopyPlan) -> str | None:
        staged = self._copy.staged
        if not (path := locate(Path(text), self._project, plan)):
            return None
        copy = f"{staged.tree}{staged.names.place(path)}"
        if staged.tree.exists():
            self._copy.staged = bring_in(staged, plan, path)
            path_record.record(staged.tree.parent, key, copy)
        return copy
