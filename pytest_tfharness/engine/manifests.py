"""For a stack whose modules are all local, `init` only lists where they are. That list is kept and reused."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, write_atomically

_MANIFEST = "modules/modules.json"


@dataclass(frozen=True)
class Manifest:
    """`kept` is a file in the cache, named for the engine and the module calls."""

    kept: Path
    root: Path
    data: Path

    def save(self) -> None:
        self._copy(self.data / _MANIFEST, self.kept)

    def restore(self) -> bool:
        return self._copy(self.kept, self.data / _MANIFEST)

    def _copy(self, source: Path, target: Path) -> bool:
        with swallowed(OSError, ValueError, LookupError, TypeError):
            content = source.read_bytes()
            folders = [module["Dir"] for module in json.loads(content)["Modules"]]
            # An absolute path would lead into another workspace, and `init` explains a missing folder best.
            if all(not os.path.isabs(folder) and (self.root / folder).is_dir() for folder in folders):
                private_folder(target.parent)
                write_atomically(target, content)
                return True
        return False
