"""One workspace's record in the journal: all that is needed to destroy it."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec

from pytest_tfharness.engine.stored import Damaged, Format
from pytest_tfharness.journal.causes import LossCause
from pytest_tfharness.journal.ledger import DestroyInputs, Drop, Intent, Ledger
from pytest_tfharness.journal.migration import from_format_1, from_format_2, from_format_3
from pytest_tfharness.journal.ownership import Owner
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.engine import load_engine

FORMAT = 4
# Beside the entry, for a real backend: its settings, and its type if the stack's is replaced.
SETTINGS_FILE = "backend.tfbackend.json"
TYPE_FILE = "backend.type"


class EntryPart(Protocol):
    """A dataclass in which a feature stores its facts about a workspace."""

    NAME: ClassVar[str]


Part = TypeVar("Part", bound=EntryPart)


@dataclass
class Loss:
    """A command that may have created objects which no state holds. Its receipts are beside its output."""

    command: str
    workspace: str
    inputs: DestroyInputs
    # Why each address, or other name, is thought to be lost.
    unrecorded: dict[str, LossCause] = field(default_factory=dict)
    # The numbers of the receipts whose objects are in a state, or have been deleted.
    closed: list[int] = field(default_factory=list)
    # Names that the user has said to stop reporting. "*" stands for all.
    forgiven: list[str] = field(default_factory=list)
    # True if the command had a state of its own in memory, so that no ledger ever knew its objects.
    own_state: bool = False

    def reported(self) -> dict[str, LossCause]:
        if "*" in self.forgiven:
            return {}
        return {name: why for name, why in self.unrecorded.items() if name not in self.forgiven}


@dataclass
class Entry:
    id: str
    name: str
    test: str
    source: str
    folder: str
    engine: dict[str, Any]
    root: str
    top: str | None = None
    mirror: str | None = None
    # "local", "server" (ours, named by `server`) or "remote".
    backend: str = "local"
    server: str | None = None
    dev_overrides: dict[str, str] = field(default_factory=dict)
    # What is to be mocked and what real, the least specific first.
    choices: list[Choice] = field(default_factory=list)
    # The providers that have been mocked, and the mocked types of the others. Both stay so, whatever an edit does.
    mocked: list[str] = field(default_factory=list)
    mocked_types: dict[str, list[str]] = field(default_factory=dict)
    # Map the address of each provider that a command has needed to its local names, and to its types that were in use.
    providers: dict[str, list[str]] = field(default_factory=dict)
    types: dict[str, list[str]] = field(default_factory=dict)
    runs_programs: bool = False
    # The names in `env=`, and the keys of `remote_states=`.
    given_env: list[str] = field(default_factory=list)
    remote_states: list[str] = field(default_factory=list)
    # The program that runs around the engine, if one does. It may write anything in the copy, even a backend.
    wrapper: str | None = None
    # Each feature's own part, by its name. See `part`.
    features: dict[str, Any] = field(default_factory=dict)
    destroy_imported: bool = False
    keep: bool = False
    # For one that outlives its run: the name of the folder that it is in, beside the runs' own.
    kept_in: str | None = None
    # Another run's shared stack, which this run only reads, and that run's id for it.
    borrowed: bool = False
    lender: str | None = None
    # True if its state is a copy, so that nothing in it is ours to destroy. `original` is the workspace that it copies.
    scratch: bool = False
    original: str | None = None
    host: str = field(default_factory=lambda: os.uname().nodename)
    created: float = field(default_factory=time.time)
    needs: list[str] = field(default_factory=list)
    # The stacks whose outputs it seems to have been given by hand.
    fed_by: list[str] = field(default_factory=list)
    # Its place in the order of applies, as a time. Those applied together have the same value. See `order.py`.
    applied_at: float | None = None
    # Rises with each new copy, as for `use_source`. See `generations.py`.
    generation: int = 0
    # The snapshot that teardown has brought the copy back to.
    restored: str | None = None
    # One for each state that was used, the latest last. Nearly always there is just one.
    ledgers: list[Ledger] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
    # When each of our commands that was killed, and so may have left a lock, started and ended.
    killed: list[list[float]] = field(default_factory=list)
    # Why teardown left it.
    problem: str | None = None
    version: int = FORMAT

    def part(self, kind: type[Part]) -> Part | None:
        """A feature's own part, if it has one here. Raises Damaged."""
        if isinstance(found := self.features.get(kind.NAME), kind | None):
            return found
        try:
            self.features[kind.NAME] = part = msgspec.convert(found, kind)
        except msgspec.ValidationError as error:
            raise Damaged(f"the entry of workspace {self.id} is damaged (its {kind.NAME}: {error}).") from None
        return part

    def set_part(self, part: EntryPart) -> None:
        """It reaches the disk, with any later change to it, whenever the entry is next saved."""
        self.features[part.NAME] = part

    def is_mocked(self, provider: str, type: str) -> bool:
        return provider in self.mocked or type in self.mocked_types.get(provider, ())

    def has_mocks(self, provider: str) -> bool:
        return provider in self.mocked or bool(self.mocked_types.get(provider))

    def ledger_of(self, workspace: str) -> Ledger | None:
        """The ledger that was last used for this named workspace."""
        return next((ledger for ledger in reversed(self.ledgers) if ledger.workspace == workspace), None)

    def all_inputs(self) -> list[DestroyInputs]:
        """All the inputs that a teardown might use."""
        intents = [intent for ledger in self.ledgers for intent in ledger.intents.values()]
        drops = [drop for ledger in self.ledgers for drop in ledger.dropped]
        drops += [intent.drop for intent in intents if intent.drop]
        holders: list[Ledger | Intent | Loss | Drop] = [*drops, *self.losses, *intents, *self.ledgers]
        return [holder.inputs for holder in holders if holder.inputs]

    def latest_inputs(self) -> DestroyInputs:
        return [DestroyInputs(self.generation, self.root), *self.all_inputs()][-1]

    def upstream(self) -> set[str]:
        """The workspaces that must stay for as long as this one is left."""
        return {*self.needs, *self.fed_by}

    def spared(self) -> list[str]:
        """The addresses that teardown will not destroy."""
        owners: list[Owner] = ["foreign", "doubtful"] if self.destroy_imported else ["foreign", "doubtful", "imported"]
        return [address for ledger in self.ledgers for address in ledger.addresses(*owners)]

    def forget_unrecorded(self, addresses: Collection[str] = ()) -> None:
        """Stop reporting these. No address means all. What has a receipt is still deleted if it can be."""
        for loss in self.losses:
            loss.forgiven += addresses or ["*"]
        for ledger in self.ledgers:
            ledger.unaccounted = {a: why for a, why in ledger.unaccounted.items() if addresses and a not in addresses}
            reported = [*ledger.addresses("doubtful"), *ledger.failing_provisioners(), *ledger.unreached]
            ledger.forgiven += [a for a in reported if not addresses or a in addresses]


ENTRY = Format(FORMAT, Entry, {1: from_format_1, 2: from_format_2, 3: from_format_3})


def dump_entry(entry: Entry) -> str:
    return json.dumps(entry, default=vars)


def load_entry(text: str | bytes, where: Path | str = "the journal entry") -> Entry:
    """Raises Unreadable."""
    entry = ENTRY.parse(text, where)
    try:
        load_engine(entry.engine)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Damaged(f"{where} is damaged (its engine: {error}).") from None
    return entry
