"""The objects that workspaces created and still have, as their receipts, ledgers and states record them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.losses import values_of
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.ownership import Tracked, observe
from pytest_tfharness.journal.receipts import read_receipts
from pytest_tfharness.model.errors import StateUnreadable
from pytest_tfharness.model.state import State, parse_state, stored_objects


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
        """A mock's objects are left out, since they would vouch for real ones of the same names."""
        root = self.folder / self.entry.root
        yield from (Created(kind, attributes, root) for kind, attributes in self._in_states(types))
        yield from (Created(kind, attributes, root) for kind, attributes in self._in_receipts(types))

    def _in_states(self, types: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        entry = self.entry
        tracked = [found for ledger in entry.ledgers for found in (*ledger.created(), *ledger.released)]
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
        if self.entry.server:
            files += sorted((self.folder.parent / "servers" / self.entry.server).glob("*.tfstate"))[-1:]
        for file in files:
            with swallowed(OSError, StateUnreadable):
                yield parse_state(file.read_bytes(), str(file))

    def _in_receipts(self, types: Collection[str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Those of the commands that are running, and those that a command lost."""
        entry = self.entry
        closed: dict[str, Collection[int]] = {number: () for ledger in entry.ledgers for number in list(ledger.intents)}
        closed.update({loss.command: loss.closed for loss in entry.losses})
        for command, numbers in closed.items():
            for receipt in read_receipts(CommandOutput(self.folder, command).receipts).surviving:
                is_open_create = not receipt.earlier and receipt.number not in numbers
                if is_open_create and receipt.type in types and not entry.is_mocked(receipt.provider, receipt.type):
                    yield receipt.type, values_of(receipt)


def provider_of(found: Tracked) -> str:
    """Its source address, which a state spells as in `module.a.provider["ADDRESS"].alias`."""
    return found.provider.rpartition('provider["')[2].partition('"')[0]
