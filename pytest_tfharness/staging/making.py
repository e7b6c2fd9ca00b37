"""Making the copy of a stack, with the files that a test lays over it."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pytest_tfharness.config.files import as_file_name, is_configuration, names_in, read_bytes
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.engine.home import Home, remove_tree
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import git, spares
from pytest_tfharness.staging.checkout import Checkout
from pytest_tfharness.staging.copy_plan import CopyPlan
from pytest_tfharness.staging.exclusions import Exclusions, read_patterns
from pytest_tfharness.staging.listing import UNTRUSTED, Listing
from pytest_tfharness.staging.module_sources import ModuleSources
from pytest_tfharness.staging.places import INLINE, WORK_TREE, Places, ancestors, within
from pytest_tfharness.staging.project import repository_of
from pytest_tfharness.staging.reach import Climb, Reach, find_reach
from pytest_tfharness.staging.stack_files import Stack, discover, no_configuration
from pytest_tfharness.staging.staged import Staged, status_of

_INLINE_DEPTH = 3


@dataclass(frozen=True)
class _AddedFile:
    """A file that a test lays over the stack with `files=`."""

    data: bytes
    mode: int | None = None


def stage(
    source: Path | Checkout | None,
    tree: Path,
    *,
    tofu: bool,
    files: Mapping[str, str | bytes | Path] = {},
    given: Sequence[str] = (),
    exclude: str | Iterable[str] = (),
    folder: str | None = None,
    module_sources: Mapping[str, str | os.PathLike[str]] = {},
    default_sources: Mapping[str, Path] = {},
    home: Home | None = None,
    roots: Iterable[Path] = (),
    first: bool = True,
) -> Staged:
    """Copy the stack in `source` into the new folder `tree`, then write `files` over it.

    `given` comes from `given_texts`. `home` is left out of the copy, and holds the spares that make a large one quick.
    `roots` are where the test's stacks are looked for, which bound a project that is in no repository.
    Only a workspace's `first` version must call all of `module_sources`, since a later one may have dropped a module.
    No version must call any of `default_sources`.
    """
    tree = tree.absolute()
    loaded = _load_added(files)
    root = _inline_root(loaded) if source is None else _real_root(source)
    located = {_locate_added(path, root): file for path, file in loaded.items()}
    places, names = _places(source, root, folder)
    exclusions = Exclusions(root, _our_folders(tree, home), read_patterns(exclude, root))
    replacements = ModuleSources(
        {**default_sources, **module_sources}, partial(_version_of, source=source, exclusions=exclusions)
    )
    stack = discover(
        root,
        tofu=tofu,
        given=given,
        added={path: file.data for path, file in located.items()},
        ignored=exclusions.matches,
        replacement=replacements.folder_for,
        origin=lambda path: _shown(str(path), root, places, names),
    )
    if root not in stack.modules or not stack.modules[root].documents:
        shown = "the inline stack" if source is None else str(_shown(root, root, places, names))
        if any(exclusions.matches(os.path.join(root, name)) for name in names_in(Path(root)) if is_configuration(name)):
            raise UsageError(f"exclude= leaves out all the configuration of {shown}.")
        raise no_configuration(Path(root), shown, [os.path.basename(path) for path in loaded])
    if first:
        replacements.require_matched(module_sources)
    reach = find_reach(stack, given)
    reach = replace(reach, paths=reach.paths | {os.path.normpath(os.path.join(root, path)) for path in loaded})
    left_out = {*exclusions.paths, *_own_states(stack), *_displaced(root, places, reach)}
    plan = CopyPlan(root, tofu, places, replace(exclusions, paths=frozenset(left_out)), home, reach, roots=_real(roots))
    plan, listing = _build(tree, plan, located, partial(replacements.rewrite, stack))
    placed = {place: found.entries for place, found in listing.folders.items()}
    for place in map(places.place, located):
        placed[os.path.dirname(place)][os.path.basename(place)] = UNTRUSTED
    replaced = [path for path in located if os.path.lexists(path) and not plan.exclusions.leaves_out(path)]
    return Staged(
        tree=tree,
        root=Path(f"{tree}{places.place(root)}"),
        top=_top(source, root),
        replaced=tuple(_shown(path, root, places, names) for path in replaced),
        names=names,
        plan=plan,
        first_plan=plan,
        placed=placed,
        guarded={path: status_of(path) for path in listing.programs},
    )


def stage_project(
    source: Path, tree: Path, reach_of: Callable[[str], Reach], *, tofu: bool, home: Home, roots: Iterable[Path] = ()
) -> Staged:
    """Copy into the new folder `tree` what `reach_of` says of `source`, whose configuration we do not read."""
    tree, root = tree.absolute(), _real_root(source)
    exclusions = Exclusions(root, _our_folders(tree, home))
    plan = CopyPlan(root, tofu, Places(), exclusions, home, reach_of(root), roots=_real(roots))
    _, listing = _build(tree, plan, {}, lambda tree, places: ())
    guarded = {path: status_of(path) for path in listing.programs}
    placed = {place: found.entries for place, found in listing.folders.items()}
    return Staged(tree, Path(f"{tree}{root}"), _top(source, root), first_plan=plan, placed=placed, guarded=guarded)


def stage_package(package: str, modules: Sequence[str], tree: Path, home: Home) -> None:
    """Copy a folder that the engine takes for a package, with those of its `modules`, into the new folder `tree`."""
    reach = Reach(frozenset(modules), frozenset([package, *modules]), Climb(), "")
    plan = CopyPlan(package, False, Places(), Exclusions(package, _our_folders(tree, home)), home, reach)
    _build(tree, plan, {}, lambda tree, places: ())


def _real(folders: Iterable[Path]) -> tuple[str, ...]:
    return tuple(map(os.path.realpath, folders))


def _version_of(folder: str, source: Path | Checkout | None, exclusions: Exclusions) -> str | None:
    """The folder to copy for the module in `folder`, or None if that is never copied.

    At a git ref, a module of the same repository is as it was then, unless it is newer.
    """
    if isinstance(source, Checkout) and (then := source.version_of(folder)):
        return str(then)
    on_the_way = (path for path in (folder, *ancestors(folder)) if not within(exclusions.root, path))
    return None if any(map(replace(exclusions, patterns={}).leaves_out, on_the_way)) else folder


def _build(
    tree: Path, plan: CopyPlan, files: Mapping[str, _AddedFile], rewrite: Callable[[str, Places], Iterable[str]]
) -> tuple[CopyPlan, Listing]:
    listing = plan.list_copy()
    for path in files:
        listing.add_folder(os.path.dirname(path))
    tree.mkdir(mode=0o700, parents=True)
    try:
        spares.build(str(tree), listing, plan.home)
        plan.finish_folders(str(tree), listing, listing.folders)
        for path, file in files.items():
            _write_added(Path(f"{tree}{plan.places.place(path)}"), file, tree)
        plan = replace(plan, rewritten=frozenset(rewrite(str(tree), plan.places)))
        git.stop_search_at(str(tree))
        plan.prepare_repositories(str(tree), listing, {})
    except BaseException:
        remove_tree(tree)
        raise
    return plan, listing


def _our_folders(tree: Path, home: Home | None) -> frozenset[str]:
    """These are left out: they may lie inside the project, and a copy must not hold itself or other copies."""
    folders = [tree, home.runs, home.cache] if home else [tree]
    return frozenset(map(os.path.realpath, folders))


def _real_root(source: Path | Checkout) -> str:
    path = source.stack if isinstance(source, Checkout) else source
    if not os.path.isdir(path):
        problem = "is a file: give the folder that holds it" if os.path.exists(path) else "does not exist"
        raise UsageError(f"the stack {path} {problem}.")
    if not os.access(path, os.R_OK | os.X_OK):
        raise UsageError(f"cannot read the stack {path}: permission denied.")
    return os.path.realpath(path)


def _inline_root(paths: Iterable[str]) -> str:
    """The folder that an inline stack is taken to come from: deep enough for what it writes beside and above it."""
    depth = max([_INLINE_DEPTH, *map(_steps_up, paths)])
    return os.path.join(INLINE, *["stacks"] * (depth - 1), "stack")


def _top(source: Path | Checkout | None, root: str) -> Path | None:
    if source is None:
        return None
    return source.repository if isinstance(source, Checkout) else Path(repository_of(root) or root)


def _places(source: Path | Checkout | None, root: str, folder: str | None) -> tuple[Places, Places]:
    """Where the paths that are read go, and where those go that the user knows. They differ for a checkout."""
    moves: list[tuple[str, str]] = []
    names: list[tuple[str, str]] = []
    if isinstance(source, Checkout):
        repository = str(source.repository)
        moves += [(str(source.folder), repository), (repository, WORK_TREE + repository)]
    usual = Places(tuple(moves)).place(root)
    if folder is not None:
        if not isinstance(folder, str) or folder in ("", ".", "..", ".git") or "/" in folder or "\0" in folder:
            raise UsageError(f'folder= takes the name of one folder, such as "prod", not {folder!r}.')
        renamed = os.path.join(os.path.dirname(usual), as_file_name(folder))
        if renamed != usual:
            moves.insert(0, (root, renamed))
            names.append((usual, renamed))
    return Places(tuple(moves)), Places(tuple(names))


def _shown(path: str, root: str, places: Places, names: Places) -> Path:
    if within(path, INLINE):
        return Path(os.path.relpath(path, root))
    return Path(names.source(places.place(path)).removeprefix(WORK_TREE))


def _own_states(stack: Stack) -> list[str]:
    return [
        os.path.normpath(os.path.join(stack.root, as_file_name(backend.reference("path"))))
        for backend in stack.modules[stack.root].settings("backend")
        if backend.labels == ("local",) and backend.reference("path")
    ]


def _displaced(root: str, places: Places, reach: Reach) -> list[str]:
    """The neighbour whose name `folder=` takes."""
    name = os.path.basename(places.place(root))
    neighbour = os.path.join(os.path.dirname(root), name)
    if neighbour == root or not os.path.lexists(neighbour):
        return []
    if any(within(os.path.normpath(path), neighbour) for path in reach.modules | reach.paths):
        raise UsageError(
            f'folder="{name}" would take the place of {neighbour}, which the stack uses.\n  Choose another name.'
        )
    return [neighbour]


def _load_added(files: Mapping[str, object]) -> dict[str, _AddedFile]:
    """The content of `files=`, by normalised path from the stack's folder."""
    return dict(pair for key, content in files.items() for pair in _load_one(key, content))


