"""What is left out of a copy: the stack's state, our own folders, and what `exclude=` matches."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_tfharness.config.files import as_file_name, is_state
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.places import within

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_PATTERN = re.compile(r"(!?)((?:\.\.?/+)*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Exclusions:
    root: str
    paths: frozenset[str] = frozenset()
    patterns: dict[str, GitIgnoreSpec] = field(default_factory=dict)
    """The patterns of `exclude=`, by the folder that they are relative to, outermost first."""

    @functools.cached_property
    def _split_paths(self) -> list[tuple[str, str]]:
        return [os.path.split(path) for path in self.paths]

    def among(self, folder: str, names: Iterable[str]) -> set[str]:
        """Which of a folder's entries are left out."""
        present = set(names)
        found = present & {".terraform"}
        # Terragrunt's cache is large too, and leads to real backends. A stack inside one must still be copied.
        if ".terragrunt-cache" in present and not within(self.root, f"{folder}/.terragrunt-cache"):
            found.add(".terragrunt-cache")
        found.update(name for parent, name in self._split_paths if parent == folder)
        if folder == self.root:
            found.update(filter(is_state, present))
        if any(within(folder, start) for start in self.patterns):
            found.update(name for name in present if self.matches(os.path.join(folder, name)))
        return found & present

    def leaves_out(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return bool(self.among(folder, [name]))

    def matches(self, path: str) -> bool:
        """Whether `exclude=` covers it. The way to the stack itself is never left out."""
        excluded = False
        for start, patterns in self.patterns.items():
            if within(path, start) and not within(self.root, path):
                relative = path[len(start) :].lstrip("/")
                is_folder = os.path.isdir(path) and not os.path.islink(path)
                verdict = patterns.check_file(f"{relative}/" if is_folder else relative).include
                excluded = excluded if verdict is None else verdict
        return excluded


def read_patterns(exclude: object, root: str) -> dict[str, GitIgnoreSpec]:
    """Read `exclude=`. Its patterns are those of `.gitignore`, except that one may start with `../`."""
    given = [exclude] if isinstance(exclude, str | os.PathLike) or not isinstance(exclude, Iterable) else exclude
    lines: dict[str, list[str]] = {}
    for pattern in given:
        if not isinstance(pattern, str | os.PathLike):
            raise UsageError(f'exclude= takes patterns, such as ["terraform.tfvars", "../data"], not {pattern!r}.')
        parts = _PATTERN.fullmatch(as_file_name(os.fspath(pattern)))
        assert parts
        negation, steps, rest = parts.groups()
        if not rest.strip("./ ") or ".." in rest.split("/"):
            raise UsageError(f'exclude: "{pattern}" names nothing to leave out.\n  Give a name, as in "../data".')
        start = os.path.normpath(os.path.join(root, steps))
        lines.setdefault(start, []).append(f"{negation}/{rest}" if steps else f"{negation}{rest}")
    return {start: _compile(lines[start]) for start in sorted(lines)}


def _compile(lines: list[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as error:
        raise UsageError(f"exclude: {error}.\n  Write each pattern as a line of .gitignore.") from None
