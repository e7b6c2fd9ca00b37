"""The files that a test lays over a stack with `files=`."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.files import as_file_name, read_bytes
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.model.errors import UsageError


@dataclass(frozen=True)
class Added:
    data: bytes
    mode: int | None = None


def load(files: Mapping[str, object]) -> dict[str, Added]:
    """By normalised path from the stack's folder."""
    return dict(pair for key, content in files.items() for pair in _load(key, content))


def _load(key: str, content: object) -> Iterator[tuple[str, Added]]:
    path = os.path.normpath(as_file_name(os.fspath(key)))
    if os.path.isabs(path) or "\0" in path or os.path.basename(path) in (".", ".."):
        raise UsageError(f"files: {key!r} is not the path of a file, relative to the stack's folder.")
    if isinstance(content, str):
        try:
            yield path, Added(content.encode("utf-8", "surrogateescape"))
        except UnicodeError:
            raise UsageError(f"files: the text for {key!r} is not valid Unicode.") from None
    elif isinstance(content, bytes):
        yield path, Added(content)
    elif isinstance(content, Path) and content.is_dir():
        for inner in sorted(filter(Path.is_file, content.rglob("*"))):
            yield from _load(os.path.join(path, inner.relative_to(content)), inner)
    elif isinstance(content, Path):
        yield path, Added(read_bytes(content, content), stat.S_IMODE(content.stat().st_mode))
    else:
        raise UsageError(f"files: {key!r} must be given text, bytes or a Path, not {type(content).__name__}.")


def steps_up(path: str) -> int:
    return path.split("/").count("..")


def locate(path: str, root: str) -> str:
    """The user's own path for which an added file stands."""
    if steps_up(path) > root.count("/"):
        raise UsageError(f"files: {path!r} leads out of the file system from {root}.")
    folder, name = os.path.split(os.path.normpath(os.path.join(root, path)))
    located = os.path.join(os.path.realpath(folder), name)
    if os.path.isdir(located) or any(map(os.path.isfile, Path(located).parents)):
        raise _clash(path)
    return located


def write(path: Path, file: Added, tree: Path) -> None:
    try:
        write_file(path, file.data, tree, file.mode)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise _clash(path.name) from None


def _clash(name: str) -> UsageError:
    return UsageError(f"files: {name!r} would put a file where a folder is, or the reverse.")
