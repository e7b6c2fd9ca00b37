"""Keeps a workspace's commands from deleting what it did not create.

The relay refuses each such call. Where that would be too late, or the relay sees no call, the plan is checked first.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.journal.created import Creator
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.evidence import among
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.ownership import LOCATING, Owner, Tracked, mark_of
from pytest_tfharness.model.addresses import respell
from pytest_tfharness.model.state import State, stored_objects
from pytest_tfharness.relay.interceptors import Interceptor
from pytest_tfharness.relay.interceptors.delete_guard import DeleteGuard, ObjectKey, Owners, refusal
from pytest_tfharness.resource_types.attributes import Attributes
from pytest_tfharness.supervisor.commands.plan_check import PlanCheck


@dataclass
class Deletes:
    entry: Entry
    # All its commands share these, since one may wait for the lock and then find what another has made or imported.
    _owners: Owners = field(default_factory=Owners)

    def guard(self, ledger: Ledger, state: State, check: PlanCheck, *, relayed: bool) -> DeleteGuard:
        """For a command that is about to work on `state`. It is `relayed` if all its providers are.

        Raises `NotApplied`.
        """
        ours = self._keys(state, [found for found in ledger.objects if found.owner in self._ours])
        self._owners.ours |= ours
        self._owners.theirs |= self._keys(state, [found for found in ledger.objects if found.owner not in self._ours])
        approved: Collection[ObjectKey] = ()
        if check.job.teardown:
            # It checks its own plans.
            approved = ours
        elif check.command.spec.name == "apply" and self._needs_plan(ledger, ours, check, relayed=relayed):
            approved = self._check(ledger, check)
        return DeleteGuard(self._owners, self.entry.is_mocked, approved, self.entry.destroy_imported)

    @staticmethod
    def lifter(workspace: Creator) -> Interceptor:
        """Lifts the protections on what the workspace has created. Only teardown does, as no user's command would."""
        from pytest_tfharness.relay.interceptors.protection_lifter import ProtectionLifter

        created: dict[str, list[Attributes]] = {}

        def is_ours(kind: str, prior: Attributes) -> bool:
            if kind not in created:
                created[kind] = [each.attributes for each in workspace.created({kind})]
            # A refresh may have filled in an attribute that the state lacks.
            return any(all(prior.get(name) == it[name] for name in LOCATING if it.get(name)) for it in created[kind])

        return ProtectionLifter(is_ours)

    @property
    def _ours(self) -> tuple[Owner, ...]:
        return ("ours", "imported") if self.entry.destroy_imported else ("ours",)

    def _keys(self, state: State, objects: Collection[Tracked]) -> set[ObjectKey]:
        marks, mocked = {(found.type, found.mark) for found in objects}, self.entry.is_mocked
        stored = (
            (block["type"], instance.get("attributes") or {})
            for _, block, instance in (stored_objects(state) if marks else ())
            if not mocked(block.get("provider", '""').split('"')[1], block["type"])
        )
        return {ObjectKey.of(type, values) for type, values in stored if (type, mark_of(values)) in marks}

    def _needs_plan(self, ledger: Ledger, ours: set[ObjectKey], check: PlanCheck, *, relayed: bool) -> bool:
        spec, configuration = check.command.spec, check.providers.configuration
        if spec.refresh_only:
            return False
        may_import = bool(ledger.intents[check.command.number].imports) and not self.entry.destroy_imported
        holds_others = any(found.owner not in self._ours for found in ledger.objects)
        # The relay cannot tell one of ours from its namesake, nor from an import of that very object.
        if ours & self._owners.theirs or (may_import and ledger.left_the_state()) or spec.reads_other_files:
            return True
        # The engine runs provisioners before it calls the provider, and deletes a `terraform_data` by itself.
        unseen = not relayed or bool(configuration.destroy_provisioners) or "terraform_data" in configuration.words
        unseen |= any(found.type == "terraform_data" for found in ledger.objects) or bool(spec.saved_plan)
        return unseen and (may_import or holds_others)

    def _check(self, ledger: Ledger, check: PlanCheck) -> set[ObjectKey]:
        """Returns the objects that the plan deletes, which are all ours."""
        deleted = [change for change in check.changes if "delete" in change["change"]["actions"]]
        keys = [ObjectKey.of(change["type"], change["change"]["before"] or {}) for change in deleted]
        errors = [
            refusal(str(key), respell(change["address"]))
            for change, key in zip(deleted, keys, strict=True)
            if not self.entry.is_mocked(change["provider_name"], change["type"])
            and not set(self._possible_owners(change, ledger, check)) <= set(self._ours)
        ]
        if errors:
            check.refuse(errors)
        return set(keys)

    def _possible_owners(self, change: Mapping[str, Any], ledger: Ledger, check: PlanCheck) -> Iterator[Owner]:
        mark = mark_of(change["change"]["before"] or {})
        if "importing" in change["change"]:
            returns = any((was.type, was.mark) == (change["type"], mark) for was in ledger.left_the_state())
            yield "ours" if returns else "imported"
            return
        place = (respell(change.get("previous_address", change["address"])), change.get("deposed", ""))
        held = [found for found in ledger.objects if (found.address, found.deposed) == place]
        if check.command.spec.reads_other_files:
            held = [found for found in held if found.mark == mark]
        yield from (found.owner for found in held)
        if not held:
            # A command that overlaps with this one is accounted for only when both have ended.
            others = [intent for number, intent in ledger.intents.items() if number != check.command.number]
            created = others and not any(among(intent.imports, place[0]) for intent in others)
            yield "ours" if created else "imported" if check.command.spec.reads_other_files else "doubtful"
