"""Which of a test's paths point into the project, and so are to lead into the copy."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from pytest_tfharness.staging.copy_plan import CopyPlan
from pytest_tfharness.staging.places import WORK_TREE, ancestors, within
from pytest_tfharness.staging.project import is_common, is_virtual_environment, project_parts, repository_of
from pytest_tfharness.staging.staged import Staged


def project_of(staged: Staged, plan: CopyPlan, tests: Iterable[Path]) -> set[str]:
    """The repository, or else the folder, of the stack, of each local module, and of each folder of `tests`."""
    modules = {os.path.realpath(path) for path in plan.reach.modules if os.path.isdir(path)}
    copied = {repository_of(folder) or folder for folder in modules}
    if plan.reach.reason:
        copied.update(project_parts(modules, plan.reach.climb, plan.roots))
    folders = {staged.names.source(plan.places.place(folder)).removeprefix(WORK_TREE) for folder in copied}
    folders.update(repository_of(folder) or folder for folder in map(os.path.realpath, tests))
    return {folder for folder in folders if not is_common(folder) or repository_of(folder) == folder}


def locate(path: Path, project: Collection[str], plan: CopyPlan) -> str | None:
    """The file of the project's that an absolute path means, if any. Only its last step may still be a link."""
    real = os.path.realpath(path)
    spelt = real if ".." in path.parts else str(path)
    named = os.path.join(os.path.realpath(os.path.dirname(spelt)), os.path.basename(spelt))
    is_special = os.path.exists(real) and not os.path.isfile(real) and not os.path.isdir(real)
    if is_special or _belongs_where_it_is(named, project, plan):
        return None
    # A link of the project's leads to a copy of its target, even outside the project.
    left_by_link = [folder for folder in map(os.path.realpath, ancestors(spelt)) if not within(named, folder)]
    if any(_holds(folder, step) for folder in project for step in (named, *left_by_link)):
        return named
    return real if any(_holds(folder, real) for folder in project) else None


def _holds(folder: str, path: str) -> bool:
    """Temporary files, such as those in `tmp_path`, are no part of a project that happens to hold their folder."""
    temporary = os.path.realpath(tempfile.gettempdir())
    return within(path, folder) and (within(folder, temporary) or not within(path, temporary))


def _belongs_where_it_is(path: str, project: Collection[str], plan: CopyPlan) -> bool:
    """Our own folders hold the copies, and a virtual environment does not work from another place."""
    ours = (plan.home.runs, plan.home.cache) if plan.home else ()
    if any(within(path, os.path.realpath(folder)) for folder in ours):
        return True
    environments = filter(is_virtual_environment, (path, *ancestors(path)))
    return any(not any(within(folder, found) for folder in project) for found in environments)
