"""The user's plugin cache, which no engine of ours is given.

Terraform unpacks over a package there whenever the lock file does not vouch for it. That fails while the provider runs,
and spoils every folder that links to it. So we read the cache ourselves, and add only whole packages that it lacks.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree


@dataclass(frozen=True)
class PluginCache:
    folder: Path

    def packages(self, address: str) -> dict[str, Path]:
        """Those that hold a program, by their place."""
        programs = sorted((self.folder / address).glob(f"*/*_*/terraform-provider-{address.split('/')[2]}*"))
        folders = (path.parent for path in programs if path.is_file() and path.stat().st_size)
        return {str(folder.relative_to(self.folder)): folder for folder in folders}

    def add(self, place: str, package: Path) -> None:
        """A CI job may keep nothing but this cache for the next. One that cannot be written to costs only time."""
        if os.path.lexists(self.folder / place):
            return
        with swallowed(OSError):
            partial = Path(tempfile.mkdtemp(dir=self.folder, prefix=".tfharness-"))
            try:
                shutil.copytree(package, partial, dirs_exist_ok=True)
                (self.folder / place).parent.mkdir(parents=True, exist_ok=True)
                # This fails if someone has put files there since.
                partial.rename(self.folder / place)
            finally:
                remove_tree(partial)