def _load_one(key: str, content: object) -> Iterator[tuple[str, _AddedFile]]:
    path = os.path.normpath(as_file_name(os.fspath(key)))
    if os.path.isabs(path) or "\0" in path or os.path.basename(path) in (".", ".."):
        raise UsageError(f"files: {key!r} is not the path of a file, relative to the stack's folder.")
    if isinstance(content, str):
        try:
            yield path, _AddedFile(content.encode("utf-8", "surrogateescape"))
        except UnicodeError:
            raise UsageError(f"files: the text for {key!r} is not valid Unicode.") from None
    elif isinstance(content, bytes):
        yield path, _AddedFile(content)
    elif isinstance(content, Path) and content.is_dir():
        for inner in sorted(filter(Path.is_file, content.rglob("*"))):
            yield from _load_one(os.path.join(path, inner.relative_to(content)), inner)
    elif isinstance(content, Path):
        yield path, _AddedFile(read_bytes(content, content), stat.S_IMODE(content.stat().st_mode))
    else:
        raise UsageError(f"files: {key!r} must be given text, bytes or a Path, not {type(content).__name__}.")


def _steps_up(path: str) -> int:
    return path.split("/").count("..")


def _locate_added(path: str, root: str) -> str:
    """The user's own path for which an added file stands."""
    if _steps_up(path) > root.count("/"):
        raise UsageError(f"files: {path!r} leads out of the file system from {root}.")
    folder, name = os.path.split(os.path.normpath(os.path.join(root, path)))
    located = os.path.join(os.path.realpath(folder), name)
    if os.path.isdir(located) or any(map(os.path.isfile, Path(located).parents)):
        raise _clash(path)
    return located


def _write_added(path: Path, file: _AddedFile, tree: Path) -> None:
    try:
        write_file(path, file.data, tree, file.mode)
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise _clash(path.name) from None


def _clash(name: str) -> UsageError:
    return UsageError(f"files: {name!r} would put a file where a folder is, or the reverse.")
