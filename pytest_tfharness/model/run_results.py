"""The `run` blocks of test files, as the events of the engine's `test` command report them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.events import Event


@dataclass(frozen=True)
class RunResult:
    """`status` is "pass", "fail" for an assertion, "error", or "skip" for a run that was not carried out."""

    status: str
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.status == "pass"


def run_id(event: Event) -> str | None:
    """The name of the run that the event is about, such as "tests/a.tftest.hcl::second", if there is one."""
    return f"{event['@testfile']}::{event['@testrun']}" if "@testrun" in event else None


def verdict(event: Event) -> str | None:
    """The status of its run, if this is the event that gives it."""
    status = event["test_run"].get("status") if event.type == "test_run" else None
    return "skip" if status == "pending" else status


def is_interrupt(event: Event) -> bool:
    return event.type == "log" and "Interrupt received" in event.message


def read_runs(events: Sequence[Event], diagnostics: Iterable[Diagnostic]) -> dict[str, RunResult]:
    """Every run that the engine found. `diagnostics` are those of the events, in their order."""
    found = (event["test_abstract"] for event in events if event.type == "test_abstract")
    statuses = {f"{file}::{run}": "skip" for files in found for file in sorted(files) for run in files[file] or ()}
    statuses.update({name: status for event in events if (status := verdict(event)) and (name := run_id(event))})
    runs = {name: RunResult(status) for name, status in statuses.items()}
    # A command that failed may have said more on stderr.
    for event, diagnostic in zip((e for e in events if e.type == "diagnostic"), diagnostics, strict=False):
        if (name := run_id(event)) in runs:
            runs[name].diagnostics.append(diagnostic)
    return runs
