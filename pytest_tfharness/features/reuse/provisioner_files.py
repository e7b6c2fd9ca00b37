"""The files of a reused copy that a destroy-time provisioner could read.

A provisioner runs any program, and the copy of its stack is the whole project, tests included. If all of that counted,
each edit of a test would destroy the resource. So these count:

- every file below the root module and below the resource's own module, where a command starts;
- every file and folder that the command, or a script of its, names, wherever that is.

What is there for the engine, for pytest or for people counts only if the file itself is named.
"""

from __future__ import annotations

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.files import is_engine_input, small_text
from pytest_tfharness.features.reuse.authors import FOLDER, LINK, Listed, list_folder
from pytest_tfharness.features.reuse.provisioned_blocks import provisioned_blocks
from pytest_tfharness.staging.places import ancestors, within

# The key of a block's own text among its inputs.
TEXT = ""
_BY_TEST = "test:"
_FOR_OTHERS = re.compile(
    r"test_.*\.py|.*_test\.(py|go)|conftest\.py|(pytest|tox)\.ini|.*\.(pyc|md|rst|swp|swo|tfstate)|.*\.(tf|tofu)test\..*"
    r"|(terragrunt|root)\.hcl|\.terragrunt-.*|\.git(ignore|attributes)?|\.coverage.*|\.DS_Store|LICENSE|.*~|\.?#.*"
)
_FOLDERS_FOR_OTHERS = re.compile(r"tests?|docs?|__pycache__|\.\w+_cache|\.(git|github|idea|vscode|hypothesis)")
_SCRIPT = re.compile(r".*\.(sh|bash|py|ps1|js|rb|pl|mk)|(GNUm|M|m)akefile")
_COMMENT = re.compile(r"(?m)^\s*#(?!!).*")
# A path that starts at "/" leads out of the copy, unless it goes on from an expression.
_WORD = re.compile(r"(?<![\w.@+*/-])(?:(?<=[})\"'])/|(?!/))[\w.@+*/-]+")
_ABSOLUTE = re.compile(r"(?<=[\s=(\[][\"'])/[\w.@+*/-]+|^[\"']/[\w.@+*/-]+")

Inputs = dict[str, str]


def provisioner_inputs(
    configuration: Configuration, tree: Path, files: Mapping[str, Listed], given: Collection[str]
) -> dict[str, Inputs]:
    """For each block with a destroy-time provisioner: digests of its TEXT, and of each file by path from its module.

    `files` is the copy's listing, and `given` has the paths in the copy that the test passed to the stack.
    """
    found: dict[str, Inputs] = {}
    copies: dict[str, _Copy] = {}
    root = str(configuration.root).removeprefix(str(tree))
    for address, block in provisioned_blocks(configuration).items():
        found[address] = {TEXT: block.digest}
        if not block.may_read_files:
            continue
        module = str(block.folder).removeprefix(str(tree))
        if module not in copies:
            downloaded = {} if module in files else list_folder(block.folder)
            copies[module] = _Copy(tree, {**files, **{module + place: it for place, it in downloaded.items()}})
        copy = copies[module]
        places = copy.readable({root, module}, block.texts, [path.removeprefix(str(tree)) for path in given])
        found[address] |= {
            os.path.relpath(place, module): (_BY_TEST if listed.author == "test" else "") + listed.given
            for place in sorted(places)
            if (listed := copy.files[place]).author != "stack" and not listed.late
        }
    return found


def first_edit(then: Inputs, now: Inputs, *, applying: bool) -> str | None:
    """The key of an input that has been changed, added or deleted. Until it applies, a test may still write its own."""
    for key in sorted({*then, *now}):
        was, it = then.get(key), now.get(key)
        awaited = not applying and (was or "").startswith(_BY_TEST) and not (it or "").startswith(_BY_TEST)
        if was != it and not awaited:
            return key
    return None


class _Copy:
    def __init__(self, tree: Path, files: Mapping[str, Listed]) -> None:
        self.files = files
        self._tree = tree
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._inside: defaultdict[str, list[str]] = defaultdict(list)
        for place in files:
            folder, name = os.path.split(place)
            self._by_name[name].append(place)
            self._inside[folder].append(place)

    def readable(self, starts: set[str], texts: Iterable[str], given: Iterable[str]) -> set[str]:
        found: set[str] = set()
        seen: set[str] = set()
        pending = [*starts, *given, *(place for text in texts for place in self._named_in(text, starts))]
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            if place in self._inside:
                below = self._below(place, starts)
                found.update(below)
                pending += [inner for inner in below if self.files[inner].content.startswith(LINK)]
            elif (listed := self.files.get(place)) and listed.content != FOLDER:
                found.add(place)
                pending += self._reached_through(place, listed, starts)
        return found

    def _below(self, folder: str, starts: set[str]) -> list[str]:
        found = []
        for place in self._inside.get(folder, ()):
            name = os.path.basename(place)
            if self.files[place].content == FOLDER:
                if not _FOLDERS_FOR_OTHERS.fullmatch(name) or any(within(start, place) for start in starts):
                    found += self._below(place, starts)
            elif not is_engine_input(name) and not name.endswith(".tfvars") and not _FOR_OTHERS.fullmatch(name):
                found.append(place)
        return found

    def _reached_through(self, place: str, listed: Listed, starts: set[str]) -> list[str]:
        folder, name = os.path.split(place)
        if listed.content.startswith(LINK):
            target = listed.content.removeprefix(LINK).removeprefix(str(self._tree))
            return [os.path.normpath(os.path.join(folder, target))]
        text = small_text(f"{self._tree}{place}") if listed.author != "stack" else ""
        if not text.startswith("#!") and not _SCRIPT.fullmatch(name):
            return []
        # A program finds what lies beside it without naming that, as an import does.
        return [folder, *self._named_in(_COMMENT.sub("", text), {*starts, folder})]

    def _named_in(self, text: str, starts: set[str]) -> list[str]:
        """A command can change its folder, so a name stands for each file of that name."""
        words, found = set(_WORD.findall(_ABSOLUTE.sub("", text))), []
        if "--show-toplevel" in words:
            found.append("/")
        for word in words | ({"Makefile", "makefile", "GNUmakefile"} if "make" in words else set()):
            name = os.path.basename(word.rstrip("/"))
            alike = fnmatch.filter(self._by_name, name) if "*" in name and name.strip("*.") else [name]
            places = (place for each in alike for place in self._by_name.get(each, ()))
            # A bare word is more often a word than a folder, and the folders above a stack hold everything.
            found += [
                place
                for place in places
                if place not in self._inside or ("/" in word and not any(within(start, place) for start in starts))
            ]
            if "/" in word or word == "..":
                # The rest of a path may be computed, so it stands for as much of it as exists.
                for path in (os.path.normpath(f"{start}/{word}") for start in starts):
                    found += [next((p for p in (path, *ancestors(path)) if p in self.files), path)]
                    found += fnmatch.filter(self._inside.get(os.path.dirname(path), ()), path) if "*" in name else []
        return found
