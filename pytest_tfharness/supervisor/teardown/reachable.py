"""Empties a state of what its providers are shown to reach. The rest stays on record, for a sweep that can reach it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.evidence import among
from pytest_tfharness.journal.findings import Finding
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.notes import LEFT_BEHIND
from pytest_tfharness.model.state import State, stored_objects
from pytest_tfharness.supervisor.commands.settings_checks import Survey
from pytest_tfharness.supervisor.job import Stopped
from pytest_tfharness.supervisor.teardown.destroyer import Destroyer
from pytest_tfharness.supervisor.teardown.teardown_commands import TeardownCommands

_UNCHECKED = (
    "Nothing with a destroy-time provisioner was destroyed, since the provisioner might act on another account."
    " These settings are not shown to be as they were: {changes}."
)


def empty_within_reach(commands: TeardownCommands, ledger: Ledger, destroyer: Destroyer) -> None:
    """Raises HarnessError, with the reason, if something of ours is left."""
    workspace, changes = commands.workspace, commands.workspace.history.presumed
    if not workspace.settings_checks.holds_remote_objects(ledger):
        destroyer.empty()
        return
    survey, unreached, is_blind = Survey(workspace.settings_checks, ledger, changes), {}, False
    # Only the relay knows of the files that a provider's block names, and those may have changed since the run.
    if changes or workspace.reopening:
        _make(survey, commands)
        unreached = _without_forgiven(commands, ledger, survey.unreached(commands.state()))
        is_blind = bool(changes) and not survey.is_complete and not survey.reaches_any(commands.state())
    patterns = commands.enter().destroy_provisioners if unreached or is_blind else ()
    provisioned = [address for address in ledger.addresses("ours") if among(patterns, address)]
    try:
        if not unreached and not provisioned:
            destroyer.empty()
            return
        # A refresh would have the engine forget what a native provider does not find.
        destroyer.remove(_free_of(commands.state(), ledger, [*unreached, *provisioned]), refresh=False)
        if provisioned:
            doubts = [finding.changed for finding in unreached.values()] or [", ".join(map(str, changes))]
            raise HarnessError(_UNCHECKED.format(changes=doubts[0]))
    finally:
        # A state that cannot be read must not hide why the destroy failed.
        with swallowed(HarnessError):
            left = survey.unreached(commands.state()) if ledger.addresses("ours") else {}
            ledger.unreached = {address: str(finding) for address, finding in left.items()}


def look_at_state(commands: TeardownCommands, ledger: Ledger) -> None:
    """Before a delete from a receipt. What the providers find of the state can show that they are aimed elsewhere."""
    checks = commands.workspace.settings_checks
    if (changes := checks.history.presumed) and checks.holds_remote_objects(ledger):
        _make(Survey(checks, ledger, changes), commands)


def _make(survey: Survey, commands: TeardownCommands) -> None:
    try:
        survey.make(commands.job, commands.context, commands.providers(), ["-destroy"])
    except Stopped:
        raise HarnessError("teardown was stopped.") from None


def _without_forgiven(
    commands: TeardownCommands, ledger: Ledger, unreached: Mapping[str, Finding]
) -> dict[str, Finding]:
    """Takes out of the state what an earlier teardown has named, and the user has since said to be gone."""
    if forgiven := [address for address in unreached if address in ledger.forgiven]:
        commands.must("state", "rm", "-no-color", *forgiven)
        ledger.released = [was for was in ledger.released if was.address not in forgiven]
        for address in forgiven:
            commands.note(
                f"{address} is no longer reported, although it may still exist: {unreached[address]}", LEFT_BEHIND
            )
    # The user's word on an object that has now been found must not hold for a later sweep.
    ledger.forgiven = [address for address in ledger.forgiven if address not in ledger.unreached]
    return {address: finding for address, finding in unreached.items() if address not in forgiven}


def _free_of(state: State, ledger: Ledger, staying: Collection[str]) -> list[str]:
    """The objects of ours that can go while those stay. A destroy takes along whatever depends on its targets."""
    depends_on: dict[str, set[str]] = {}
    for found in stored_objects(state):
        depends_on.setdefault(without_keys(found.address), set()).update(found.instance.get("dependencies", ()))
    needed: set[str] = set()
    waiting = list(map(without_keys, staying))
    for block in waiting:
        waiting += depends_on.get(block, set()) - needed
        needed |= depends_on.get(block, set())
    return [a for a in ledger.addresses("ours") if a not in staying and without_keys(a) not in needed]
