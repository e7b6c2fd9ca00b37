"""Destroys what one command created and no state recorded, from its receipts."""

from __future__ import annotations

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_tfharness.journal import losses
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.entry import Loss
from pytest_tfharness.journal.evidence import among, read_events
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.receipts import Receipt, read_receipts
from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import parts_of, resource_type
from pytest_tfharness.model.notes import LEFT_BEHIND
from pytest_tfharness.model.state import State, edited_state
from pytest_tfharness.relay.records import Target
from pytest_tfharness.supervisor.teardown.teardown_commands import TeardownCommands

_NO_CONFIGURATION = "the provider configuration that made it cannot be worked out again"


class Recovery:
    """A provider's own delete needs no address. The engine is used only for what a provider cannot do alone."""

    def __init__(self, commands: TeardownCommands, loss: Loss) -> None:
        self._commands = commands
        self._loss = loss
        self._output = CommandOutput(commands.workspace.folder, loss.command)
        self._receipts = read_receipts(self._output.receipts)
        self._configurations = commands.workspace.relaying.configurations
        # Why each receipt that is still open could not be closed, by its number.
        self._failures: dict[int, str] = {}
        # The addresses that `put_back` has returned to the state.
        self.returned: list[str] = []

    @property
    def open(self) -> list[Receipt]:
        closed = set(self._loss.closed)
        return [receipt for receipt in self._receipts.surviving if receipt.number not in closed]

    def close_updates(self, state: State, ours: Collection[str]) -> None:
        """An object that was only updated is not lost, unless the state can no longer find it."""
        updates = [receipt for receipt in self.open if receipt.earlier]
        self._loss.closed += [receipt.number for receipt in updates if not losses.out_of_reach(state, receipt, ours)]

    def put_back(self, state: State, provisioned: Collection[str]) -> None:
        """Return objects to the state, if one has a destroy-time provisioner or its provider's configuration is gone.

        The engine then works both out from the address. An object goes back only if all before it do, since its
        provider block may read any of those.
        """
        lost = sorted((receipt for receipt in self.open if not receipt.earlier), key=lambda receipt: receipt.ended)
        if all(map(self._configurations.knows, lost)) and not any(among(provisioned, a) for a in self._loss.unrecorded):
            return
        addresses = losses.addresses_of(lost, read_events(self._output), self._loss.unrecorded)
        homeless = [
            r for r in lost if r.number not in addresses or addresses[r.number] in state or not losses.values_of(r)
        ]
        first = min((receipt.ended for receipt in homeless), default=float("inf"))
        returning = {addresses[r.number]: r for r in lost if r not in homeless and r.started < first}
        if returning:
            blocks = [_as_block(address, receipt) for address, receipt in returning.items()]
            self._commands.push(edited_state(state, adding=blocks), known_ours=list(returning))
            self.returned += returning
            self._loss.closed += [receipt.number for receipt in returning.values()]
            self._loss.unrecorded = {a: why for a, why in self._loss.unrecorded.items() if a not in returning}

    def delete(self) -> None:
        """Last created first. A provider's refusal stops it, since a later try may need what came before."""
        commands, workspace = self._commands, self._commands.workspace
        # What a mock made exists nowhere, and the real provider could take it for something that does.
        self._loss.closed += [r.number for r in self.open if workspace.entry.is_mocked(r.provider, r.type)]
        if not self.open:
            return
        commands.enter()
        if not all(map(self._configurations.knows, self.open)):
            # The supervisor that saw them is gone.
            commands.configure_providers(self._loss)
        providers = commands.providers()
        targets = {p.address: Target(p.address, binary=p.binary) for p in providers.selection.packages if p.binary}
        targets.update({address: Target(address, attach=entry) for address, entry in providers.attached.items()})
        self._failures = {}
        for wave in losses.waves(self.open):
            for receipt in wave:
                secrets.ALL.learn_named(losses.values_of(receipt))
                if not self._configurations.knows(receipt) or receipt.provider not in targets:
                    self._failures[receipt.number] = _NO_CONFIGURATION
            possible = [receipt for receipt in wave if receipt.number not in self._failures]
            for provider in dict.fromkeys(receipt.provider for receipt in possible):
                self._delete([receipt for receipt in possible if receipt.provider == provider], targets[provider])
            workspace.command_journal.save()
            if any(receipt.number in self._failures for receipt in possible) and not self._loss.forgiven:
                return

    def _delete(self, receipts: Sequence[Receipt], target: Target) -> None:
        workspace, context, job = self._commands.workspace, self._commands.context, self._commands.job
        answers = workspace.run.relay().delete(
            receipts,
            workspace.isolation.for_provider(target, context.env),
            self._configurations,
            cwd=context.root,
            env=workspace.launcher.environment(context),
            timeout=job.time_left,
            stop=job.stopping,
            later=self.open,
        )
        self._loss.closed += [number for number, error in answers.items() if error is None]
        self._failures.update({number: error for number, error in answers.items() if error is not None})

    def conclude(self, provisioned: Collection[str]) -> bool:
        """Leave in the loss only what may still exist, each with its reason. Says whether that is nothing."""
        loss, receipts = self._loss, self._receipts
        left: dict[str, LossCause] = {}
        addresses = losses.addresses_of(self.open, read_events(self._output), loss.unrecorded)
        for receipt in self.open:
            id = losses.values_of(receipt).get("id") or f"number {receipt.number}"
            why = self._failures.get(receipt.number, "teardown stopped before it came to this one")
            name = addresses.get(receipt.number, f"{receipt.type} ({id})")
            left[name] = LossCause(LossReason.NOT_DELETED, f"{receipt.type} {id}", why)
            if {"*", name} & set(loss.forgiven):
                self._commands.note(
                    f"{name} is no longer reported, although it may still exist. {left[name]}", LEFT_BEHIND
                )
        for address, cause in loss.unrecorded.items():
            if address not in left and (still := self._still_unaccounted(address, cause, provisioned)):
                left[address] = still
        for kind in receipts.unanswered.keys() - set(map(resource_type, [*left, *loss.forgiven])):
            left[kind] = LossCause(LossReason.NEVER_REPORTED)
        if receipts.damage:
            left["receipts"] = LossCause(LossReason.DAMAGED_RECEIPTS, detail=receipts.damage)
        loss.unrecorded = left
        return not loss.reported()

    def _still_unaccounted(self, address: str, cause: LossCause, provisioned: Collection[str]) -> LossCause | None:
        kind, receipts = resource_type(address), self._receipts
        if cause.reason is LossReason.NO_RECEIPTS:
            return cause
        if "(" in address.partition("[")[0] or not kind:
            return None  # An earlier teardown gave this name to something that `conclude` looks at afresh.
        if among(provisioned, address) and (cause.create_ended or kind not in receipts.types):
            return replace(cause, provisioner_not_run=True)
        if kind == "terraform_data":
            return None  # It is nothing but its entry in the state.
        return cause if kind not in receipts.types or (receipts.unanswered[kind] and not cause.create_ended) else None


def _as_block(address: str, receipt: Receipt) -> Mapping[str, Any]:
    """The engine takes the provider configuration from the resource's block, whatever the state says."""
    module, name, key = parts_of(address)
    instance = {
        "index_key": key,
        "status": "tainted" if receipt.tainted else None,
        "schema_version": receipt.schema_version,
        "attributes": losses.values_of(receipt),
        "private": base64.b64encode(receipt.private).decode() or None,
    }
    block = {"module": module or None, "mode": "managed", "type": receipt.type, "name": name}
    block["provider"] = f'provider["{receipt.provider}"]'
    return {**_present(block), "instances": [_present(instance)]}


def _present(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
