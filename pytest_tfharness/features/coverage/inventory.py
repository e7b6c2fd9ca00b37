"""All that there is to cover under some folders, whether or not a test has reached it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.files import is_configuration
from pytest_tfharness.config.outline import Part, files_read, merged, read_pieces
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.errors import UsageError


@dataclass
class Inventory:
    # For each file, with its links resolved: its parts, by their keys.
    parts: dict[Path, dict[str, Part]] = field(default_factory=dict)
    # The error for each file that cannot be read.
    problems: list[str] = field(default_factory=list)


def files_under(folders: Iterable[Path]) -> Iterator[Path]:
    """Passes over hidden folders such as `.terraform`, installed packages, and our own copies and caches."""
    home = Home.locate()
    ours = {os.path.realpath(folder) for folder in (home.runs, home.cache)}
    for top in folders:
        for folder, below, names in os.walk(os.path.realpath(top)):
            below[:] = [name for name in below if _is_source(os.path.join(folder, name), ours)]
            yield from (path for name in filter(is_configuration, names) if (path := Path(folder, name)).is_file())


def _is_source(folder: str, ours: set[str]) -> bool:
    name = os.path.basename(folder)
    # These files mark a virtual environment, and a `TF_DATA_DIR` by any name.
    installed = any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "modules/modules.json"))
    return not (name.startswith(".") or name == "node_modules" or folder in ours or installed)


def take_inventory(folders: Iterable[Path]) -> Inventory:
    inventory, pieces = Inventory(), {}
    for file in sorted(set(files_under(folders))):
        try:
            pieces[file] = read_pieces(file)
        except UsageError as error:
            inventory.problems.append(str(error))
    for folder in {file.parent for file in pieces}:
        for tofu in (False, True):
            module = merged({file: pieces[file] for file in files_read(folder, tofu=tofu) if file in pieces})
            for item in module.values():
                for part in item.parts:
                    file, piece = item.holder(part)
                    inventory.parts.setdefault(Path(os.path.realpath(file)), {})[piece.key(part)] = part
    return inventory
