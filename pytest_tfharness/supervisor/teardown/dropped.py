"""Puts what the test dropped from a state back into it, so that the engine destroys it with the rest."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_tfharness.journal.evidence import among
from pytest_tfharness.journal.ledger import Drop, Ledger
from pytest_tfharness.journal.ownership import Tracked
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.state import edited_state, parse_state, stored_objects
from pytest_tfharness.supervisor.teardown.teardown_commands import TeardownCommands


def put_back_with_the_rest(commands: TeardownCommands, ledger: Ledger) -> None:
    """One destroy finds the right order. It serves each object that needs nothing of its own configuration."""
    providers = {found.provider for found in ledger.objects if found.owner == "ours"}
    for drop in list(ledger.dropped):
        plain = [was for was in drop.objects if was.provider in providers and not among(drop.provisioned, was.address)]
        _put_back(commands, ledger, drop, drop.objects if drop.inputs.same_as(commands.inputs) else plain)


def put_back_alone(commands: TeardownCommands, ledger: Ledger, drop: Drop) -> None:
    """For a state that holds nothing of ours any more. Raises HarnessError if it can take none of these."""
    wanted = {was.address for was in drop.objects}
    if imported := sorted(wanted & set(ledger.addresses("imported"))):
        commands.must("state", "rm", "-no-color", *imported)
    if not _put_back(commands, ledger, drop, drop.objects):
        raise HarnessError(f"the test dropped {min(wanted)} from the state, and another object now has its address.")


def _put_back(commands: TeardownCommands, ledger: Ledger, drop: Drop, objects: Sequence[Tracked]) -> bool:
    """Says whether any object went back. Each becomes the current one at its address, if that is free."""
    file = commands.workspace.folder / drop.state
    taken = {found.address for found in ledger.objects}
    returning = {was.address: was for was in objects if was.address not in taken}
    if not returning:
        return False
    blocks = [
        {**block, "instances": [{name: value for name, value in instance.items() if name != "deposed"}]}
        for address, block, instance in stored_objects(parse_state(file.read_bytes(), str(file)))
        if address in returning and returning[address].deposed == instance.get("deposed", "")
    ]
    before = sum(len(each.objects) for each in ledger.dropped)
    commands.push(edited_state(commands.state(), adding=blocks), known_ours=list(returning))
    return sum(len(each.objects) for each in ledger.dropped) < before
