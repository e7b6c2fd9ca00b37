"""What the `run` blocks of test files covered, from the events of `test -verbose`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.module import ModuleCall
from pytest_tfharness.config.syntax import Block, Expression
from pytest_tfharness.coverage.dynamic import SentBlocks
from pytest_tfharness.coverage.instances import InstanceJudge
from pytest_tfharness.coverage.modules import Finding, ModuleTree
from pytest_tfharness.coverage.observations import Observation, Values
from pytest_tfharness.coverage.parts import Verdict
from pytest_tfharness.coverage.rules import failed_rules, rules_of, with_message
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.run_results import run_id, verdict
from pytest_tfharness.relay.records import Sample

_GIVE_VALUES = ("mock_provider", "override_resource", "override_data")


@dataclass(frozen=True)
class RunBlock:
    """`file` is named from the root module. `data` is its content, and `body` that parsed."""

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
        """That of its `module` block in the engine's manifest of modules."""
        path = Path(self.file)
        return ".".join(["test", *path.parent.parts, path.name.rsplit(".", 2)[0], *self.block.labels])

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
    """By the names that `run_id` gives. `folder` is the `-test-directory`."""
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


@dataclass(frozen=True)
class RunJudge:
    tree: ModuleTree
    runs: Mapping[str, RunBlock]
    samples: Sequence[Sample]
    # Whether every call to a provider went through the relay.
    relayed: bool

    def findings(self, events: Iterable[Event]) -> Iterator[Finding]:
        by_run = defaultdict(list)
        for event in events:
            by_run[run_id(event)].append(event)
        for name, run in self.runs.items():
            if name in by_run and (root := run.root(self.tree)):
                yield from self._of_run(run, root, by_run[name])

    def _of_run(self, run: RunBlock, root: Path, events: Sequence[Event]) -> Iterator[Finding]:
        status = next(filter(None, map(verdict, events)), None)
        shown = next((event[event.type] for event in events if event.type in ("test_plan", "test_state")), None)
        said = [diagnostics.from_json(event["diagnostic"]) for event in events if event.type == "diagnostic"]
        failed = [*failed_rules(self.tree, said), *self._failed_checks(root, shown or {})]
        yield from failed
        if status == "pass":
            yield from self._expected(run, root, {item.address for item, _, _ in failed})
        # Only a `check` block fails without stopping the plan or the apply.
        stopped = any(not address.startswith("check.") for address in run.expected)
        planned = status in ("pass", "fail") and (run.applies or not stopped) and run.option("mode") != "refresh-only"
        if planned and shown is not None:
            observation = _observation(run, shown, stopped=stopped)
        elif status == "error" and run.applies and any(found.address for found in said):
            # An object failed, perhaps while it was being applied, and the engine shows nothing of the plan.
            observation = Observation(whole=False)
            observation.hidden.update(("resource", "data"))
        else:
            return
        sent = SentBlocks(self.samples, run.invented() if self.relayed else None)
        judge = InstanceJudge(self.tree, observation, sent, run.overridden())
        yield from judge.findings(root, f"{run.key}." if run.block.children("module") else "")

    def _failed_checks(self, root: Path, shown: Values) -> Iterator[Finding]:
        """OpenTofu prints no expected failure, but its plan has the message."""
        items = self.tree.items(root)
        for check in shown.get("checks") or ():
            rules = rules_of(items.get(check["address"]["to_display"]))
            for instance in check.get("instances") or ():
                for problem in instance.get("problems") or ():
                    yield from with_message(rules, problem["message"])

    def _expected(self, run: RunBlock, root: Path, explained: set[str]) -> Iterator[Finding]:
        """Where the engine says no more than that the run passed, some rule of each listed block must have failed."""
        for address in set(map(without_keys, run.expected)) - explained:
            # A check is also said to fail if its result is unknown, or if its data source cannot be read.
            best = Verdict.UNSHOWN if address.startswith("check.") else Verdict.COVERED
            for item, rule, found in with_message(rules_of(self.tree.items(root).get(address)), None):
                yield item, rule, min(found, best)


def _observation(run: RunBlock, shown: Values, *, stopped: bool) -> Observation:
    observation = Observation(whole=not run.option("target").strip("[] \n"))
    if not run.applies:
        observation.add_plan(shown)
        # The plan that `test` prints leaves out the data that was read while making it.
        observation.hidden.add("data")
    elif observation.whole or "state_key" not in run.block.attributes:
        observation.add_shown_state(shown)
    # A state has only what the apply got to, and may still have what another module put there.
    if run.applies and (stopped or (not observation.whole and "state_key" in run.block.attributes)):
        observation.hidden.update(("resource", "data"))
    return observation
