"""The modules of one copy, as they were when a command started."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_tfharness.config.configuration import installed_modules
from pytest_tfharness.config.files import as_file_name, data_folder
from pytest_tfharness.config.module import ModuleCall
from pytest_tfharness.config.outline import Item, files_read, merged, read_pieces
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError


@dataclass
class ModuleTree:
    """`root` and every other folder here has its links resolved. `data` is the engine's `.terraform`."""

    root: Path
    data: Path
    tofu: bool
    _read: dict[Path, dict[str, Item]] = field(default_factory=dict)

    @classmethod
    def of(cls, engine: Engine, root: Path, env: Mapping[str, str]) -> ModuleTree:
        return cls(Path(os.path.realpath(root)), data_folder(root, env), is_tofu(engine))

    def read_local(self, folder: Path) -> None:
        """Read the local modules now, since a test may edit the copy before it asks how a background command ended."""
        # The engine reports a module that cannot be read.
        with swallowed(UsageError):
            if folder not in self._read:
                for call in (call_of(item) for item in self.items(folder).values() if item.kind == "module"):
                    if call.path is not None and (child := self.folder_of(call, folder, "")):
                        self.read_local(child)

    def items(self, folder: Path) -> dict[str, Item]:
        """The module in `folder`, as this engine reads it, by address."""
        if folder not in self._read:
            self._read[folder] = merged({file: read_pieces(file) for file in files_read(folder, tofu=self.tofu)})
        return self._read[folder]

    def folder_of(self, call: ModuleCall, caller: Path, key: str) -> Path | None:
        """The folder of the called module. `key` names the call in the engine's manifest of modules."""
        if call.path is not None:
            return Path(os.path.realpath(os.path.normpath(caller / call.path)))
        return Path(os.path.realpath(self.root / self._installed[key])) if key in self._installed else None

    def file_named(self, name: str) -> Path:
        """The file that a diagnostic names."""
        folder, base = os.path.split(os.path.normpath(self.root / as_file_name(name)))
        return Path(os.path.realpath(folder), base)

    @cached_property
    def _installed(self) -> dict[str, str]:
        return installed_modules(self.data)


def call_of(item: Item) -> ModuleCall:
    return ModuleCall.of(item.block.labels[0], item.block)
