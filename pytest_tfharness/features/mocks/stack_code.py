"""What the mocks need to know of a stack's code, which no provider call tells."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import read_module
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import Steps

_LOCAL = re.compile(r"\blocal\.([\w-]+)")


@dataclass
class StackCode:
    """Files are read only when a question needs them, which is seldom."""

    configuration: Configuration
    tofu: bool

    def may_ignore(self, name: str, at: Steps) -> bool:
        """Whether some resource of that type has the attribute, or a part or a holder of it, in `ignore_changes`."""
        return not self._ignored[name].isdisjoint({"all", at[0]})

    def behind(self, error: Diagnostic) -> str:
        """The code that the error quotes, and that of the local values which it uses."""
        code = [error.code, *error.values]
        with swallowed(UsageError, OSError):
            folder = (self.configuration.root / Path(error.file or "main.tf")).parent
            blocks = read_module(folder, tofu=self.tofu).all("locals")
            texts = {name: attribute.text for block in blocks for name, attribute in block.attributes.items()}
            for text in code:
                code += [texts.pop(name) for name in _LOCAL.findall(text) if name in texts]
        return "\n".join(code)

    @cached_property
    def _ignored(self) -> defaultdict[str, set[str]]:
        words: defaultdict[str, set[str]] = defaultdict(set)
        for folder in self.configuration.folders:
            for resource in read_module(folder, tofu=self.tofu).all("resource"):
                for lifecycle in resource.children("lifecycle"):
                    words[resource.labels[0]].update(re.findall(r"\w+", lifecycle.reference("ignore_changes")))
        return words
