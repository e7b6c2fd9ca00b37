"""Turns a finished process into a `Result`, in the user's own terms, and into the right kind of error."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pytest_tfharness.config.configuration import installed_modules, read_configuration
from pytest_tfharness.config.files import as_file_name, data_folder
from pytest_tfharness.config.syntax import as_written
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec, subcommand
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.addresses import respell
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import Event, in_progress, parse_events
from pytest_tfharness.model.result import (
    CommandTimeout,
    ProviderCrashed,
    Result,
    StateLocked,
    TerraformError,
    ending,
    explanation,
)
from pytest_tfharness.model.run_results import is_interrupt, read_runs
from pytest_tfharness.model.values import json_document
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import InspectServer
from pytest_tfharness.workspace.state_handle import StateHandle
from pytest_tfharness.workspace.working_copy import WorkingCopy

_BLOCK = re.compile(r'(resource|data|ephemeral|output|check|variable) "([^"]+)"(?: "([^"]+)")?')
_VALIDATION = re.compile(r"checked by the validation rule at\s+(.+?):(\d+),")
# For a value of the wrong type, the engine points at where the value was given, and only its text has the variable.
_UNSUITABLE = re.compile(
    r'(?:The given value is not suitable|Unsuitable value) for ((?:module\.[\w-]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*'
    r"var\.[\w-]+)"
)


def read_result(copy: WorkingCopy, folder: Path, outcome: Outcome) -> Result:
    """`folder` is the workspace's, which holds the command's output."""
    output = CommandOutput(folder, outcome.number)
    spec = CommandSpec.parse(outcome.args)
    stdout, stderr = outcome.output or output.for_result(spec)
    events = parse_events(stdout.content)
    out, err = stdout.content.decode("utf-8", "replace"), stderr.decode("utf-8", "replace")
    found = diagnostics_in(copy, events)
    if outcome.args[0] == "validate" and (document := json_document(out, "diagnostics")):
        found = [_localise(copy, diagnostics.from_json(fields)) for fields in json.loads(document)["diagnostics"]]
    if not outcome.ok and not any(diagnostic.severity == "error" for diagnostic in found):
        found += [_localise(copy, diagnostic) for diagnostic in diagnostics.from_text(err)]
    found += [_localise(copy, error) for error in outcome.errors]
    return Result(
        command=tuple(outcome.args),
        exit_code=outcome.exit_code or int(bool(outcome.errors)),
        started=outcome.started,
        duration=outcome.duration,
        # Someone else can interrupt the engine too, and `test` then exits with 0.
        interrupted=outcome.interrupted or (spec.has_own_state and any(map(is_interrupt, events))),
        killed=outcome.killed,
        stdout=out,
        stderr=err,
        events=events,
        diagnostics=found,
        unrecorded=outcome.unrecorded,
        omitted_lines=stdout.omitted_lines,
        stdout_file=output.stdout if stdout.omitted_lines and not outcome.output else None,
        runs=read_runs(events, found),
    )


def diagnostics_in(copy: WorkingCopy, events: Iterable[Event]) -> list[Diagnostic]:
    return [_localise(copy, found) for found in diagnostics.from_events(events)]


def error_for(
    stack: str, outcome: Outcome, result: Result, state: StateHandle, more_advice: Iterable[str] = ()
) -> TerraformError | None:
    if result.ok:
        return None
    what, known = f'{subcommand(outcome.args) or "the command"} of stack "{stack}"', state.secrets
    if outcome.overdue:
        before_the_stop = [e for e in result.events if e.type != "apply_errored"]
        stop = next((i for i, e in enumerate(before_the_stop) if is_interrupt(e)), None)
        busy = in_progress(before_the_stop[:stop])
        killed = " It did not stop within --tfh-grace, and was killed." if result.killed else ""
        doing = f"\n  In progress: {', '.join(busy)}" if busy else ""
        lost = f"\n  Not in the state: {', '.join(result.unrecorded)}" if result.killed and result.unrecorded else ""
        message = f"{what} was interrupted: {outcome.overdue}.{killed}{doing}{lost}"
        return CommandTimeout(known.mask(message), result, busy)
    if outcome.crash:
        others = [e for e in result.errors if not diagnostics.NO_ANSWER.search(e.summary)]
        besides = "".join(f"\n\n{diagnostics.render(error, known)}" for error in others)
        message = f"{what} failed: {outcome.crash['description']}{besides}"
        return ProviderCrashed(known.mask(message), result, outcome.crash)
    for holder in map(diagnostics.lock_holder, result.errors):
        if holder is not None:
            if holder.keys() == {"ID"} and state.server:
                # Our own server knows more of the lock than some engines say.
                locks = [request.lock for request in state.client.ask(InspectServer(state.server)).requests]
                holder = next((lock for lock in locks if lock and lock["ID"] == holder["ID"]), holder)
            details = "".join(f"\n  {name}: {value}" for name, value in holder.items() if value)
            message = f"{what} failed: Error acquiring the state lock. Another command holds it.{details}"
            return StateLocked(known.mask(message), result, holder)
    advice = "".join(f"\n\n{text}" for text in [outcome.cut_off, *outcome.advice, *more_advice] if text)
    return TerraformError(known.mask(f"{what} {ending(result)}.{explanation(result, known)}{advice}"), result)


def _localise(copy: WorkingCopy, diagnostic: Diagnostic) -> Diagnostic:
    code, detail, shown = as_written(diagnostic.code), as_written(diagnostic.detail), map(as_written, diagnostic.values)
    diagnostic = replace(diagnostic, code=code, detail=detail, values=tuple(shown))
    address, file = diagnostic.address or _declaration(copy, diagnostic), diagnostic.file
    if file and not file.startswith("<"):
        path = _in_copy(copy, file)
        if path.parent.name == "variables" and path not in copy.aliases and file.endswith(".tfvars.json"):
            # The file that carries `vars=` is ours, and means nothing to the user. A rule that it broke does.
            rule = _VALIDATION.search(diagnostic.detail)
            place, line = (str(copy.origin(_in_copy(copy, rule[1]))), int(rule[2])) if rule else (None, None)
            return replace(diagnostic, address=address, file=place, line=line, code="")
        file = str(copy.origin(path))
    return replace(diagnostic, address=address, file=file, detail=copy.staged.in_users_terms(diagnostic.detail))


def _in_copy(copy: WorkingCopy, file: str) -> Path:
    return Path(os.path.normpath(copy.root / as_file_name(file)))


def _declaration(copy: WorkingCopy, diagnostic: Diagnostic) -> str | None:
    """The engine gives no address for a failed validation or condition; its place in the source does."""
    if unsuitable := _UNSUITABLE.match(diagnostic.detail):
        return respell(unsuitable[1])
    if rule := _VALIDATION.search(diagnostic.detail):
        file = _in_copy(copy, rule[1])
        local = _variable_at(copy, file, int(rule[2]))
    elif diagnostic.file and (block := _BLOCK.match(diagnostic.context or "")):
        file = _in_copy(copy, diagnostic.file)
        kind = {"resource": None, "variable": "var"}.get(block[1], block[1])
        local = ".".join(filter(None, (kind, block[2], block[3])))
    else:
        return None
    installed = {"": ".", **installed_modules(data_folder(copy.root, copy.environment()))}
    modules = [key for key, folder in installed.items() if Path(os.path.normpath(copy.root / folder)) == file.parent]
    # A test file's helper may be a module that the stack calls too.
    modules = [key for key in modules if not key.startswith("test.")] or modules
    if not local or len(modules) != 1:
        return None
    return "".join(f"module.{name}." for name in modules[0].split(".") if name) + local


def _variable_at(copy: WorkingCopy, file: Path, line: int) -> str | None:
    with swallowed(UsageError, ValueError):
        declared = read_configuration(file.parent, tofu=is_tofu(copy.engine)).variables.values()
        above = [(found.line, found.name) for found in declared if found.file == file.name and found.line <= line]
        return f"var.{max(above)[1]}"
    return None
