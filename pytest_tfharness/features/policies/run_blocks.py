"""The policies' say in the engine's `test`, which cannot be held between a plan and its apply.

Under `-verbose` it shows the plan of a run that only plans, and the state after one that applies. The plan of the
latter is worked out from that state and the one before it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pytest

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.config.run_blocks import RunBlock, read_run_blocks
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.policies.policies import Policies, policies_of, running_for, waives
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.notes import APPROXIMATED
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.plan_inputs import read_prior
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.run_results import run_id
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.workspace.planning import copy_paths
from pytest_tfharness.workspace.runner import Runner

Values = Mapping[str, Any]

_MODULE_CALL = re.compile(r'module\.[^.\[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?')
_NAMING = ("address", "mode", "type", "name", "index", "provider_name")


def review_of_runs(
    config: pytest.Config, runner: Runner, spec: CommandSpec
) -> Callable[[Outcome, Finished, State | None], Finished] | None:
    """None if no policy holds for the command."""
    nodes, waived = running_for(config), set[str]()
    if nodes and nodes[0].path.name in {name.rpartition("/")[2] for flag, name in spec.own_flags if flag == "filter"}:
        # Each run of this file is a test, and the first to start has the engine carry them all out.
        nodes = [item for item in nodes[0].session.items if item.path == nodes[0].path]
        waived = {node.name.partition("[")[0] for node in nodes if waives(node)}
    if not (policies := policies_of(config, nodes)):
        return None
    if not spec.is_on("json") or (spec.value("verbose") is not None and not spec.is_on("verbose")):
        raise UsageError(
            "with these flags `test` shows no plan or state, so no policy would see them."
            "\n  Use ws.test(), or mark the test with @pytest.mark.tfharness(policy=False)."
        )
    runs = read_run_blocks(runner.copy.root, spec.value("test-directory"), tofu=is_tofu(runner.copy.engine))
    return _Review(runner, policies, runs, waived)


@dataclass(frozen=True)
class _Review:
    runner: Runner
    policies: Policies
    runs: Mapping[str, RunBlock]
    waived: Collection[str]

    def __call__(self, outcome: Outcome, finished: Finished, state: State | None) -> Finished:
        if self.runner.state.session.interruption:
            return finished
        found = dict(self._objections(finished.result, [*map(Event, outcome.withheld), *finished.result.events]))
        if not found:
            return finished
        # One that is no verdict comes first, or a test of the policy would take it for one.
        worst = min(found.values(), key=lambda objection: isinstance(objection, AssertionError))
        texts = {name: str(objection) for name, objection in found.items()}
        return replace(finished, mistake=type(worst)("\n\n".join(texts.values())), faulted_runs=texts)

    def _objections(self, result: Result, events: list[Event]) -> Iterator[tuple[str, BaseException]]:
        shown = {run_id(event): event for event in events if event.type in ("test_plan", "test_state")}
        states: dict[object, Values] = {}
        for name, ended in result.runs.items():
            run, event = self.runs.get(name), shown.get(name)
            key = _state_key(run) if run else name
            before, after = states.get(key, {}), None
            if event and event.type == "test_state":
                # OpenTofu wraps it as `show -json` does.
                states[key] = after = event[event.type].get("values", event[event.type])
            # As with `ws.plan()`, a plan that failed is not judged. Only a `check` block fails without stopping one.
            expects_error = run and not all(address.startswith("check.") for address in run.expected)
            failed = after is None and (expects_error or ended.status == "error")
            if failed or name.rpartition("::")[2] in self.waived:
                continue
            if event:
                raw = with_planned_values(event[event.type]) if after is None else plan_between(before, after)
                objection = self._judge(name, {"prior_state": {"values": before}, **raw}, after, result)
            else:
                objection = self._unseen(name, run) if ended else None
            if objection:
                yield name, objection

    def _judge(self, name: str, raw: Values, after: Values | None, result: Result) -> BaseException | None:
        runner, known, names = self.runner, self.runner.state.secrets, self.runner.state.names
        of_run = f'run "{name}" of "{runner.name}"'
        plan = Plan(runner.name, raw, result, None, known, copies=copy_paths(runner), names=names)
        if after is None:
            return self.policies.plan.objection(runner, plan, f"the plan for {of_run}")
        state = read_prior({"prior_state": {"values": after}}, known, names)
        if self.policies.plan:
            runner.state.session.note_once(
                "the engine shows no plan for a run block that applies, so the plan policies saw what each had"
                " changed, afterwards.",
                APPROXIMATED,
            )
        sequel = "\nThe engine's test cannot be held before an apply, so that was applied, and then destroyed."
        objection = self.policies.plan.objection(runner, plan, f"the plan for {of_run}", sequel)
        return objection or self.policies.state.objection(runner, state, f"the state after {of_run}")

    def _unseen(self, name: str, run: RunBlock | None) -> BaseException | None:
        """For a run that passed. Terraform can withhold the plan of one that expects a `check` block to fail."""
        what = f'the engine showed no plan or state for run "{name}" of "{self.runner.name}", so no policy saw it.'
        if run and not run.applies and not self.policies.plan:
            return None
        if not run or not run.expected:
            return UsageError(what)
        self.runner.state.session.note_once(what, APPROXIMATED)
        return None


def _state_key(run: RunBlock) -> object:
    """Equal for the runs that share a state."""
    if "state_key" in run.block.attributes:
        return run.file, str(run.block.value("state_key"))
    return run.file, "".join(str(module.value("source")) for module in run.block.children("module"))


def plan_between(before: Values, after: Values) -> dict[str, Any]:
    """A plan that leads from one state to the other. All three are as `show -json` has them."""
    old, new = dict(_managed(before.get("root_module") or {})), dict(_managed(after.get("root_module") or {}))
    resources = []
    for address, resource in {**old, **new}.items():
        change = _change(old.get(address), new.get(address), "values", "sensitive_values")
        if change["actions"] == ["update"] and change["before"].get("id") != change["after"].get("id"):
            change["actions"] = ["delete", "create"]
        naming = {key: resource[key] for key in (*_NAMING, "module_address") if key in resource}
        resources.append({**naming, "change": change})
    old, new = before.get("outputs") or {}, after.get("outputs") or {}
    outputs = {name: _change(old.get(name), new.get(name), "value", "sensitive") for name in {**old, **new}}
    planned = {"outputs": new, "root_module": after.get("root_module") or {}}
    return {"resource_changes": resources, "output_changes": outputs, "planned_values": planned}


def _managed(module: Values) -> Iterator[tuple[str, Values]]:
    inside = {"module_address": module["address"]} if module.get("address") else {}
    for resource in module.get("resources") or ():
        if resource["mode"] == "managed" and not resource.get("deposed_key"):
            yield resource["address"], {**resource, **inside}
    for child in module.get("child_modules") or ():
        yield from _managed(child)


def _change(old: Values | None, new: Values | None, value: str, marks: str) -> dict[str, Any]:
    before, after = (old or {}).get(value), (new or {}).get(value)
    action = "create" if old is None else "delete" if new is None else "no-op" if before == after else "update"
    sensitive = {"before_sensitive": (old or {}).get(marks, False), "after_sensitive": (new or {}).get(marks, False)}
    return {"actions": [action], "before": before, "after": after, "after_unknown": {}, **sensitive}


def with_planned_values(plan: Values) -> Values:
    """Terraform leaves them out, and a rule in Rego that finds none would pass."""
    root: dict[str, Any] = {}
    for resource in plan.get("resource_changes") or ():
        module, calls, change = root, _MODULE_CALL.findall(resource.get("module_address", "")), resource["change"]
        if change.get("after") is None:
            continue
        for address in (".".join(calls[:depth]) for depth in range(1, len(calls) + 1)):
            children = module.setdefault("child_modules", [])
            if not any(child["address"] == address for child in children):
                children.append({"address": address})
            module = next(child for child in children if child["address"] == address)
        naming = {key: resource[key] for key in _NAMING if key in resource}
        planned = {**naming, "values": change["after"], "sensitive_values": change.get("after_sensitive")}
        module.setdefault("resources", []).append(planned)
    return {"planned_values": {"root_module": root}, **plan}
