"""Has the engine destroy the objects in one state that are ours, and no others."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.created import provider_of
from pytest_tfharness.journal.evidence import among
from pytest_tfharness.journal.ledger import Drop, Ledger
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked, observe
from pytest_tfharness.model import values
from pytest_tfharness.model.addresses import is_data, without_keys, without_last_key
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.notes import LEFT_BEHIND
from pytest_tfharness.model.state import State, edited_state, parse_state, stored_objects
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import in_force, without
from pytest_tfharness.supervisor.teardown.teardown_commands import TeardownCommands

_MACHINE_READABLE = ("-input=false", "-json")
# Each attempt's flags, and the pauses before it. Without a refresh, a read that now fails is no obstacle.
_ATTEMPTS: list[tuple[int, list[str]]] = [(0, []), (1, []), (3, ["-refresh=false"])]


class Destroyer:
    def __init__(self, commands: TeardownCommands, ledger: Ledger, configuration: Configuration) -> None:
        self._commands = commands
        self._ledger = ledger
        self._provisioned = configuration.destroy_provisioners

    def empty(self) -> None:
        """Raises HarnessError, with the reason, if something of ours is left."""
        # The engine finds a destroy-time provisioner by the object's address in the configuration that made it.
        for address, home in self._ledger.moves_back(self._provisioned).items():
            self._commands.must("state", "mv", "-no-color", address, home)
        self._take_out_deposed()
        while self._ledger.set_aside:
            self._destroy(set(self._ledger.set_aside.values()))
            self._bring_back_deposed()
        self._destroy(None)
        imported = self._ledger.addresses("imported")
        if imported and not self._commands.workspace.store.readable:
            # A real backend outlives the workspace, and the next test would find it occupied.
            self._commands.must("state", "rm", "-no-color", *imported)

    def remove(self, addresses: Collection[str], *, refresh: bool = True) -> None:
        """Destroy just these, and what depends on them."""
        self._destroy(addresses, [] if refresh else ["-refresh=false"])

    def _take_out_deposed(self) -> None:
        """A target cannot name a deposed object, and the engine never runs its destroy-time provisioners.

        So one that is imported is forgotten now, and one with provisioners waits for its address to be free.
        """
        ledger, folder = self._ledger, self._commands.workspace.folder
        spared = set(ledger.addresses("foreign", "doubtful"))
        deposed = [found for found in ledger.objects if found.deposed and found.address not in spared]
        imported = {found.deposed for found in deposed if found.owner == "imported"}
        waiting = {f.deposed for f in deposed if f.owner == "ours" and among(self._provisioned, f.address)}
        if not imported and not waiting:
            return
        state = self._commands.state()
        leaving = [found for found in stored_objects(state) if found.instance.get("deposed") in imported | waiting]
        for address, block, instance in leaving:
            if instance["deposed"] in waiting:
                name = f"deposed-{instance['deposed']}.json"
                current = {key: value for key, value in instance.items() if key not in ("deposed", "status")}
                write_atomically(folder / name, values.dumps({**block, "instances": [current]}).encode(), durable=True)
                ledger.set_aside[name] = address
        self._commands.push(edited_state(state, without=[found.instance for found in leaving]))

    def _bring_back_deposed(self) -> None:
        """One for each address, as its current object."""
        ledger, state = self._ledger, self._commands.state()
        names = {address: name for name, address in ledger.set_aside.items() if address not in state}
        if not names:
            raise HarnessError("a deposed object's address is taken by an object that is not ours.")
        blocks = [values.loads((self._commands.workspace.folder / name).read_bytes()) for name in names.values()]
        self._commands.push(edited_state(state, adding=blocks), known_ours=list(names))
        ledger.set_aside = {name: address for name, address in ledger.set_aside.items() if name not in names.values()}

    def _left(self, only: Collection[str] | None) -> list[str]:
        return [address for address in self._ledger.addresses("ours") if only is None or address in only]

    def _destroy(self, only: Collection[str] | None, always: Sequence[str] = ()) -> None:
        """Destroy all that is ours, or `only` those addresses and what depends on them."""
        commands = self._commands
        if not self._left(only):
            return
        # The engine skips a tainted resource's destroy-time provisioner, and that may be all that removes it.
        ours = [found for found in self._ledger.objects if found.owner == "ours" and not found.deposed]
        untainted = [found.address for found in ours if found.tainted and among(self._provisioned, found.address)]
        for address in untainted:
            commands.run("untaint", "-no-color", address)
        lift_in_state(commands, self._ledger)
        crashes: list[dict[str, Any]] = []
        failures: dict[str, str] = {}
        outcomes: list[Outcome] = []
        for attempt, (pauses, flags) in enumerate(_ATTEMPTS):
            time.sleep(pauses * commands.workspace.run.settings.retry_pause)
            if attempt == len(_ATTEMPTS) - 1:
                for address in self._left([*untainted, *self._ledger.forgiven]):
                    self._give_up_provisioner(address, failures.get(address))
            outcomes.append(outcome := self._attempt(only, [*flags, *always]))
            failures |= {
                e.address: e.detail for e in commands.errors(outcome) if e.address and "provisioner" in e.summary
            }
            if outcome.crash:
                crashes.append(outcome.crash)
            if not self._left(only) or commands.job.interrupted:
                break
        if outcome.crash:
            # A crash takes the provider's other calls with it. One at a time, only the culprit suffers.
            suspects = [crashes[0]["culprit"], *crashes[0]["suspects"]]
            for address in sorted(self._left(only), key=lambda found: found in suspects):
                if self._left([address]):
                    self._attempt([address], ["-refresh=false"])
        if self._left(only) or self._ledger.intents:
            causes = [crash["description"] for crash in crashes[:1]]
            raise HarnessError("\n\n".join(causes if outcome.crash else [*causes, commands.why(outcome)]))
        if crashes:
            commands.note(f"a provider crashed during teardown, which then finished. {crashes[0]['description']}")
        elif attempt:
            first = commands.why(outcomes[0]).splitlines()[0]
            commands.note(f"destroy took {attempt + 1} attempts. The first ended with: {first}")

    def _give_up_provisioner(self, address: str, failure: str | None) -> None:
        """That of a half-made object may never succeed, and must not keep all the rest from being destroyed."""
        if failure is None:
            return
        self._commands.run("taint", "-no-color", address)
        said = " ".join(failure.split())
        if address in self._ledger.forgiven:
            self._commands.note(
                f"{address} was destroyed without its destroy-time provisioner, which failed: {said}", LEFT_BEHIND
            )
        else:
            self._ledger.unaccounted[address] = LossCause(LossReason.HALF_MADE, detail=said)

    def _attempt(self, only: Collection[str] | None, flags: Sequence[str]) -> Outcome:
        """What is spared stays in the state for as long as it can, since a provider block may read it."""
        commands, ledger = self._commands, self._ledger
        if commands.workspace.store.readable and not ledger.addresses("imported", "foreign", "doubtful"):
            return commands.run("destroy", "-auto-approve", *_MACHINE_READABLE, *flags, *self._targets(only))
        file = str(commands.workspace.folder / "teardown.tfharness-plan")
        plan = CommandSpec.parse(["plan", "-destroy", f"-out={file}", *_MACHINE_READABLE, *flags, *self._targets(only)])
        if not (outcome := commands.run(*plan.words)).ok:
            return outcome
        # A destroy takes along whatever depends on its targets.
        if not (threatened := self._threatened(outcome)):
            return commands.run("apply", *_MACHINE_READABLE, file, plan=plan)
        depends_on = {
            found.address: set(found.instance.get("dependencies", ())) for found in stored_objects(commands.state())
        }
        blocks, left = set(map(without_keys, threatened)), self._left(only)
        readers = [address for address in self._left(None) if depends_on.get(address, set()) & blocks]
        if readers and set(readers) < set(left):
            # These may need what is threatened in order to be destroyed, so they go while it is still there.
            outcome = self._attempt(readers, flags)
            return self._attempt(only, flags) if self._left(only) and not self._left(readers) else outcome
        if threatened <= set(ledger.addresses("imported")):
            commands.must("state", "rm", "-no-color", *sorted(threatened))
            return self._attempt(only, flags)
        needed = set().union(*(depends_on.get(address, ()) for address in threatened))
        if (free := [address for address in left if without_keys(address) not in needed]) and len(free) < len(left):
            self._attempt(free, flags)
        raise HarnessError(
            f"A destroy would take {', '.join(sorted(threatened))} along, which is not known to be ours."
        )

    def _threatened(self, plan: Outcome) -> set[str]:
        safe = set(self._ledger.addresses("ours")) - set(self._ledger.addresses("imported", "foreign", "doubtful"))
        changes = [
            e
            for e in CommandOutput(self._commands.workspace.folder, plan.number).events()
            if e.type == "planned_change"
        ]
        deleted = {
            (event["change"].get("previous_resource") or {}).get("addr") or str(event.address)
            for event in changes
            if event.action == "delete" and not is_data(str(event.address))
        }
        return deleted - safe

    def _targets(self, only: Collection[str] | None) -> list[str]:
        """None where all is ours, and a block's name for all its instances, since a command line has a limit."""
        left = self._left(only)
        others = {found.address for found in self._ledger.objects} - set(left)
        if not others:
            return []
        partial = set(map(without_keys, others))
        targets = (address if without_keys(address) in partial else without_last_key(address) for address in left)
        return [f"-target={target}" for target in dict.fromkeys(targets)]


