"""A saved plan, read from `show -json`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Any

from pytest_tfharness.model.addresses import respell, without_keys
from pytest_tfharness.model.changes import Change, describe, differences, is_real, parse_change, sensitive_values
from pytest_tfharness.model.checks import Check, checks_in_plan
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.doubts import Doubt, in_doubt
from pytest_tfharness.model.errors import MissingKey, UsageError, suggest
from pytest_tfharness.model.ignoring import Ignore
from pytest_tfharness.model.plan_inputs import read_prior, read_variables, sensitive_variables
from pytest_tfharness.model.result import Result, TerraformError
from pytest_tfharness.model.secrets import ALL, Secrets
from pytest_tfharness.model.selection import NO_NAMES, Names, OneOrMore, chosen_actions, selected
from pytest_tfharness.model.snapshot import CopyPaths, Scrubber, snapshot_of
from pytest_tfharness.model.state import State, count


class Plan:
    """What an apply would do. One that failed, under `check=False`, raises when asked for its changes."""

    def __init__(
        self,
        stack: str,
        raw: Mapping[str, Any],
        result: Result,
        failure: TerraformError | None = None,
        known: Secrets = ALL,
        refresh_only: bool = False,
        copies: Sequence[CopyPaths] = (),
        doubts: Sequence[Doubt] = (),
        *,
        destroy: bool = False,
        refresh: bool = True,
        names: Names = NO_NAMES,
    ) -> None:
        self.result = result
        self._stack = stack
        self._raw = raw
        self._failure = failure
        self._secrets = known
        self._refresh_only = refresh_only
        self._copies = copies
        self._doubts = doubts
        self._destroy = destroy
        self._refresh = refresh
        self._names = names
        self._resources = _by_address(raw.get("resource_changes"), known)
        self._drifted = {
            address: change
            for address, change in _by_address(raw.get("resource_drift"), known).items()
            if any(is_real(before, after) for _, before, after in differences(change.before, change.after))
        }
        self._outputs = {
            name: parse_change(f"output.{name}", {"change": change}, known)
            for name, change in (raw.get("output_changes") or {}).items()
        }

    def _require_success(self) -> None:
        if self._failure:
            raise self._failure

    @property
    def ok(self) -> bool:
        return self._failure is None

    def __bool__(self) -> bool:
        return self.ok

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.result.diagnostics

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.result.warnings

    @property
    def checks(self) -> Mapping[str, Check]:
        """The results of checks, conditions and validations, by address."""
        return checks_in_plan(self._raw.get("checks") or ())

    @property
    def raw(self) -> Mapping[str, Any]:
        """The engine's JSON plan."""
        self._require_success()
        return self._raw

    @property
    def actions(self) -> dict[str, str]:
        """Address to "create", "update", "replace", "delete", "read" or "forget". No-ops are left out."""
        self._require_success()
        return {address: c.action for address, c in self._resources.items() if c.action != "no-op"}

    @property
    def moved(self) -> dict[str, str]:
        """Old address to new, for what `moved` blocks rename."""
        self._require_success()
        return {c.previous_address: c.address for c in self._resources.values() if c.previous_address}

    @property
    def drift(self) -> dict[str, str]:
        """Address to "update" or "delete", for what changed outside the engine."""
        self._require_success()
        if not self._refresh:
            raise UsageError(f'the plan for "{self._stack}" was made with refresh=False, so it cannot show drift.')
        return {address: change.action for address, change in self._drifted.items()}

    @property
    def outputs(self) -> dict[str, Any]:
        """The values that the outputs would have."""
        self._require_success()
        return {name: change.after for name, change in self._outputs.items() if change.action != "delete"}

    @property
    def empty(self) -> bool:
        """Whether applying it would change no resource and no output, and move and import nothing."""
        return not pending(self) and not (self._drifted and self._refresh_only)

    @property
    def variables(self) -> dict[str, Any]:
        """The root module's variables, defaults included, as the engine was given them."""
        return read_variables(self.raw, self._secrets)

    @cached_property
    def prior(self) -> State:
        """The refreshed state that the plan starts from, with the data sources that were read."""
        return read_prior(self.raw, self._secrets, self._names)

    def select(self, pattern: str = "*", *, type: OneOrMore = None, action: OneOrMore = None) -> Mapping[str, Change]:
        """The changes, no-ops included, of that `type` and `action` whose address matches `pattern`."""
        self._require_success()
        actions, types = chosen_actions(action), {address: change.type for address, change in self._resources.items()}
        found = (self._resources[address] for address in selected(pattern, type, types, self._names))
        return {change.address: change for change in found if change.action in actions}

    def snapshot(self, ignore: str | Iterable[str] = ()) -> dict[str, Any]:
        """What would change, as plain, sorted data with no secrets, paths of the copy or engine details."""
        # Reading these teaches us the secrets in them, which a change may hold without a mark.
        _ = self.variables, self.prior
        changes = [*self._resources.values(), *self._outputs.values()]
        sensitive = [sensitive_variables(self.raw), *map(sensitive_values, changes)]
        patterns, scrubber = Ignore(ignore), Scrubber(self._secrets, sensitive, self._copies)
        patterns.require_possible(attribute_names(self))
        data = snapshot_of(pending(self), patterns, scrubber)
        if self._refresh_only:
            # Applying such a plan does nothing but record the drift.
            return {"drift": snapshot_of(drifted(self), patterns, scrubber)["resources"], **data}
        return data

    def assert_no_replacements(self) -> None:
        if self.ok and self._destroy:
            raise self._cannot_fail("replace", "a plan to destroy only deletes")
        self._assert_none("replace", {"replace"})

    def assert_no_destroys(self) -> None:
        """A replacement destroys too."""
        self._assert_none("destroy", {"delete", "replace"})

    def _assert_none(self, verb: str, actions: set[str]) -> None:
        failure = ""
        if found := [change for change in pending(self) if change.action in actions and change.address in self]:
            what = count(len(found), "resource")
            failure = f'the plan for "{self._stack}" would {verb} {what}:{describe(found, self._secrets)}'
        conclude(self, failure, actions)
        if self._refresh_only:
            raise self._cannot_fail(verb, "a refresh-only plan changes no resource")
        if not any(change.mode == "managed" and change.before is not None for change in self._resources.values()):
            raise self._cannot_fail(verb, "it covers no resource that exists. Call apply() first")

    def _cannot_fail(self, verb: str, why: str) -> UsageError:
        return UsageError(f'the plan for "{self._stack}" could {verb} nothing, so this assertion cannot fail: {why}.')

    def __getitem__(self, address: str) -> Change:
        if address not in self:
            hint = suggest(str(address), self._resources)
            raise MissingKey(self._secrets.mask(f'the plan for "{self._stack}" has no resource {address}.{hint}'))
        return self._resources[address]

    def __contains__(self, address: object) -> bool:
        self._require_success()
        return address in self._resources

    def __iter__(self) -> Iterator[str]:
        self._require_success()
        return iter(self._resources)

    def __str__(self) -> str:
        return repr(self) + (describe(pending(self)) if self.ok else "")

    def __repr__(self) -> str:
        if not self.ok:
            return f'<Plan for "{self._stack}" that failed>'
        actions = list(self.actions.values())
        tally = ", ".join(f"{actions.count(action)} to {action}" for action in dict.fromkeys(actions))
        rest = "no changes" if self.empty else "only outputs, moves, imports or drift"
        return f'<Plan for "{self._stack}": {tally or rest}>'


