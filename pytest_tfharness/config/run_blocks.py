"""The `run` blocks of test files, and what each asks of the engine."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.module import ModuleCall
from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.syntax import Block, Expression
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.errors import UsageError

_GIVE_VALUES = ("mock_provider", "override_resource", "override_data")


@dataclass(frozen=True)
class RunBlock:
    """`file` is named from the root module. `data` is that file's content, and `body` is its parsed form."""

    file: str
    data: bytes
    body: Block
    block: Block

    @property
    def applies(self) -> bool:
        return self.block.reference("command") != "plan"

    @property
    def expected(self) -> list[str]:
        """What `expect_failures` lists, as it is written."""
        listed = self.block.value("expect_failures")
        found = listed if isinstance(listed, list) else ()
        return [each.text if isinstance(each, Expression) else str(each) for each in found]

    @property
    def key(self) -> str:
        return testfiles.helper_key(Path(self.file), self.block)

    def root(self, tree: ModuleTree) -> Path | None:
        """The module that it tests."""
        for module in self.block.children("module"):
            return tree.folder_of(ModuleCall.of(self.key, module), tree.root, self.key)
        return tree.root

    def option(self, name: str) -> str:
        return "".join(options.reference(name) for options in self.block.children("plan_options"))

    def overridden(self) -> dict[str, bool]:
        """Maps each module that it replaces to whether it replaces every instance."""
        blocks = (*self.body.children("override_module"), *self.block.children("override_module"))
        targets = [block.reference("target") for block in blocks]
        return {without_keys(target): without_keys(target) in targets for target in targets}

    def invented(self) -> set[str] | None:
        """The names that its mocks and overrides give values for. None if some are in other files."""
        texts = []
        for holder in (self.body, self.block):
            texts += [
                self.data[slice(*block.span)].decode(errors="replace") for block in holder.children(*_GIVE_VALUES)
            ]
            texts += [found.text for name, found in holder.attributes.items() if name in _GIVE_VALUES]
        names = set(re.findall(r'([\w-]+)"?\s*[=:]', "\n".join(texts)))
        mocks = self.body.children("mock_provider")
        from_files = any("source" in mock.attributes for mock in mocks) if mocks else "source" in names
        return None if from_files else names


def read_run_blocks(root: Path, folder: str | None, *, tofu: bool) -> dict[str, RunBlock]:
    """The module's runs, by the names that `run_id` gives. `folder` is the `-test-directory`."""
    runs = {}
    for place in {Path(), Path(folder or testfiles.DEFAULT_FOLDER)}:
        for name in testfiles.names_read(root / place, tofu=tofu):
            # The engine reports a file that cannot be read.
            with swallowed(UsageError):
                data = files.read_bytes(root / place / name, place / name)
                body = files.parse(data, place / name).body
                for run, block in testfiles.runs_in(data, place / name).items():
                    runs[f"{place / name}::{run}"] = RunBlock(str(place / name), data, body, block)
    return runs