def lift_in_state(commands: TeardownCommands, ledger: Ledger) -> None:
    """Lift the protections that a native provider reads from the state, where the relay cannot do it.

    What the cloud enforces stays, and then fails the destroy by name.
    """
    if not any(facts_of(provider_of(found)).protections.get(found.type) for found in ledger.created()):
        return
    destroy = CommandSpec.parse(["destroy"])
    native = commands.workspace.relaying.natives(commands.providers(), destroy, commands.context.env)
    if native and (edit := unprotected_state(commands.state(), ledger, native)):
        commands.push(*edit)


def unprotected_state(state: State, ledger: Ledger, providers: Collection[str]) -> tuple[bytes, list[str]] | None:
    """A later state without the protections that these providers would read from it, and the addresses that changed."""
    ours = {(found.address, found.deposed) for found in ledger.created()}
    addresses, old, new = [], [], []
    for seen, (address, block, instance) in zip(observe(state), stored_objects(state), strict=True):
        if provider_of(seen) in providers and (address, seen.deposed) in ours:
            possible = facts_of(provider_of(seen)).protections.get(seen.type, ())
            attributes = instance.get("attributes") or {}
            if protections := [each for each in in_force(possible, attributes) if not each.in_cloud]:
                addresses.append(address)
                old.append(instance)
                new.append({**block, "instances": [{**instance, "attributes": without(protections, attributes)}]})
    return (edited_state(state, without=old, adding=new), addresses) if addresses else None


def put_back_with_the_rest(commands: TeardownCommands, ledger: Ledger) -> None:
    """Put what the test dropped from the state back into it, so that one destroy finds the right order.

    That serves each object that needs nothing of its own configuration.
    """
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
