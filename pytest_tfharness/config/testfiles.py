"""The engines' own test files, which `init` and `validate` read too: which there are, and their runs."""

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

DEFAULT_FOLDER = "tests"
_TOFU_SUFFIXES = (".tofutest.hcl", ".tofutest.json")
SUFFIXES = (".tftest.hcl", ".tftest.json", *_TOFU_SUFFIXES)
_TEST_MOCK_OR_QUERY = re.compile(r"\.(?:tftest|tofutest|tfquery|tfmock)\.(?:hcl|json)$")


def names_read(folder: Path, *, tofu: bool) -> list[str]:
    """The test files in `folder` that the engine reads. For OpenTofu, a `tofutest` file hides its `tftest` namesake."""
    found = {name for name in files.names_in(folder) if name.endswith(SUFFIXES) and not name.startswith(".")}
    for_tofu = {name for name in found if name.endswith(_TOFU_SUFFIXES)}
    hidden = {".tftest.".join(name.rsplit(".tofutest.", 1)) for name in for_tofu} if tofu else for_tofu
    return sorted(found - hidden)


def runs_in(data: bytes, shown: Path) -> dict[str, Block]:
    """The file's `run` blocks by name, in their order."""
    runs: dict[str, Block] = {}
    for run in files.parse(data, shown).body.children("run"):
        if len(run.labels) != 1:
            raise UsageError(f'{shown}:{run.line}: a run block takes one name, as in run "first".')
        if first := runs.get(run.labels[0]):
            raise UsageError(f'{shown}:{run.line}: there is already a run "{run.labels[0]}", at line {first.line}.')
        runs[run.labels[0]] = run
    return runs


def helper_key(file: Path, run: Block) -> str:
    """The key of a run's `module` block in the engine's manifest of modules. `file` is relative to the root module."""
    # Both engines take off this one suffix, and leave any other in the key.
    return ".".join(["test", *file.parent.parts, file.name.removesuffix(".tftest.hcl"), *run.labels])


@dataclass(frozen=True)
class TestFiles:
    """What the test, mock and query files beside a root module declare.

    Each of `helpers` is the `module` block of a `run`, named as the engine's manifest of modules names it.
    """

    helpers: tuple[ModuleCall, ...] = ()
    words: frozenset[str] = frozenset()
    bodies: tuple[Block, ...] = ()

    def blocks(self, *types: str) -> list[Block]:
        """The blocks of these types, at any depth."""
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


def read_test_files(root: Path, tests: str) -> TestFiles:
    helpers: list[ModuleCall] = []
    words: set[str] = set()
    bodies = []
    for folder in dict.fromkeys([".", os.path.normpath(tests)]):
        for name in sorted(filter(_TEST_MOCK_OR_QUERY.search, files.names_in(root / folder))):
            path = Path(folder, name)
            # One that does not parse matters only to the commands that load it, and they report it.
            with swallowed(UsageError):
                document = files.parse(files.read_bytes(root / path, path), path)
                words |= document.words
                bodies.append(document.body)
                for run in document.body.children("run"):
                    helpers += [ModuleCall.of(helper_key(path, run), block) for block in run.children("module")]
    return TestFiles(tuple(helpers), frozenset(words), tuple(bodies))
