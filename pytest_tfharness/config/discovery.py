"""Finding a stack's local modules in the user's folders, before anything is copied."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.mentions import Mentions, expressions, find_mentions, small_text
from pytest_tfharness.config.module import Module, read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError


@dataclass(frozen=True)
class Stack:
    """Every path here has its links resolved, except the last part of each of `links`."""

    root: str
    modules: Mapping[str, Module]
    links: frozenset[str]
    """The symbolic links that the sources of modules pass through."""
    mentions: Mentions


def discover(root: str, *, tofu: bool, added: Mapping[str, bytes], given: Sequence[str]) -> Stack:
    """`added` holds files, by absolute path, to read as if they were there."""
    by_folder: dict[str, dict[str, bytes]] = {}
    for path, data in added.items():
        by_folder.setdefault(os.path.dirname(path), {})[os.path.basename(path)] = data
    texts = [*given, *(data.decode("utf-8", "replace") for path, data in added.items() if ".tfvars" in path)]
    texts += [small_text(os.path.join(root, name)) for name in files.names_in(root) if ".tfvars" in name]
    modules: dict[str, Module] = {}
    links: set[str] = set()

    def visit(path: str) -> None:
        folder = _resolve(path, links)
        if folder in modules or not (folder in by_folder or os.path.isdir(folder)):
            return
        module = modules[folder] = read_module(Path(folder), tofu=tofu, added=by_folder.get(folder, {}))
        calls = list(module.calls())
        for call in calls:
            if call.path is not None:
                visit(os.path.join(folder, call.path))
        if tofu and any(call.computed for call in calls):
            known = [text for other in modules.values() for text in expressions(other)]
            for candidate in _possible_sources(folder, "\n".join([*known, *texts])):
                with swallowed(UsageError):
                    visit(candidate)

    visit(root)
    if not modules[root].documents:
        raise no_configuration(Path(root), str(root), list(by_folder.get(root, {})))
    return Stack(root, modules, frozenset(links), find_mentions(modules, texts))


def _resolve(path: str, links: set[str]) -> str:
    """As the engine does: `..` is taken from the text first, and links are followed after."""
    current = "/"
    for part in Path(os.path.normpath(path)).parts[1:]:
        current = os.path.join(current, part)
        if os.path.islink(current):
            links.add(current)
            current = os.path.realpath(current)
    return current


def _possible_sources(folder: str, text: str) -> Iterator[str]:
    """The modules that a computed source could name: each relative path, with `*` for each `${...}`."""
    for source in sorted(set(re.findall(r'"(\.\.?/[^"\n]*)"', text))):
        pattern = "*".join(glob.escape(part) for part in re.split(r"\$\{[^}]*\}", files.as_file_name(source)))
        for match in glob.glob(pattern, root_dir=folder):
            if any(map(files.is_configuration, files.names_in(os.path.join(folder, match)))):
                yield os.path.join(folder, match)


def no_configuration(folder: Path, shown: str, added: list[str]) -> UsageError:
    names = files.names_in(folder)
    message = f"{shown} holds no configuration: there is no .tf or .tf.json file in it."
    if any(name.endswith((".tofu", ".tofu.json")) for name in filter(files.is_configuration, names + added)):
        message += "\n  It has .tofu files, which only OpenTofu reads: run with --tfh-engine tofu."
    if stacks := _stacks_below(folder):
        message += f"\n  These subfolders hold one: {', '.join(stacks[:8])}{' and more' * (len(stacks) > 8)}."
    return UsageError(message)


def _stacks_below(folder: Path) -> list[str]:
    found = []
    queue = [folder]
    for visited, current in enumerate(queue):
        if visited > 300:
            break
        names = sorted(name for name in files.names_in(current) if not name.startswith("."))
        if current != folder and any(map(files.is_configuration, names)):
            found.append(str(current.relative_to(folder)))
        else:
            inner = (current / name for name in names[:300] if name != "node_modules")
            queue += [path for path in inner if os.path.isdir(path) and not os.path.islink(path)]
    return found
