"""The copies of one workspace. The current one is `tree`, and that of an earlier generation N is `tree-N`.

A swap takes effect when the entry is saved. Until then the old copy stays whole, so that a kill at any moment leaves
something that `undo_swap` can put right.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.engine.statefile import copy_state
from pytest_tfharness.journal.entry import Entry

_DISPOSABLE = re.compile(r"(?:tree|kept-files|twin|incoming|checkout|wider)-.*|checkout|plans|configuration-.*\.json")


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


def prune(folder: Path, entry: Entry) -> None:
    """Delete what earlier runs left in the folder, and no teardown will need."""
    needed = {f"kept-files-{entry.generation}"}
    for inputs in entry.all_inputs():
        needed |= {f"tree-{inputs.generation}", f"kept-files-{inputs.generation}", *inputs.var_files}
        needed |= {
            name for name in (inputs.snapshot, *inputs.attachments.values(), *inputs.remote_states.values()) if name
        }
    intents = [(number, intent) for ledger in entry.ledgers for number, intent in ledger.intents.items()]
    commands = {loss.command for loss in entry.losses} | {n for number, i in intents for n in (number, i.plan)}
    unwanted = [path for path in folder.iterdir() if _DISPOSABLE.fullmatch(path.name)]
    unwanted += folder.glob("variables/*")
    unwanted += [path for path in folder.glob("commands/*") if path.name.partition(".")[0] not in commands]
    for path in unwanted:
        if str(path.relative_to(folder)) not in needed:
            remove_tree(path) if path.is_dir() else path.unlink()


def next_command_number(folder: Path) -> int:
    numbers = (path.name.partition(".")[0] for path in folder.glob("commands/*"))
    return max((int(number) for number in numbers if number.isdigit()), default=0) + 1
