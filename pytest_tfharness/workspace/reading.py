"""Turns a finished process into a `Result`, in the user's own terms, and into the right kind of error."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.config.staging import Staged
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.arguments import subcommand
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import in_progress, parse_events
from pytest_tfharness.model.result import (
    CommandTimeout,
    ProviderCrashed,
    Result,
    StateLocked,
    TerraformError,
    ending,
    explanation,
)
from pytest_tfharness.supervisor.messages import Outcome

_BLOCK = re.compile(r'(resource|data|ephemeral|output|check|variable) "([^"]+)"(?: "([^"]+)")?')
_VALIDATION = re.compile(r"checked by the validation rule at\s+(.+?):(\d+),")


@dataclass
class Reader:
    staged: Staged
    tofu: bool
    # The user's own name for each file of ours that stands for one of theirs.
    aliases: dict[Path, str] = field(default_factory=dict)

    def result(self, outcome: Outcome, stdout: bytes, stderr: bytes) -> Result:
        events = parse_events(stdout)
        out, err = stdout.decode("utf-8", "replace"), stderr.decode("utf-8", "replace")
        raw = [event["diagnostic"] for event in events if event.type == "diagnostic"]
        if outcome.args[0] == "validate":
            with swallowed(ValueError, LookupError):
                raw = json.loads(out)["diagnostics"]
        found = [diagnostics.from_json(fields) for fields in raw]
        if not outcome.ok and not any(diagnostic.severity == "error" for diagnostic in found):
            found += diagnostics.from_text(err)
        return Result(
            command=tuple(outcome.args),
            exit_code=outcome.exit_code,
            started=outcome.started,
            duration=outcome.duration,
            interrupted=outcome.interrupted,
            killed=outcome.killed,
            stdout=out,
            stderr=err,
            events=events,
            diagnostics=[self._localise(diagnostic) for diagnostic in found],
            unrecorded=outcome.unrecorded,
        )

    def origin(self, path: Path) -> Path:
        """An inline stack has no path of the user's, so its files go by their names."""
        if self.staged.top is None and path.is_relative_to(self.staged.tree):
            return Path(os.path.relpath(path, self.staged.root))
        return Path(self.aliases.get(path) or self.staged.origin(path))

    def _localise(self, diagnostic: Diagnostic) -> Diagnostic:
        address = diagnostic.address or self._declaration(diagnostic)
        file = diagnostic.file
        if (
            file
            and (path := self._in_copy(file)).parent.name == "variables"
            and path not in self.aliases
            and file.endswith(".tfvars.json")
        ):
            # The file that carries `vars=` is ours, and means nothing to the user.
            return replace(diagnostic, address=address, file=None, line=None, code="")
        if file and not file.startswith("<"):
            file = str(self.origin(self._in_copy(file)))
        detail = diagnostic.detail
        if self.staged.top:
            detail = detail.replace(f"{self.staged.tree}/", os.path.join(self.staged.top, ""))
        return replace(diagnostic, address=address, file=file, detail=detail)

    def _in_copy(self, file: str) -> Path:
        return Path(os.path.normpath(self.staged.root / os.fsdecode(file.encode())))

    def _declaration(self, diagnostic: Diagnostic) -> str | None:
        """The engine gives no address for a failed validation or condition; its place in the source does."""
        if rule := _VALIDATION.search(diagnostic.detail):
            file = self._in_copy(rule[1])
            local = self._variable_at(file, int(rule[2]))
        elif diagnostic.file and (block := _BLOCK.match(diagnostic.context or "")):
            file = self._in_copy(diagnostic.file)
            kind = {"resource": None, "variable": "var"}.get(block[1], block[1])
            local = ".".join(filter(None, (kind, block[2], block[3])))
        else:
            return None
        modules = [key for key, folder in self._modules().items() if folder == file.parent]
        if not local or len(modules) != 1:
            return None
        return "".join(f"module.{name}." for name in modules[0].split(".") if name) + local

    def _variable_at(self, file: Path, line: int) -> str | None:
        with swallowed(UsageError, ValueError):
            declared = read_configuration(file.parent, tofu=self.tofu).variables.values()
            above = [(found.line, found.name) for found in declared if found.file == file.name and found.line <= line]
            return f"var.{max(above)[1]}"
        return None

    def _modules(self) -> Mapping[str, Path]:
        try:
            manifest = json.loads((self.staged.root / ".terraform/modules/modules.json").read_bytes())
            return {module["Key"]: self._in_copy(module["Dir"]) for module in manifest["Modules"]}
        except (OSError, ValueError, LookupError):
            return {"": self.staged.root}


def failure(
    stack: str, outcome: Outcome, result: Result, locks: Callable[[], Iterable[Mapping[str, str]]]
) -> TerraformError | None:
    """`locks` gives those that our state server has granted, which it knows more of than some engines say."""
    if result.ok:
        return None
    what = f'{subcommand(outcome.args) or "the command"} of stack "{stack}"'
    if outcome.overdue:
        before_the_stop = [e for e in result.events if e.type != "apply_errored"]
        stop = next((i for i, e in enumerate(before_the_stop) if "Interrupt received" in e.message), None)
        busy = in_progress(before_the_stop[:stop])
        killed = " It did not stop within --tfh-grace, and was killed." if result.killed else ""
        doing = f"\n  In progress: {', '.join(busy)}" if busy else ""
        lost = f"\n  Not in the state: {', '.join(result.unrecorded)}" if result.killed and result.unrecorded else ""
        return CommandTimeout(f"{what} was interrupted: {outcome.overdue}.{killed}{doing}{lost}", result, busy)
    if outcome.crash:
        others = [e for e in result.errors if not diagnostics.NO_ANSWER.search(e.summary)]
        besides = "".join(f"\n\n{error}" for error in others)
        return ProviderCrashed(f"{what} failed: {outcome.crash['description']}{besides}", result, outcome.crash)
    for said in map(diagnostics.lock_holder, result.errors):
        if said is not None:
            holder = {lock["ID"]: lock for lock in locks()}.get(said["ID"], said) if said.keys() == {"ID"} else said
            details = "".join(f"\n  {name}: {value}" for name, value in holder.items() if value)
            message = f"{what} failed: Error acquiring the state lock. Another command holds it.{details}"
            return StateLocked(message, result, holder)
    return TerraformError(f"{what} {ending(result)}.{explanation(result)}", result)
