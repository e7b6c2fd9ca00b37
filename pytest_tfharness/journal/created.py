"""The objects that workspaces created and still have, as their receipts, ledgers and states record them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.evidence import read_events, reported_id
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.losses import values_of
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked, observe
from pytest_tfharness.journal.receipts import read_receipts
from pytest_tfharness.model.addresses import resource_type
from pytest_tfharness.model.errors import StateUnreadable
from pytest_tfharness.model.events import creations
from pytest_tfharness.model.state import State, parse_state, stored_objects
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import in_force


@dataclass(frozen=True)
class Created:
    """`attributes` has only the id if no state that we can read holds the object. `root` is its root module's copy."""

    type: str
    attributes: Mapping[str, Any]
    root: Path


@dataclass(frozen=True)
class Creator:
    """A workspace's records. `state` is as its supervisor last read it, if that is this process."""

    entry: Entry
    folder: Path
    state: State | None = None

    def created(self, types: Collection[str]) -> Iterator[Created]:
        """Its objects of these types. Mocked ones are left out, or real ones of the same names would count as ours."""
        root = self.folder / self.entry.root
        yield from (Created(kind, attributes, root) for kind, attributes in self._in_states(types))
        yield from (Created(kind, attributes, root) for kind, attributes in self._in_receipts(types))
        yield from (Created(kind, {"id": id}, root) for kind, id in self._lost_natively(types))

    def _in_states(self, types: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        entry = self.entry
        tracked = [found for ledger in entry.ledgers for found in (*ledger.created(), *ledger.left_the_state())]
        wanted = {
            (found.type, found.mark): found
            for found in tracked
            if found.type in types and not entry.is_mocked(provider_of(found), found.type)
        }
        states = self._states()
        while wanted and (state := next(states, None)) is not None:
            for seen, stored in zip(observe(state), stored_objects(state), strict=True):
                if wanted.pop((seen.type, seen.mark), None):
                    yield seen.type, stored.instance.get("attributes") or {}
        yield from ((found.type, {"id": found.id}) for found in wanted.values() if found.id)

    def _states(self) -> Iterator[State]:
        if self.state is not None:
            yield self.state
        files = list(self.folder.glob("last-good-*.tfstate"))
        files += [self.folder / drop.state for ledger in self.entry.ledgers for drop in ledger.dropped]
        if self.entry.server:
            files += sorted((self.folder.parent / "servers" / self.entry.server).glob("*.tfstate"))[-1:]
        for file in files:
            with swallowed(OSError, StateUnreadable):
                yield parse_state(file.read_bytes(), str(file))

    def _in_receipts(self, types: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """The objects of the commands that are running, and those that a command lost."""
        entry = self.entry
        closed: dict[str, Collection[int]] = {number: () for ledger in entry.ledgers for number in list(ledger.intents)}
        closed.update({loss.command: loss.closed for loss in entry.losses})
        for command, numbers in closed.items():
            for receipt in read_receipts(CommandOutput(self.folder, command).receipts).surviving:
                is_open_create = not receipt.earlier and receipt.number not in numbers
                if is_open_create and receipt.type in types and not entry.is_mocked(receipt.provider, receipt.type):
                    yield receipt.type, values_of(receipt)

    def _lost_natively(self, types: Collection[str]) -> Iterator[tuple[str, str]]:
        """The lost objects whose provider was not relayed. They have no receipt, so only events tell of them."""
        for loss in self.entry.losses:
            output = CommandOutput(self.folder, loss.command)
            if lost := {address for address in loss.unrecorded if resource_type(address) in types}:
                relayed = read_receipts(output.receipts).types
                for address, last in creations(read_events(output)).items():
                    if address in lost and resource_type(address) not in relayed and (id := reported_id(last)):
                        yield resource_type(address), id


def abandoning(state: State, ledger: Ledger, is_mocked: Callable[[str, str], bool]) -> list[str]:
    """The addresses of our objects whose delete would succeed and leave them, as with `skip_destroy`."""
    possible = {
        found.address: protections
        for found in ledger.created()
        if not is_mocked(provider_of(found), found.type)
        if (protections := [p for p in facts_of(provider_of(found)).protections.get(found.type, ()) if p.abandons])
    }
    stored = stored_objects(state) if possible else ()
    return [
        address
        for address, _, instance in stored
        if in_force(possible.get(address, ()), instance.get("attributes") or {})
    ]


def provider_of(found: Tracked) -> str:
    return provider_in(found.provider)


def provider_in(configuration: str) -> str:
    """The source address in a provider's configuration, which a state spells `module.a.provider["ADDRESS"].alias`."""
    return configuration.rpartition('provider["')[2].partition('"')[0]
