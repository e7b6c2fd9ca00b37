"""The modules that the engine has installed as links to the user's own folders.

Staging turns each absolute source that it can read into a relative one. It cannot read one that is computed, or that
comes in a downloaded module, in what a wrapper of the engine fetches, or in a test's edit.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

from pytest_tfharness.config.configuration import installed_modules
from pytest_tfharness.config.files import names_in
from pytest_tfharness.engine.home import Home, remove_tree, write_atomically
from pytest_tfharness.staging.making import stage_package
from pytest_tfharness.staging.places import within


def copy_linked_modules(root: Path, data: Path, home: Home) -> bool:
    """Make each such link in the engine's folder `data` lead to a copy. Says whether there was one."""
    changed = False
    installed, copies = data / "modules", data.resolve() / "tfharness-modules"
    for link in filter(Path.is_symlink, (installed / name for name in names_in(installed))):
        package, tree = os.path.realpath(link), copies / link.name
        if not os.path.isdir(package) or any(within(package, os.path.realpath(ours)) for ours in (home.runs, copies)):
            continue
        found = {key: os.path.realpath(root / folder) for key, folder in installed_modules(data).items()}
        own = {
            key: path for key, path in found.items() if within(path, package) and f"{key}.".startswith(f"{link.name}.")
        }
        remove_tree(tree)
        stage_package(package, list(own.values()), tree, home)
        # The engine has recorded the modules that this one calls by their real paths.
        _record(installed, {key: os.path.relpath(f"{tree}{path}", root.resolve()) for key, path in own.items()})
        # In one step, since the engine would take a missing link for a module that is not installed.
        (tree / ".link").symlink_to(os.path.relpath(f"{tree}{package}", installed.resolve()))
        os.replace(tree / ".link", link)
        changed = True
    return changed


def _record(installed: Path, folders: dict[str, str]) -> None:
    if folders:
        manifest = json.loads((installed / "modules.json").read_bytes())
        for module in manifest["Modules"]:
            if module["Key"] in folders:
                module["Dir"] = os.fsencode(folders[module["Key"]]).decode("utf-8", "replace")
        write_atomically(installed / "modules.json", json.dumps(manifest).encode())
