"""Opens the journal entries of earlier formats."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_tfharness.journal.causes import LossReason
from pytest_tfharness.journal.evidence import Evidence, among, read_events, reported_id
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Owner, Tracked, observe
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.choices import BACKENDS
from pytest_tfharness.model.state import State

_SENTENCES = {
    "its creation started, and the provider died": LossReason.PROVIDER_DIED,
    "its creation started": LossReason.COMMAND_ENDED,
    "it ended without removing all that it created": LossReason.NO_RECEIPTS,
}


def from_format_1(old: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had one recipe for all named workspaces, and knew an object by the text "TYPE ID"."""
    if not old["ledgers"].keys() >= {intent["workspace"] for intent in old["intents"].values()}:
        raise ValueError("a command's workspace has no ledger")
    ledgers = [_ledger(name, ledger, old) for name, ledger in old["ledgers"].items()]
    if not ledgers and old["recipe"]:
        ledgers = [{"recipe": old["recipe"]}]
    kept = {name: value for name, value in old.items() if name not in ("recipe", "intents")}
    return {**kept, "ledgers": ledgers, "version": 2}


def from_format_2(old: Mapping[str, Any]) -> dict[str, Any]:
    """Format 2 listed the names to mock, and all else was real.

    What those real providers made must still be destroyed. Programs are not among them: the destroy-time provisioner
    of a mocked object would act on the real object of that name.
    """
    real = [address for address in old.get("providers", ()) if address not in old.get("mocked", ())]
    choices = [{"origin": "run", "mock": old["mock"], "real": [*real, BACKENDS]}] if old.get("mock") else []
    return {**old, "choices": choices, "version": 3}


def from_format_3(old: Mapping[str, Any]) -> dict[str, Any]:
    """Format 3 had other names for some fields, no place for each feature's own, and a sentence for each loss."""
    ledgers = [
        {
            **_with_inputs(ledger),
            "intents": {number: _intent(intent) for number, intent in ledger.get("intents", {}).items()},
            "dropped": list(map(_with_inputs, ledger.get("dropped", ()))),
            "unaccounted": _causes(ledger.get("unaccounted", {})),
        }
        for ledger in old.get("ledgers", ())
    ]
    losses = [
        {
            **_with_inputs(loss),
            "unrecorded": _causes(loss.get("unrecorded", {})),
            "own_state": loss.get("of_test", False),
        }
        for loss in old.get("losses", ())
    ]
    renamed: dict[str, Any] = {"applied_at": old.get("batch"), "ledgers": ledgers, "losses": losses, "features": {}}
    if unit := old.get("unit"):
        renamed["features"]["terragrunt"], renamed["wrapper"] = unit, "Terragrunt"
    if reuse := old.get("reuse"):
        renamed["kept_in"] = reuse["shelf"]
        renamed["features"]["reuse"] = {name: value for name, value in reuse.items() if name not in ("shelf", "rules")}
        if reuse.get("rules"):
            renamed["features"]["mocks"] = {"rules": reuse["rules"]}
    return {**old, **renamed, "version": 4}


def _intent(old: Mapping[str, Any]) -> dict[str, Any]:
    drop = old.get("drop")
    return {**_with_inputs(old), "known_ours": old.get("vouched", []), "drop": drop and _with_inputs(drop)}


def _with_inputs(holder: Mapping[str, Any]) -> dict[str, Any]:
    inputs = holder.get("recipe")
    if inputs:
        attachments = {"terragrunt": inputs["outputs"]} if inputs.get("outputs") else {}
        inputs = {**inputs, "has_applied": inputs.get("firm", False), "attachments": attachments}
    return {**holder, "inputs": inputs}


def _causes(sentences: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """Only the reasons that teardown goes by are told apart. Any other sentence is shown as it was."""
    causes = {}
    for name, sentence in sentences.items():
        text = sentence.removesuffix(", so its destroy-time provisioner could not be run")
        reason = next((found for start, found in _SENTENCES.items() if text.startswith(start)), LossReason.IN_WORDS)
        causes[name] = {"reason": reason, "detail": text, "provisioner_not_run": text != sentence}
    return causes


def _ledger(name: str, old: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    objects = [
        _tracked(address, known, "imported" if address in old["imported"] else "ours")
        for address, known in old["expected"].items()
    ]
    intents = {
        number: {
            **{field: intent[field] for field in ("command", "recipe", "started")},
            "imports": dict.fromkeys(map(without_keys, intent["imports"]), ""),
        }
        for number, intent in entry["intents"].items()
        if intent["workspace"] == name
    }
    return {
        **{field: old[field] for field in ("lineage", "serial", "unaccounted")},
        "workspace": name,
        "recipe": entry["recipe"],
        "intents": intents,
        "objects": objects,
        "released": [_tracked(address, known, "ours") for address, known in old["released"].items()],
        "unproven": True,
        "deposed_imports": old["deposed_imports"],
    }


def _tracked(address: str, known: str, owner: str) -> dict[str, Any]:
    kind, _, id = known.partition(" ")
    return {"address": address, "type": kind, "owner": owner, "id": "" if id == address else id}


def find_proof(ledger: Ledger, state: State, folder: Path, imports: dict[str, str], *, private: bool) -> None:
    """Format 1 took an object for ours unless it saw an import. Its commands' output says what they did create."""
    evidence = Evidence()
    for path in sorted(folder.glob("commands/*.out")):
        evidence.take_in(read_events(CommandOutput(folder, path.stem)))
    ids = {reported_id(event) for events in evidence.created.values() for event in events}

    def owner(was: Tracked) -> Owner:
        created = was.address in evidence.created or (was.id in ids and not among(imports, was.address))
        return (
            "doubtful"
            if was.owner == "ours" and not created and (not private or among(imports, was.address))
            else was.owner
        )

    ledger.objects = [replace(was, owner=owner(was)) for was in ledger.objects]
    # It tracked no deposed object, apart from the keys of those that were imported.
    for found in observe(state):
        if found.deposed and (private or found.address in evidence.created):
            ledger.objects.append(
                replace(found, owner="imported" if found.deposed in ledger.deposed_imports else "ours")
            )
    for intent in ledger.intents.values():
        intent.imports.update(imports)
    ledger.unproven, ledger.deposed_imports = False, []
