"""How a command ended, and the errors for one that ended badly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.model import secrets
from pytest_tfharness.model.diagnostics import Diagnostic, render
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.run_results import RunResult
from pytest_tfharness.model.secrets import Secrets


@dataclass(frozen=True, repr=False)
class Result:
    """A finished command. `started` is in seconds since the epoch; `attempts` counts retries too."""

    command: tuple[str, ...]
    exit_code: int
    started: float
    duration: float
    interrupted: bool = False
    killed: bool = False
    stdout: str = ""
    stderr: str = ""
    events: list[Event] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    unrecorded: list[str] = field(default_factory=list)
    attempts: int = 1
    # How many lines of provisioners' output `stdout` and `events` lack, and then the file that has them all.
    omitted_lines: int = 0
    stdout_file: Path | None = None
    runs: Mapping[str, RunResult] = field(default_factory=dict)
    # The workspace's id and the command that the test asked for. `command` may be an `init` that failed before it.
    _asked: tuple[str, str] = field(default=("", ""), compare=False)

    @property
    def ok(self) -> bool:
        # Terraform 1.15 reports a variables file that does not parse, plans without it, and exits with 0.
        return self.exit_code == 0 and not (self.interrupted or self.killed or self.errors or _not_passed(self))

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ended(self) -> float:
        return self.started + self.duration

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "warning"]

    def __repr__(self) -> str:
        cause = f": {self.errors[0].summary}" if self.errors else ""
        cut = f"; {omission(self)}" if self.omitted_lines else ""
        return secrets.mask(f"<Result {self.command[0]} {ending(self)}{cause}{cut}>")


def asked_for(result: Result) -> tuple[str, str]:
    return result._asked  # noqa: SLF001


def _not_passed(result: Result) -> list[str]:
    """A line for each run that did not pass. `test` can exit with 0 although it skipped some, or found none."""
    if not result.runs and result.command[:1] == ("test",) and any(e.type == "test_abstract" for e in result.events):
        return ["The engine found no run block."]
    return [f"{run.status:<5}  {name}" for name, run in result.runs.items() if run.status != "pass"]


def omission(result: Result) -> str:
    """Says what was left out of its output, if anything was."""
    if not result.omitted_lines:
        return ""
    where = f", and are in {result.stdout_file} until teardown" if result.stdout_file else ""
    return f"{result.omitted_lines:,} lines that provisioners printed are left out{where}"


def ending(result: Result) -> str:
    if result.killed:
        return "was killed"
    if result.interrupted:
        return "was interrupted"
    if result.exit_code:
        return f"failed (exit {result.exit_code})"
    return "succeeded" if result.ok else "failed"


# These are added to errors whose own advice is for someone at the engine's command line.
_HINTS = {
    "No value for required variable": "In a test, give a variable in vars=, or in the tf_defaults fixture.",
    "No valid credential sources found": 'To test with no AWS account, give the workspace mock=["aws"].',
}


def explanation(result: Result, known: Secrets) -> str:
    """Why a command failed, in its own words: its errors, or else the end of its output."""
    errors = list(dict.fromkeys(render(error, known) for error in result.errors))
    errors += [hint for words, hint in _HINTS.items() if any(words in error.summary for error in result.errors)]
    if runs := _not_passed(result):
        errors.insert(0, "\n".join(runs))
    if not errors:
        said = result.stderr.strip() or ("" if result.events else result.stdout.strip())
        errors = ["\n".join(known.mask(said).split("\n")[-20:])] if said else []
    if result.unrecorded and (result.killed or not result.errors):
        errors.append(f"Started, and not in the state: {', '.join(result.unrecorded)}")
    return "".join(f"\n\n{error}" for error in errors)


class TerraformError(HarnessError):
    """A command failed."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.result.diagnostics

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.result), self.__dict__


class CommandTimeout(TerraformError):
    """A command ran out of time and was stopped. `in_progress` lists what it was working on."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, result: Result, in_progress: Sequence[str] = ()) -> None:
        super().__init__(message, result)
        self.in_progress = list(in_progress)


class StateLocked(TerraformError):
    """Another command holds the state's lock. `holder` has its ID, Who, Operation and Created."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, result: Result, holder: Mapping[str, str] | None = None) -> None:
        super().__init__(message, result)
        self.holder = dict(holder or {})


class ProviderCrashed(TerraformError):
    """A provider died. `culprit` is the resource that it most likely died on."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, result: Result, crash: Mapping[str, Any] | None = None) -> None:
        super().__init__(message, result)
        crash = crash or {}
        self.provider: str = crash.get("provider", "")
        self.version: str = crash.get("version", "")
        self.panic: str = crash.get("panic", "")
        self.frames: list[str] = list(crash.get("frames", ()))
        self.culprit: str | None = crash.get("culprit")
        self.bystanders: list[str] = list(crash.get("bystanders", ()))
