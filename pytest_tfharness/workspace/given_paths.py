"""Leading a `Path` that a test gives, and that points into the project, to the same place in the copy."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from pytest_tfharness.journal import path_record
from pytest_tfharness.staging import Staged, bring_in, locate, project_of
from pytest_tfharness.staging.plan import CopyPlan


class _Copy(Protocol):
    staged: Staged
    folders: Sequence[Path]


class GivenPaths:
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
