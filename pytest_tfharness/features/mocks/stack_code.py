"""What the mocks need to know of a stack's code, which no provider call tells."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.variable_values import read_tfvars
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import Steps

_LOCAL = re.compile(r"\blocal\.([\w-]+)")
_VARIABLE = re.compile(r"\bvar\.([\w-]+)")
_ATTRIBUTE = re.compile(r"(?=((?<![\w.])(?:data\.|ephemeral\.)?\w+)\.[\w-]+(?:\[[^\]]*\]\)?|\.\*)?\.(\w+))")
_ANY_REFERENCE = re.compile(r"\b(?:var|module|data|each|count|[a-z0-9]+_\w+)\.[A-Za-z_]")


class Override(NamedTuple):
    """An argument of a resource block that now has, or no longer has, a given value in place of `references`."""

    block: str
    argument: str
    references: set[tuple[str, str]]


@dataclass
class StackCode:
    """The code and the variables of one command. They are looked at only when a question needs them."""

    configuration: Configuration
    var_files: Sequence[Path]
    # That of the last apply.
    applied: StackCode | None = None
    _overrides: dict[str, list[Override]] = field(default_factory=dict)

    def may_ignore(self, name: str, at: Steps) -> bool:
        """Whether some resource of that type has the attribute, or a part or a holder of it, in `ignore_changes`."""
        return not self._ignored[name].isdisjoint({"all", at[0]})

    def behind(self, error: Diagnostic) -> str:
        """The code that the error quotes, and that of the local values which it uses."""
        folder = (self.configuration.root / (error.file or "main.tf")).parent.resolve()
        modules = zip(self.configuration.folders, self.configuration.modules, strict=True)
        module = next((module for place, module in modules if place.resolve() == folder), Module((), ()))
        return _with_locals("\n".join([error.code, *error.values]), module)

    def overrides(self, name: str) -> list[Override]:
        """Since the last apply: a literal has replaced a reference, or a variable beside one has ceased to be null.

        Either may also be the other way round.
        """
        if name not in self._overrides:
            self._overrides[name] = list(self._find_overrides(name, self.applied)) if self.applied else []
        return self._overrides[name]

    def _find_overrides(self, name: str, applied: StackCode) -> Iterator[Override]:
        flipped = self._given ^ applied._given
        if not flipped and self.configuration.modules == applied.configuration.modules:
            return
        earlier = applied._arguments(name)
        for key, now in self._arguments(name).items():
            (folder, block, argument), before = key, earlier.get(key, now)
            is_pinned = now != before and not (_ANY_REFERENCE.search(now) and _ANY_REFERENCE.search(before))
            if is_pinned or (folder == "." and not flipped.isdisjoint(_VARIABLE.findall(now))):
                yield Override(block, argument, references_in(now) | references_in(before))

    def _arguments(self, name: str) -> dict[tuple[str, str, str], str]:
        """The code of each, by its module's folder, its block's name and its own."""
        configuration = self.configuration
        return {
            (os.path.relpath(folder, configuration.root), block.labels[1], argument): _with_locals(given.text, module)
            for folder, module in zip(configuration.folders, configuration.modules, strict=True)
            for block in module.all("resource")
            if block.labels[0] == name
            for argument, given in block.attributes.items()
        }

    @cached_property
    def _given(self) -> set[str]:
        """The variables that the test has given a value other than null."""
        values: dict[str, object] = {}
        for file in self.var_files:
            with swallowed(UsageError, OSError):
                values |= read_tfvars(file)
        return {name for name, value in values.items() if value is not None}

    @cached_property
    def _ignored(self) -> defaultdict[str, set[str]]:
        words: defaultdict[str, set[str]] = defaultdict(set)
        for resource in (block for module in self.configuration.modules for block in module.all("resource")):
            for lifecycle in resource.children("lifecycle"):
                words[resource.labels[0]].update(re.findall(r"\w+", lifecycle.reference("ignore_changes")))
        return words


def references_in(code: str) -> set[tuple[str, str]]:
    """Each type, such as "data.aws_ami", with an attribute of it that the code uses."""
    return set(_ATTRIBUTE.findall(code))


def _with_locals(code: str, module: Module) -> str:
    texts = {name: given.text for block in module.all("locals") for name, given in block.attributes.items()}
    parts = [code]
    for part in parts:
        parts += [texts.pop(name) for name in _LOCAL.findall(part) if name in texts]
    return "\n".join(parts)
