"""Keeps a native provider from creating blindly. The relay will see no call, so the apply's plan is checked first."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import msgspec

from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.model.addresses import respell
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.resource_types import facts_of, refusals
from pytest_tfharness.resource_types.attributes import is_unknown_at, text_at
from pytest_tfharness.resource_types.facts import Overwrite
from pytest_tfharness.resource_types.refusals import Refusal
from pytest_tfharness.supervisor.commands.plan_check import PlanCheck

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors.plan_looks import PlanLooks

Change = Mapping[str, Any]


def check_native_creates(check: PlanCheck) -> None:
    """Runs nothing unless a native provider has a type in use that overwrites. Raises `NotApplied`."""
    relaying, spec, context = check.launcher.relaying, check.command.spec, check.command.context
    if spec.name != "apply" or not spec.creates or spec.refresh_only:
        return
    overwrites, configuration = relaying.overwrites, check.providers.configuration
    native = relaying.natives(check.providers, spec, context.env)
    rows = {address: overwrites.rows_in_use(address, configuration) for address in native}
    # A plan from elsewhere may have any type.
    if not any(rows.values()) and not (spec.reads_other_files and overwrites.looks and native):
        return
    looks, remote = None, {address for address in rows if not all(row.file for row in rows[address].values())}
    plan = spec.planned_by if spec.saved_plan else spec
    if remote and plan:
        from pytest_tfharness.relay.interceptors.plan_looks import PlanLooks

        looks = PlanLooks(overwrites.guard(context.root))
        launcher = replace(check.launcher, relaying=relaying.aside(remote))
        command = msgspec.structs.replace(check.command, spec=plan)
        changes = replace(check, launcher=launcher, command=command, guards=[looks]).changes
    if not looks or spec.saved_plan:
        changes = check.changes
    creates = [change for change in changes if "create" in change["change"]["actions"]]
    if errors := NativeCreates(creates, native, overwrites.ours(), looks, check).errors():
        check.refuse(errors)


@dataclass
class NativeCreates:
    creates: Sequence[Change]
    # Why each provider runs natively.
    native: Mapping[str, str]
    ours: Ours
    looks: PlanLooks | None
    check: PlanCheck

    def errors(self) -> list[Diagnostic]:
        entry, errors = self.check.launcher.entry, []
        for change in self.creates:
            provider, kind = change["provider_name"], change["type"]
            if provider not in self.native or entry.is_mocked(provider, kind):
                continue
            if (row := facts_of(provider).overwrites.get(kind)) and (refusal := self._refusal(change, row)):
                errors.append(Diagnostic("error", refusal.summary, refusal.detail, respell(change["address"])))
        return errors

    def _refusal(self, change: Change, row: Overwrite) -> Refusal | None:
        provider, kind, planned = change["provider_name"], change["type"], change["change"].get("after") or {}
        why = self.native[provider]
        if row.file:
            return self._refusal_of_file(kind, text_at(planned, row.file), why)
        found = self.looks.refusals(provider, kind, planned) if self.looks else None
        if found is None:
            found = [] if self._has_parent(change, row) else [refusals.cannot_look(kind, why)]
        if self._is_parent_planned(change, row):
            found = [refusal for refusal in found if refusal.reason == "exists"]
        return next((refusals.not_known_yet(kind, why) if r.reason == "unknown" else r for r in found), None)

    def _refusal_of_file(self, kind: str, name: str, why: str) -> Refusal | None:
        if self.check.launcher.engine.image:
            # Of the host's files, a container can write only those of our workspaces.
            return None
        if not name:
            return refusals.not_known_yet(kind, why)
        theirs = self.ours.claim_file(kind, self.check.command.context.root, name)
        return refusals.file_exists(kind, theirs) if theirs else None

    def _has_parent(self, change: Change, row: Overwrite) -> bool:
        facts, planned = facts_of(change["provider_name"]), change["change"].get("after") or {}
        return any(
            all(text_at(planned, name) in ("", scope) for name, scope in scopes.items())
            for attribute, paths in row.parents.items()
            if (value := text_at(planned, attribute))
            for scopes in self.ours.parents(facts, paths, value)
        )

    def _is_parent_planned(self, change: Change, row: Overwrite) -> bool:
        """A plan does not say where an unknown value is from. It is taken to be from a parent that the plan creates."""
        for attribute, paths in row.parents.items():
            value = text_at(change["change"].get("after") or {}, attribute)
            unknown = is_unknown_at(change["change"].get("after_unknown"), attribute, lambda mark: mark is True)
            for kind, _, path in (path.partition(".") for path in paths):
                parents = [other["change"].get("after") or {} for other in self.creates if other["type"] == kind]
                if any(unknown or (value and text_at(parent, path) == value) for parent in parents):
                    return True
        return False
