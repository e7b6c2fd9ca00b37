"""Which resources have a destroy-time provisioner, by their whole address, and where `moved` blocks take them."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.values import digest

_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".ps1", ".js", ".rb", ".pl")
_PATH = re.compile(r"[\w./@+-]+")


def provisioned_blocks(configuration: Configuration) -> dict[str, dict[str, str]]:
    """Maps each address, without keys, to digests of its provisioners' text, under "", and of each script of theirs."""
    found = {}
    for prefix, module in configuration.called.items():
        for resource in module.all("resource"):
            if steps := [step for step in resource.children("provisioner") if step.reference("when") == "destroy"]:
                said = [{name: a.text.split() for name, a in step.attributes.items()} for step in steps]
                # Through `self`, a script's path can come from the resource's own arguments.
                naming = [*steps, resource] if "self." in str(said) else steps
                scripts = _scripts(naming, configuration.folder_of(module), configuration.root)
                found[prefix + ".".join(resource.labels)] = {"": digest(said), **scripts}
    return found


def _scripts(blocks: list[Block], module: Path, root: Path) -> dict[str, str]:
    """Those that the blocks name, and those that these name in turn.

    A command can change its folder, so a name stands for each file of that name below the module or the root.
    """
    starts, below = {module, root}, defaultdict(list)
    for start in starts:
        for folder, inner, names in os.walk(start):
            inner[:] = [name for name in inner if not name.startswith(".") and name != "node_modules"]
            for name in names:
                below[name].append(Path(folder, name))
    found: dict[str, str] = {}
    texts = [" ".join(attribute.text for block in blocks for attribute in block.attributes.values())]
    for text in texts:
        for word in set(_PATH.findall(text)):
            for path in {*below[os.path.basename(word)], *(start / word.lstrip("/") for start in starts)}:
                if (key := os.path.relpath(path, module)) not in found and (script := _script_at(path)):
                    found[key] = digest(script.split())
                    texts.append(script)
    return found


def _script_at(path: Path) -> str:
    """Its text, or nothing if it is no script. A data file may be one that the stack itself keeps changing."""
    with swallowed(OSError):
        if path.is_file():
            with path.open("rb") as file:
                if file.read(2) == b"#!" or path.suffix in _SCRIPT_SUFFIXES:
                    return path.read_text("utf-8", "replace")
    return ""


def after_moves(address: str, called: Mapping[str, Module]) -> str:
    """`called` is the configuration's."""
    moves = [
        [prefix + re.sub(r"\[.*?\]", "", block.reference(end)) for end in ("from", "to")]
        for prefix, module in called.items()
        for block in module.all("moved")
    ]
    # Each is followed once at most, in whatever order they are written.
    while move := next((move for move in moves if f"{address}.".startswith(f"{move[0]}.")), None):
        moves.remove(move)
        address = move[1] + address.removeprefix(move[0])
    return address
