"""A throwaway copy of a stack that behaves as the original does."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.discovery import discover, no_configuration
from pytest_tfharness.config.files import LOCK_FILE, OUR_OVERRIDE, as_file_name, read_bytes
from pytest_tfharness.config.layout import Layout, is_state, plan_layout
from pytest_tfharness.config.module import read_module
from pytest_tfharness.config.writing import is_inside, make_folder, write_file
from pytest_tfharness.model.errors import UsageError


@dataclass(frozen=True)
class Staged:
    tree: Path
    root: Path
    top: Path | None
    """The real folder that `tree` mirrors; None for an inline stack."""
    placed: frozenset[str] = field(default=frozenset(), repr=False)
    """What staging made, relative to `tree`."""

    def origin(self, path: Path) -> Path:
        """The user's own path for a path in the copy. A relative path is taken from the root."""
        path = Path(os.path.normpath(self.root / path))
        if self.top is None or not path.is_relative_to(self.tree) or path.is_relative_to(self.root / ".terraform"):
            return path
        return self.top / path.relative_to(self.tree)


@dataclass(frozen=True)
class _File:
    data: bytes
    mode: int | None = None


def stage(
    source: Path | None,
    tree: Path,
    *,
    tofu: bool,
    files: Mapping[str, str | bytes | Path] = {},
    name: str = "stack",
    given: Sequence[str] = (),
) -> Staged:
    """Copy the stack in `source` into the new folder `tree`, then write `files` over it.

    `given` is further text that may name what the stack touches.
    """
    added = dict(pair for key, content in files.items() for pair in _load(key, content))
    tree = tree.absolute()
    if source is not None and not os.path.isdir(source):
        problem = "is a file: give the folder that holds it" if os.path.exists(source) else "does not exist"
        raise UsageError(f"the stack {source} {problem}.")
    tree.mkdir(parents=True)
    try:
        return _stage_inline(tree, tofu, added, name) if source is None else _stage(source, tree, tofu, added, given)
    except BaseException:
        shutil.rmtree(tree, ignore_errors=True)
        raise


def _load(key: str, content: object) -> Iterator[tuple[str, _File]]:
    path = os.path.normpath(as_file_name(os.fspath(key)))
    if os.path.isabs(path) or "\0" in path or os.path.basename(path) in (".", ".."):
        raise UsageError(f"files: {key!r} is not the path of a file, relative to the stack's folder.")
    if isinstance(content, str):
        try:
            yield path, _File(content.encode("utf-8", "surrogateescape"))
        except UnicodeError:
            raise UsageError(f"files: the text for {key!r} is not valid Unicode.") from None
    elif isinstance(content, bytes):
        yield path, _File(content)
    elif isinstance(content, Path) and content.is_dir():
        for inner in sorted(filter(Path.is_file, content.rglob("*"))):
            yield from _load(os.path.join(path, inner.relative_to(content)), inner)
    elif isinstance(content, Path):
        yield path, _File(read_bytes(content, content), stat.S_IMODE(content.stat().st_mode))
    else:
        raise UsageError(f"files: {key!r} must be given text, bytes or a Path, not {type(content).__name__}.")


def _climb(path: str) -> int:
    return path.split("/").count("..")


def _stage_inline(tree: Path, tofu: bool, added: Mapping[str, _File], name: str) -> Staged:
    folder = as_file_name(name).replace("/", "_").replace("\0", "_")
    depth = max(map(_climb, added), default=0)
    root = tree.joinpath(*["stacks"] * (depth - 1), folder if folder.strip(".") else "stack")
    root.mkdir(parents=True)
    placed = _write({Path(os.path.normpath(root / path)): file for path, file in added.items()}, tree)
    if not read_module(root, tofu=tofu, origin=lambda path: Path(os.path.relpath(path, root))).documents:
        raise no_configuration(root, f'the inline stack "{name}"', [])
    return Staged(tree, root, None, frozenset(placed))


