"""Making a copy larger, in place, when its stack comes to reach further."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pytest_tfharness.config.writing import opened
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.staging import spares
from pytest_tfharness.staging.copy_plan import CopyPlan
from pytest_tfharness.staging.places import INLINE, ancestors, within
from pytest_tfharness.staging.reach import Climb, Reach, find_reach
from pytest_tfharness.staging.stack_files import discover
from pytest_tfharness.staging.staged import Staged, status_of


def widen(staged: Staged, given: Sequence[str] = ()) -> Staged:
    """Add to the copy what its configuration, as it is now, can reach with `given`. Use the result from then on."""
    # A module that is added may call others, which can only be read once it is there.
    while plan := staged.plan:
        reach = plan.reach | _reach_now(staged, plan, given)
        if reach == plan.reach:
            break
        plan = replace(plan, reach=reach)
        staged = replace(_add(staged, plan), plan=plan)
    return staged


def bring_in(staged: Staged, plan: CopyPlan, path: str) -> Staged:
    """Add one of the user's paths to the copy, or the folders on its way if it does not exist. Return as `widen`."""
    source = plan.places.source(staged.names.place(path))
    # A file that a git ref lacks comes from the work tree, and still goes where the test expects it.
    if not os.path.lexists(source):
        source, plan = path, replace(plan, places=staged.names)
    return _add(staged, replace(plan, reach=Reach(frozenset(), frozenset([source]), Climb(), "")))


def _add(staged: Staged, plan: CopyPlan) -> Staged:
    try:
        return _add_to(staged, plan)
    except OSError as error:
        raise HarnessError(
            f"cannot add to the copy of {plan.root}: {error}."
            "\n  The command was not started. If the disk is full, make room or move TFH_HOME."
        ) from None


def _reach_now(staged: Staged, plan: CopyPlan, given: Sequence[str]) -> Reach:
    tree = os.path.realpath(staged.tree)

    def users_path(path: str) -> str:
        # A link that the test made can lead anywhere. What it leads to is not ours to copy.
        return plan.places.source(path[len(tree) :] or "/") if within(path, tree) else INLINE

    # A configuration that cannot be read cannot be run either, and the command will say why.
    with swallowed(UsageError):
        stack = discover(os.path.realpath(staged.root), tofu=plan.tofu, given=given)
        # The inputs that were just read are in the copy already.
        return find_reach(replace(stack, inputs=frozenset()), given, users_path)
    return plan.reach


def _add_to(staged: Staged, plan: CopyPlan) -> Staged:
    tree, listing = str(staged.tree), plan.list_copy()
    placed = {place: {*staged.placed.get(place, ()), *found.entries} for place, found in listing.folders.items()}
    if all(place in staged.placed and len(names) == len(staged.placed[place]) for place, names in placed.items()):
        return staged
    # Built apart and then moved in, so that it can start from a spare.
    wider = tempfile.mkdtemp(dir=staged.tree.parent, prefix="wider-")
    try:
        spares.build(wider, listing, plan.home)
        moved = set(_move_in(wider, staged))
    finally:
        remove_tree(Path(wider))
    new = [place for place in listing.folders if not moved.isdisjoint([place, *ancestors(place)])]
    plan.finish_folders(tree, listing, new)
    plan.prepare_repositories(tree, listing, staged.placed)
    guarded = {path: status_of(path) for path in listing.programs} | staged.guarded
    staged = replace(staged, placed={**staged.placed, **placed}, guarded=guarded)
    if staged.watcher:
        staged.watcher.widened(staged)
    return staged


def _move_in(wider: str, staged: Staged) -> list[str]:
    """Move into the copy what only the tree `wider` has, and return the places of those entries.

    What the test or the stack has written, changed or deleted in the copy stays so.
    """
    moved = []
    pending = ["/"]
    while pending:
        folder = pending.pop()
        with opened(f"{staged.tree}{folder}"):
            for name in os.listdir(wider + folder):
                place = os.path.join(folder, name)
                theirs, ours = wider + place, f"{staged.tree}{place}"
                if _is_folder(theirs) and _is_folder(ours):
                    pending.append(place)
                elif not os.path.lexists(ours) and not staged.was_placed(place):
                    os.rename(theirs, ours)
                    moved.append(place)
    return moved


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
