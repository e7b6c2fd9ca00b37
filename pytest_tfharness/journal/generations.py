"""The copies of one workspace. The current one is `tree`, and that of an earlier generation N is `tree-N`.

A swap takes effect when the entry is saved. Until then the old copy stays whole, so that a kill at any moment leaves
something that `undo_swap` can put right.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.engine.statefile import copy_state
from pytest_tfharness.journal.entry import Entry


def next_generation(folder: Path, entry: Entry) -> int:
    """`folder` is the workspace's, here and below."""
    return next(n for n in itertools.count(entry.generation + 1) if not (folder / f"tree-{n}").exists())


def set_aside(folder: Path, entry: Entry) -> None:
    """Begin a swap, which leaves `tree` free."""
    (folder / "tree").rename(folder / f"tree-{entry.generation}")


def move_into(folder: Path, entry: Entry, generation: int, root: str, env: Mapping[str, str]) -> None:
    """Give the new `tree` the state. `root` is its root module, from `folder`. The caller must then save the entry."""
    copy_state(folder / f"tree-{entry.generation}" / Path(entry.root).relative_to("tree"), folder / root, env)
    entry.generation, entry.root = generation, root


def undo_swap(folder: Path, entry: Entry) -> None:
    """Do nothing unless a swap was begun and the entry was not saved."""
    tree, aside = folder / "tree", folder / f"tree-{entry.generation}"
    if not aside.exists():
        return
    for inputs in entry.all_inputs():
        # The swap was one of teardown's, back to an earlier copy.
        if tree.exists() and not (earlier := folder / f"tree-{inputs.generation}").exists():
            tree.rename(earlier)
    remove_tree(tree)
    aside.rename(tree)