def _stage(source: Path, tree: Path, tofu: bool, added: Mapping[str, _File], given: Sequence[str]) -> Staged:
    root = os.path.realpath(source)
    if not os.access(root, os.R_OK | os.X_OK):
        raise UsageError(f"cannot read the stack {source}: permission denied.")
    located = {}
    for path, file in added.items():
        if _climb(path) > root.count("/"):
            raise UsageError(f"files: {path!r} leads out of the file system from {root}.")
        folder, name = os.path.split(os.path.normpath(os.path.join(root, path)))
        real = os.path.realpath(folder)
        if os.path.isdir(os.path.join(real, name)) or any(map(os.path.isfile, Path(real, name).parents)):
            raise UsageError(f"files: {path!r} would put a file where a folder is, or the reverse.")
        located[os.path.join(real, name)] = file
    stack = discover(root, tofu=tofu, added={path: file.data for path, file in located.items()}, given=given)
    layout = plan_layout(stack, os.path.realpath(tree), located)
    placed = _build(layout, str(tree))
    placed += _write({tree / os.path.relpath(path, layout.top): file for path, file in located.items()}, tree)
    return Staged(tree, tree / os.path.relpath(root, layout.top), Path(layout.top), frozenset(placed))


def _build(layout: Layout, tree: str) -> list[str]:
    cut = len(layout.top.rstrip("/"))
    for folder in sorted(layout.folders - {layout.top}):
        os.mkdir(tree + folder[cut:])
        if os.path.isdir(folder):
            os.chmod(tree + folder[cut:], stat.S_IMODE(os.stat(folder).st_mode) | stat.S_IRWXU)
    for path, original in layout.copies.items():
        _copy_file(original, tree + path[cut:])
    for path in layout.links:
        os.symlink(path, tree + path[cut:])
    for path, target in layout.inner_links.items():
        os.symlink(os.path.relpath(target, os.path.dirname(path)), tree + path[cut:])
    return [path[cut + 1 :] for path in (*layout.folders, *layout.copies, *layout.links, *layout.inner_links)]


def _copy_file(original: str, copy: str) -> None:
    try:
        reader = os.open(original, os.O_RDONLY)
    except FileNotFoundError:
        return
    except PermissionError:
        os.symlink(original, copy)  # The stack then meets the same error, if it wants this file at all.
        return
    try:
        status = os.fstat(reader)
        with open(copy, "xb") as writer:
            os.fchmod(writer.fileno(), stat.S_IMODE(status.st_mode) | stat.S_IRUSR | stat.S_IWUSR)
            while chunk := os.read(reader, min(status.st_size + 1, 1 << 20)):
                writer.write(chunk)
            writer.flush()
            os.utime(writer.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
    finally:
        os.close(reader)


def _write(added: Mapping[Path, _File], tree: Path) -> list[str]:
    for path, file in added.items():
        try:
            write_file(path, file.data, tree, file.mode)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise UsageError(f"files: {path.name!r} would put a file where a folder is, or the reverse.") from None
    return [str(path.relative_to(tree)) for path in added]


def carry_over(old: Staged, new: Staged) -> None:
    """Copy what the stack wrote in `old` to the same place, seen from the root, in `new`.

    A file that `new` already has is left as it is.
    """
    for path in _written(old, old.tree):
        target = Path(os.path.normpath(new.root / os.path.relpath(path, old.root)))
        if not is_inside(target, new.tree) or os.path.lexists(target):
            continue
        try:
            make_folder(target.parent, new.tree)
        except (FileExistsError, NotADirectoryError):
            continue  # The new version has a file where the old one had a folder.
        if path.is_symlink() or path.is_file():
            shutil.copy2(path, target, follow_symlinks=False)
        elif path.is_dir():
            target.mkdir(stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)


def _written(staged: Staged, folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        name = path.name
        if folder == staged.root and (is_state(name) or name == LOCK_FILE or name.endswith(OUR_OVERRIDE)):
            continue
        if str(path.relative_to(staged.tree)) not in staged.placed and not staged.root.is_relative_to(path):
            yield path
        if path.is_dir() and not path.is_symlink():
            yield from _written(staged, path)
