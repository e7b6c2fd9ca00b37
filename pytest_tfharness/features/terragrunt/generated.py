"""The files of a unit's `generate` blocks, while they may hold something else than its dependencies' outputs.

Terragrunt leaves such a file as it is under `if_exists = "skip"`, and once its block is disabled. A mock that got into
one would then reach an apply.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.config.writing import write_file


def write_drafts(rendered: Mapping[str, Any], root: Path, tree: Path) -> list[Path]:
    """Write them as they were read, so that the workspace knows its code. Returns those that the source lacks."""
    blocks = [(Path(os.path.normpath(root / each["path"])), each) for each in (rendered.get("generate") or {}).values()]
    blocks = [(file, block) for file, block in blocks if Path(os.path.realpath(file.parent)).is_relative_to(tree)]
    added = list(dict.fromkeys(file for file, _ in blocks if not os.path.lexists(file)))
    for file, block in blocks:
        if not block.get("disable") and (file in added or block["if_exists"] == "overwrite"):
            write_file(file, block["contents"].encode("utf-8", "replace"), tree)
    return added


@contextlib.contextmanager
def regenerating(files: Iterable[Path], done: Callable[[], bool]) -> Iterator[None]:
    """Remove the files for Terragrunt to write anew. Unless it is `done` by the end, the workspace gets them back."""
    removed = {file: file.read_bytes() for file in files if file.is_file()}
    for file in removed:
        file.unlink(missing_ok=True)
    try:
        yield
    finally:
        for file in () if done() else removed:
            if not file.exists():
                write_file(file, removed[file], file.parent)
