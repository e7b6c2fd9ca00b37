"""The test and query files beside a root module, which `init`, `validate` and `test` read too."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.module import ModuleCall
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError

_SUFFIX = re.compile(r"\.(?:tftest|tofutest|tfquery|tfmock)\.(?:hcl|json)$")


@dataclass(frozen=True)
class Companions:
    """Each of `helpers` is the `module` block of a `run`, named as the engine's manifest of modules names it."""

    helpers: tuple[ModuleCall, ...] = ()
    words: frozenset[str] = frozenset()
    bodies: tuple[Block, ...] = ()

    def blocks(self, *types: str) -> list[Block]:
        """Those at any depth."""
        return [block for body in self.bodies for block in body.walk() if block.type in types]

    def may_apply_with(self, provider_names: Collection[str]) -> bool:
        """Whether a test file has a run that applies, and may leave the provider with those local names real."""

        def blocks(body: Block, kind: str) -> list[Block]:
            return [block for block in body.children(kind) if set(provider_names).intersection(block.labels)]

        return any(
            any(run.reference("command") != "plan" for run in body.children("run"))
            and (blocks(body, "provider") or all("alias" in it.attributes for it in blocks(body, "mock_provider")))
            for body in self.bodies
        )


def read_companions(root: Path, tests: str) -> Companions:
    helpers: list[ModuleCall] = []
    words: set[str] = set()
    bodies = []
    for folder in dict.fromkeys([".", os.path.normpath(tests)]):
        for name in sorted(filter(_SUFFIX.search, files.names_in(root / folder))):
            path = Path(folder, name)
            # One that does not parse matters only to the commands that load it, and they report it.
            with swallowed(UsageError):
                document = files.parse(files.read_bytes(root / path, path), path)
                words |= document.words
                bodies.append(document.body)
                for run in document.body.children("run"):
                    key = ".".join(["test", *path.parent.parts, _SUFFIX.sub("", name), *run.labels])
                    helpers += [ModuleCall.of(key, block) for block in run.children("module")]
    return Companions(tuple(helpers), frozenset(words), tuple(bodies))
