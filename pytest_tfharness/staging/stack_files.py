"""Finding a stack's local modules, and the other files that the engine reads by itself."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.module import Module, absolute_path, read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.path_expressions import values_in

_MOCK_DATA = (".tfmock.hcl", ".tfmock.json")
_TEST_SUFFIXES = (*testfiles.SUFFIXES, *_MOCK_DATA, ".tfquery.hcl")
_HELPER = re.compile(r'\bsource"?\s*[=:]\s*"([^"\n]*)"')

# For the message about a folder that holds no configuration.
_MOST_SEARCHED = 300
_MOST_SHOWN = 8


@dataclass(frozen=True)
class Stack:
    root: str
    modules: Mapping[str, Module]
    """By folder, with links resolved."""
    routes: frozenset[str]
    """Each local module's path as it is called, which may pass through links or lead nowhere."""
    unseen: Sequence[str]
    """The names of the calls whose modules cannot be read before `init`."""
    inputs: frozenset[str]
    """The variables and test files that the engine loads unasked."""
    variables: Sequence[str]
    """The text of those variables files."""
    tests: Sequence[str]
    """The text of those test files, without the sources of their modules."""


def discover(
    root: str,
    *,
    tofu: bool,
    given: Sequence[str],
    added: Mapping[str, bytes] = {},
    ignored: Callable[[str], bool] = lambda path: False,
    replacement: Callable[[str], str | None] = lambda source: None,
    origin: Callable[[Path], Path] = lambda path: path,
) -> Stack:
    """`added` holds files, by absolute path, to read as if they were there.

    `replacement` gives the local folder, if any, that stands in for a module's source.
    """
    by_folder: dict[str, dict[str, bytes]] = {}
    for path, data in added.items():
        by_folder.setdefault(os.path.dirname(path), {})[os.path.basename(path)] = data
    modules: dict[str, Module] = {}
    routes: set[str] = set()
    inputs: set[str] = set()
    unseen: list[str] = []

    def take(folder: str, wanted: Callable[[str], bool]) -> list[str]:
        names = filter(wanted, {*files.names_in(folder), *by_folder.get(folder, ())})
        paths = [os.path.join(folder, name) for name in sorted(names)]
        paths = [path for path in paths if path in added or not (ignored(path) or os.path.isdir(path))]
        inputs.update(paths)
        return paths

    def text(path: str) -> str:
        return added[path].decode("utf-8", "replace") if path in added else files.small_text(path)

    def visit(path: str) -> None:
        # As the engine does: `..` is taken from the text first, and links are followed after.
        routes.add(os.path.normpath(path))
        folder = os.path.realpath(os.path.normpath(path))
        if folder in modules or not (folder in by_folder or os.path.isdir(folder)):
            return
        module = read_module(Path(folder), tofu=tofu, origin=origin, added=by_folder.get(folder, {}), ignored=ignored)
        modules[folder] = module
        calls = list(module.calls())
        for call in calls:
            if not call.computed and (local := replacement(call.source)):
                visit(local)
            elif call.path is not None:
                visit(os.path.join(folder, call.path))
            else:
                unseen.append(call.name)
        if any(call.computed for call in calls):
            known = [value.text for other in modules.values() for value in values_in(other)]
            quoted = [f'"{value}"' for value in given]
            for candidate in _possible_sources(folder, "\n".join([*known, *variables, *given, *quoted])):
                with swallowed(UsageError):
                    visit(candidate)

    variables = [text(path) for path in take(root, files.is_automatic_tfvars)]
    visit(root)
    tests = [
        text(path)
        for folder in (root, os.path.join(root, testfiles.DEFAULT_FOLDER))
        for path in take(folder, lambda name: name.endswith(_TEST_SUFFIXES))
    ]
    variables += map(text, take(os.path.join(root, testfiles.DEFAULT_FOLDER), files.is_automatic_tfvars))
    for source in _HELPER.findall("\n".join(tests)):
        if source.startswith("."):
            # It is a helper module, or the data of a `mock_provider`.
            path = os.path.join(root, files.as_file_name(source))
            take(os.path.normpath(path), lambda name: name.endswith(_MOCK_DATA))
            with swallowed(UsageError):
                visit(path)
        elif absolute_path(source) and (helper := replacement(source)):
            with swallowed(UsageError):
                visit(helper)
        else:
            unseen.append(source)
    tests = [_HELPER.sub("", test) for test in tests]
    return Stack(root, modules, frozenset(routes), unseen, frozenset(inputs), variables, tests)


def _possible_sources(folder: str, text: str) -> Iterator[str]:
    """The modules that a computed source could name: each relative path, with `*` for each `${...}`."""
    for source in sorted(set(re.findall(r'"(\.\.?/[^"\n]*)"', text))):
        pattern = "*".join(glob.escape(part) for part in re.split(r"\$\{[^}]*\}", files.as_file_name(source)))
        for match in glob.glob(pattern, root_dir=folder):
            if files.has_configuration(os.path.join(folder, match)):
                yield os.path.join(folder, match)


def no_configuration(folder: Path, shown: str, added: list[str]) -> UsageError:
    names = files.names_in(folder)
    message = f"{shown} holds no configuration: there is no .tf or .tf.json file in it."
    if any(name.endswith((".tofu", ".tofu.json")) for name in filter(files.is_configuration, names + added)):
        message += "\n  It has .tofu files, which only OpenTofu reads: run with --tfh-engine tofu."
    if {"terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl"} & set(names):
        return UsageError(f"{message}\n  It is for Terragrunt: use tf.terragrunt() in place of tf.workspace().")
    if stacks := _stacks_below(folder):
        more = " and more" if len(stacks) > _MOST_SHOWN else ""
        message += f"\n  These subfolders hold one: {', '.join(stacks[:_MOST_SHOWN])}{more}."
    return UsageError(message)


def _stacks_below(folder: Path) -> list[str]:
    found = []
    queue = [folder]
    for visited, current in enumerate(queue):
        if visited > _MOST_SEARCHED:
            break
        names = sorted(name for name in files.names_in(current) if not name.startswith("."))
        if current != folder and any(map(files.is_configuration, names)):
            found.append(str(current.relative_to(folder)))
        else:
            inner = (current / name for name in names[:_MOST_SEARCHED] if name != "node_modules")
            queue += [path for path in inner if os.path.isdir(path) and not os.path.islink(path)]
    return found
