"""What the `run` blocks of test files covered, from the events of `test -verbose`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.conditions import rules_of, with_message
from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.run_blocks import RunBlock
from pytest_tfharness.features.coverage.dynamic import SentBlocks
from pytest_tfharness.features.coverage.instance_judge import InstanceJudge
from pytest_tfharness.features.coverage.observations import Observation, Sample, Values
from pytest_tfharness.features.coverage.verdicts import Finding, Verdict, failed_conditions, one_of
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.run_results import run_id, verdict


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
        said = diagnostics.from_events(events)
        failed = [*failed_conditions(self.tree, said), *self._failed_checks(root, shown or {})]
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
                    yield from one_of(with_message(rules, problem["message"]))

    def _expected(self, run: RunBlock, root: Path, explained: set[str]) -> Iterator[Finding]:
        """Where the engine says no more than that the run passed, some rule of each listed block must have failed."""
        for address in set(map(without_keys, run.expected)) - explained:
            # A check is also said to fail if its result is unknown, or if its data source cannot be read.
            best = Verdict.UNSHOWN if address.startswith("check.") else Verdict.COVERED
            for item, rule, found in one_of(rules_of(self.tree.items(root).get(address))):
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