def pending(plan: Plan) -> list[Change]:
    """Everything that makes a plan not empty, outputs last."""
    changes = [*(plan[address] for address in plan), *plan._outputs.values()]  # noqa: SLF001
    return [c for c in changes if c.action != "no-op" or c.previous_address or c.importing]


def conclude(
    plan: Plan, failure: str, actions: Set[str], about: Callable[[Change], bool] = lambda change: True
) -> None:
    """End an assertion that no resource has one of those actions. It fails too if only a guess says that none has."""
    stack, doubts, known = plan._stack, plan._doubts, plan._secrets  # noqa: SLF001
    guesses = in_doubt(filter(about, (plan[address] for address in plan)), doubts, actions)
    if guesses:
        failure += (
            "\nThat hangs on a guess:"
            if failure
            else f'the plan for "{stack}" proves nothing, since it hangs on a guess:'
        )
    if failure:
        raise AssertionError(failure + known.mask(guesses))


def attribute_names(plan: Plan) -> Iterator[str]:
    """Each output's address, and each `address.attribute` without keys."""
    yield from (change.address for change in plan._outputs.values())  # noqa: SLF001
    sides = [(address, side) for address in plan for side in (plan[address].before, plan[address].after)]
    for address, attributes in (*sides, *plan.prior.items(), *((c.address, c.before) for c in drifted(plan))):
        block = without_keys(address)
        yield from (f"{block}.{name}" for name in attributes or ())


def drifted(plan: Plan) -> list[Change]:
    return list(plan._drifted.values())  # noqa: SLF001


def _by_address(entries: list[Mapping[str, Any]] | None, known: Secrets) -> dict[str, Change]:
    changes = {}
    for entry in entries or ():
        if entry.get("mode") == "ephemeral":
            continue  # OpenTofu lists each ephemeral resource that it opens, which changes nothing.
        # A deposed object shares its address with the current one.
        deposed = f" (deposed object {entry['deposed']})" if entry.get("deposed") else ""
        address = respell(entry["address"]) + deposed
        changes[address] = parse_change(address, entry, known)
    return changes


def checked(plan: Plan) -> Plan:
    """Return the plan, or raise its error if it failed."""
    plan._require_success()  # noqa: SLF001
    return plan
