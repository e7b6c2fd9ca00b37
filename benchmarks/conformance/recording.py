"""Take a stack through its steps, and keep what the plans and the states said."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness import UNKNOWN, CommandTimeout, Plan, ProviderCrashed, TerraformError, Workspace

STEPS = ("create", "update", "replace")
UNKNOWN_TEXT = "(known after apply)"
_VERSION = 1
# The real providers mostly sleep, so every resource that can start should.
_PARALLELISM = 64


@dataclass(frozen=True)
class Stack:
    name: str
    files: Mapping[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([_VERSION, self.name, self.files], sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Step:
    """Each mapping is by address.

    `unsettled` has the action, `before` and `after` of a second plan's changes. `references` has the paths of the
    arguments that take their values from other resources.
    """

    actions: dict[str, str] = field(default_factory=dict)
    planned: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)
    unsettled: dict[str, Any] = field(default_factory=dict)
    references: dict[str, list[str]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    replace_paths: dict[str, list[Any]] = field(default_factory=dict)


Recording = dict[str, Step]


def record(ws: Workspace, timeout: float) -> Recording:
    """A refused resource does not end the run, so that one run shows them all. A crash or a timeout does."""
    recording = {name: Step() for name in STEPS}
    for name, step in recording.items():
        try:
            _take(ws, name, step, {"parallelism": _PARALLELISM, "timeout": timeout})
        except TerraformError as error:
            step.errors.extend(_errors(error))
            if isinstance(error, ProviderCrashed | CommandTimeout) or not step.actions:
                break
    return recording


def _take(ws: Workspace, name: str, step: Step, options: Mapping[str, Any]) -> None:
    plan = ws.plan(vars={"step": name}, **options)
    blocks = {block["address"]: block for block in plan.raw["configuration"]["root_module"]["resources"]}
    for address, change in _managed(plan).items():
        step.references[address] = list(_references(blocks[f"{change.type}.{change.name}"].get("expressions", {})))
        step.actions[address], step.planned[address] = change.action, _plain(change.after)
        if change.replace_paths:
            step.replace_paths[address] = sorted(change.replace_paths, key=str)
    try:
        ws.apply(plan, **options)
    finally:
        step.state.update({address: _plain(found) for address, found in ws.state.items() if found.mode == "managed"})
    for address, change in _managed(ws.plan(vars={"step": name}, **options)).items():
        if change.action != "no-op":
            sides = {"before": _plain(change.before), "after": _plain(change.after)}
            step.unsettled[address] = {"action": change.action, **sides}


def errors(recording: Recording) -> list[str]:
    return [f"{name}: {error}" for name, step in recording.items() for error in step.errors]


def path_of(folder: Path, stack: Stack) -> Path:
    return folder / f"{stack.name}-{stack.digest}.json"


def save(recording: Recording, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({name: asdict(step) for name, step in recording.items()}, indent=1), "utf-8")
    partial.replace(path)


def load(path: Path) -> Recording:
    return {name: Step(**step) for name, step in json.loads(path.read_text("utf-8")).items()}


def _managed(plan: Plan) -> dict[str, Any]:
    return {address: change for address, change in plan.select().items() if change.mode == "managed"}


def _references(expressions: Mapping[str, Any]) -> Iterator[str]:
    for name, expression in expressions.items():
        if isinstance(expression, list):
            yield from (f"{name}.{path}" for block in expression for path in _references(block))
        elif any(not to.startswith(("var.", "local.", "count.")) for to in expression.get("references", ())):
            yield name


def _errors(error: TerraformError) -> list[str]:
    if isinstance(error, ProviderCrashed | CommandTimeout) or not error.result.errors:
        return [str(error)]
    return [f"{found.address}: {found.summary} {found.detail}".strip() for found in error.result.errors]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return UNKNOWN_TEXT if value is UNKNOWN else value
