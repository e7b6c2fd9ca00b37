"""Where a project ends: at the top of its repository, or else at pytest's rootdir or as high as its stack climbs."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pytest_tfharness.config.files import small_text
from pytest_tfharness.debug import swallowed
from pytest_tfharness.staging import git
from pytest_tfharness.staging.places import ancestors, within
from pytest_tfharness.staging.reach import Climb, find_climb

_MARKERS = (".git", ".hg", ".svn", ".jj")
_TOOL_FOLDERS = {
    *(*_MARKERS, "node_modules", "__pycache__", ".tox", ".nox", ".direnv", ".terragrunt-cache", ".terraform"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
}
_SYSTEM_FOLDERS = re.compile(
    r"(/private)?/(home|Users|Volumes|usr|usr/local|usr/src|opt|srv|mnt|media|var|var/lib|etc|dev|proc|sys|run|nix)"
    r"|.*/pytest-of-[^/]+(/pytest-\d+(/popen-gw\d+)?)?"
)
_SCRIPT = re.compile(r"[^.]+|.+(?<!\.tf)\.(?:sh|bash|mk|py|rb|pl|js|ps1|tftpl|tpl|ya?ml|json|toml|txt)")
_MOST_SCRIPTS = 200


def is_common(folder: str) -> bool:
    """Whether it holds unrelated things, as the home folder and `/tmp` do. Such a folder is never copied whole."""
    landmarks = (os.path.expanduser("~"), tempfile.gettempdir())
    if _SYSTEM_FOLDERS.fullmatch(folder) or any(within(os.path.realpath(path), folder) for path in landmarks):
        return True
    return os.path.isdir(folder) and bool(os.stat(folder).st_mode & stat.S_ISVTX)


def is_tool_folder(path: str) -> bool:
    return os.path.basename(path) in _TOOL_FOLDERS or is_virtual_environment(path)


def is_virtual_environment(path: str) -> bool:
    return any(map(os.path.exists, (f"{path}/pyvenv.cfg", f"{path}/conda-meta")))


def repository_of(folder: str) -> str | None:
    """The top of the folder's repository, or of the one that has that as a submodule."""
    top = None
    for candidate in (folder, *ancestors(folder)):
        if candidate == "/" or not any(os.path.lexists(f"{candidate}/{name}") for name in _MARKERS):
            continue
        if top and not os.path.exists(f"{candidate}/.gitmodules"):
            break
        # A home folder is often a repository of settings, which has nothing to do with the stack.
        if candidate != folder and is_common(candidate) and not git.tracked(candidate, [folder]):
            break
        top = candidate
    return top


def project_parts(modules: Iterable[str], climb: Climb, roots: Sequence[str]) -> Iterator[str]:
    """What to copy whole for a stack that is not confined. `modules` are its folders.

    For a module in no repository, each of `roots` that holds it stands for one.
    """
    modules = sorted(modules)
    climb |= find_climb([small_text(path) for module in modules for path in islice(_scripts(module), _MOST_SCRIPTS)])
    for module in modules:
        repository = repository_of(module)
        if repository:
            yield repository
        else:
            yield from (root for root in roots if within(module, root) and not is_common(root))
        is_bounded = repository is not None
        for folder in (module, *islice(ancestors(module), climb.height)):
            if folder == "/" or (repository and within(folder, repository)):
                continue
            is_bounded = is_bounded or is_common(folder)
            if is_bounded:
                named = (os.path.join(folder, name) for name in sorted(climb.names))
                yield from (path for path in named if os.path.lexists(path) and not within(module, path))
            else:
                yield folder


def _scripts(module: str) -> Iterator[str]:
    """The files that might be a program, or give one a path, in the module's folder or one level down."""
    folders = [module]
    for folder in islice(folders, _MOST_SCRIPTS):
        with swallowed(OSError), os.scandir(folder) as entries:
            for entry in islice(entries, _MOST_SCRIPTS):
                if not entry.is_dir():
                    if _SCRIPT.fullmatch(entry.name):
                        yield entry.path
                elif folder == module and not is_common(module) and not is_tool_folder(entry.path):
                    folders.append(entry.path)
