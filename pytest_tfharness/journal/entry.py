"""One workspace's record in the journal: all that is needed to destroy it."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.model.engine import load_engine

FORMAT = 1
# Beside the entry, for a real backend: its settings, and its type if the stack's is replaced.
SETTINGS_FILE = "backend.tfbackend.json"
TYPE_FILE = "backend.type"


@dataclass
class Recipe:
    """How to destroy what a command made: its configuration and variables. Paths are from the entry's folder."""

    generation: int = 0
    root: str = ""
    snapshot: str | None = None
    var_files: list[str] = field(default_factory=list)
    fingerprint: dict[str, str] = field(default_factory=dict)
    # Whether its command provisioned. Until one has, any command's recipe is better than none.
    firm: bool = False


@dataclass
class Intent:
    """A command that could change the state, written before it starts and removed when it is accounted for."""

    command: str
    workspace: str
    recipe: Recipe | None
    imports: list[str]
    started: float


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
    destroy_imported: bool = False
    keep: bool = False
    # Another run's shared stack, which this run only reads.
    borrowed: bool = False
    # Its state is a copy, so nothing in it is ours to destroy.
    scratch: bool = False
    host: str = field(default_factory=lambda: os.uname().nodename)
    created: float = field(default_factory=time.time)
    needs: list[str] = field(default_factory=list)
    # When it was first applied. Those applied together have the same value.
    batch: float | None = None
    # Counts `use_source` calls. The copy of an earlier generation N is in `tree-N`.
    generation: int = 0
    recipe: Recipe | None = None
    intents: dict[str, Intent] = field(default_factory=dict)
    # One for each of the engine's own workspaces that was used: nearly always just "default".
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    # When each of our commands that was killed, and so may have left a lock, started and ended.
    killed: list[list[float]] = field(default_factory=list)
    # Why teardown left it.
    problem: str | None = None
    version: int = FORMAT

    def spared(self) -> list[str]:
        """The addresses that teardown will not destroy."""
        return [a for ledger in self.ledgers.values() for a in ledger.imported if not self.destroy_imported]

    def forget_unrecorded(self, addresses: Collection[str] = ()) -> None:
        """No address means all."""
        for ledger in self.ledgers.values():
            ledger.unaccounted = {a: why for a, why in ledger.unaccounted.items() if addresses and a not in addresses}


class DamagedEntry(Exception):
    pass


def dump_entry(entry: Entry) -> str:
    return json.dumps(entry, default=vars)


def load_entry(text: str | bytes) -> Entry:
    import msgspec

    try:
        fields = json.loads(text)
        if fields["version"] != FORMAT:
            raise DamagedEntry(f"it is in format {fields['version']}, and this release reads format {FORMAT}")
        entry = msgspec.convert(fields, Entry)
        load_engine(entry.engine)
        if not entry.ledgers.keys() >= {intent.workspace for intent in entry.intents.values()}:
            raise ValueError("a command's workspace has no ledger")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedEntry(f"it is not a journal entry ({type(error).__name__}: {error})") from None
    return entry
