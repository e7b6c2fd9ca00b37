"""What a module's author asserts about its whole life: idempotence, drift, import, and expected failures."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from pytest_tfharness.model.addresses import attribute_path, covers, without_keys
from pytest_tfharness.model.changes import describe, differences, is_real
from pytest_tfharness.model.checks import Check
from pytest_tfharness.model.diagnostics import Diagnostic, render
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.ignoring import Expressions, Ignore, not_ignored
from pytest_tfharness.model.plan import Plan, attribute_names, conclude, drifted, pending
from pytest_tfharness.model.result import Result, TerraformError, asked_for
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.state import Resource, count
from pytest_tfharness.model.values import UNKNOWN
from pytest_tfharness.workspace.state_handle import StateHandle

_CHANGING = {"update", "replace", "delete"}
_INITIALISING = ("init", "get")


def assert_nothing_pending(stack: str, plan: Plan, ignore: Ignore, known: Secrets) -> None:
    # A `check` block's data source is read at every apply. Any other read comes with the change that delays it.
    left = not_ignored((change for change in pending(plan) if change.action != "read"), ignore, Expressions(plan.raw))
    resources = [change for change in left.changes if change.address in plan]
    failure = ""
    if left.changes:
        what = count(len(resources), "resource") if resources else count(len(left.changes), "output")
        details = describe(resources or left.changes, known, paths=left.paths)
        failure = f'a second apply of "{stack}" would change {what}:{details}{_unused(ignore, known)}'
    conclude(plan, failure, _CHANGING, lambda change: change.action == "no-op" or change in resources)
    ignore.require_possible(attribute_names(plan))


def assert_nothing_drifted(stack: str, plan: Plan, ignore: Ignore, known: Secrets) -> None:
    left = not_ignored(drifted(plan), ignore, Expressions(plan.raw))
    if left.changes:
        what = count(len(left.changes), "resource")
        details = describe(left.changes, known, only_real=True, paths=left.paths)
        raise AssertionError(f'{what} of "{stack}" changed outside the engine:{details}{_unused(ignore, known)}')
    ignore.require_possible(attribute_names(plan))


def _unused(ignore: Ignore, known: Secrets) -> str:
    if not ignore.unused:
        return ""
    return known.mask(
        f"\n  In ignore=, {', '.join(map(repr, ignore.unused))} hid nothing."
        '\n  A pattern is an address and an attribute, such as "*.tags" or "output.name". It hides no create or delete.'
    )


@dataclass
class ExpectedFailure:
    """Once the block has ended: the error that it raised, and the diagnostics that matched."""

    error: TerraformError | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)


def expect_failure(
    stack: str, match: str | None, address: str | None, checks: Callable[[], Iterable[Check]], state: StateHandle
) -> contextlib.AbstractContextManager[ExpectedFailure]:
    pattern = compiled(match or "", "match")
    wanted = "".join([f" at {address}" if address else "", f" matching {match!r}" if match else ""])
    entered = False

    @contextlib.contextmanager
    def block() -> Iterator[ExpectedFailure]:
        nonlocal entered
        entered, expected = True, ExpectedFailure()
        try:
            yield expected
        except TerraformError as error:
            expected.error = error
        else:
            raise AssertionError(f'expected "{stack}" to fail{wanted}, but it succeeded')
        if instead := _beside_the_point(expected.error, state.id, described=bool(wanted)):
            raise AssertionError(f'expected "{stack}" to fail{wanted}, but {instead}:\n\n{expected.error}')
        errors = expected.error.result.errors
        found = [error for error in errors if pattern.search(f"{error.summary}\n{error.detail}")]
        if address:
            found = [error for error in found if error.address and covers(address, error.address)] or _by_check(
                found, address, checks
            )
        if not found:
            actual = "\n\n".join(render(error, state.secrets) for error in errors) or expected.error
            raise AssertionError(f'expected "{stack}" to fail{wanted}, but it failed with:\n\n{actual}')
        expected.diagnostics = found

    unused = "expect_failure() was never entered, so it checked nothing.\n  Write `with ws.expect_failure(...):`."
    state.session.must_use(lambda: None if entered else unused)
    return block()


def _beside_the_point(error: TerraformError, workspace: str, *, described: bool) -> str | None:
    """Why the error does not show that the stack refused the command. `described` says that the test said which."""
    result = error.result
    owner, command = asked_for(result)
    if owner not in (workspace, ""):
        return "the command that failed was another stack's"
    if result.command[0] in _INITIALISING and command not in _INITIALISING:
        return f"it could not be initialised, so its {command} never ran. To expect that, call ws.init() in the block"
    if not described and (type(error) is not TerraformError or result.interrupted or result.killed):
        return "its command was cut short"
    return None


def _by_check(errors: list[Diagnostic], address: str, checks: Callable[[], Iterable[Check]]) -> list[Diagnostic]:
    """A diagnostic does not say which instance of a module or resource failed. The check results do."""
    possible = [error for error in errors if error.address in (None, without_keys(address))]
    failed = (
        [check for check in checks() if check.status == "fail" and covers(address, check.address)] if possible else []
    )
    return [e for e in possible if any(message in e.detail for check in failed for message in check.messages)]


def compiled(pattern: str, argument: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(f"{argument}= takes a regular expression, and {pattern!r} is not one: {error}.") from None


def id_to_import(resource: Resource, given: str | None) -> str:
    if given is None and not resource.get("id"):
        raise UsageError(f"{resource.address} has no id attribute. Give assert_importable() the id to import.")
    return str(resource["id"] if given is None else given)


def assert_imported(address: str, import_id: str, imported: Result, known: Secrets) -> None:
    if not imported.ok:
        why = "\n\n".join(render(error, known) for error in imported.errors) or imported.stderr
        raise AssertionError(known.mask(f"{address} cannot be imported with the id {json.dumps(import_id)}:\n\n{why}"))


def assert_import_matches(address: str, import_id: str, plan: Plan, ignore: Sequence[str], known: Secrets) -> None:
    def ignored(path: str) -> bool:
        return any(path == name or path.startswith((f"{name}.", f"{name}[")) for name in ignore)

    change = plan[address]
    attributes = {*(change.before or ()), *(change.after or ())}
    if unknown := [name for name in ignore if re.split(r"[.\[]", name)[0] not in attributes]:
        raise UsageError(f'in ignore=, "{unknown[0]}" is no attribute of {address}.{suggest(unknown[0], attributes)}')
    found = list(differences(change.before, change.after))
    # What the provider will compute afresh follows from the other differences, if there are any.
    causes = [difference for difference in found if difference[2] is not UNKNOWN] or found
    differing = [attribute_path(at) for at, before, after in causes if is_real(before, after)]
    differing += [attribute_path(tuple(path)) for path in change.replace_paths]
    failure = ""
    if change.action != "no-op" and not all(map(ignored, differing)):
        failure = known.mask(
            f"imported with the id {json.dumps(import_id)}, {address} does not match its configuration:"
        )
        failure += describe([change], known, only_real=True)
    conclude(plan, failure, _CHANGING, lambda other: other is change)
