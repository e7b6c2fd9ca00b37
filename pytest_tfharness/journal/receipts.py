"""Receipts: what providers reported during one command, stored before the engine heard of it.

This follows each object through the replies that `receipt_file.py` stores, to find those that still exist.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.journal.provider_values import attributes, digest
from pytest_tfharness.journal.receipt_file import (
    BeginRecord,
    ChangeRecord,
    ReplanRecord,
    TypesRecord,
    records_in,
)


@dataclass(frozen=True)
class Receipt:
    """An object as a provider last reported it in one command.

    `number` is unique in its file. `configuration` is a salted digest of the provider block that served the call.
    `started` and `ended` are the times of the create, or of the first update. `earlier` is empty if this command
    created the object; otherwise it holds each value that the object had before, oldest first. `tainted` means that
    the create's reply held an error as well as the object.
    """

    number: int
    provider: str
    configuration: str
    type: str
    schema_version: int
    value: bytes = field(repr=False)
    private: bytes = field(repr=False)
    identity: bytes = field(repr=False)
    started: float
    ended: float
    earlier: tuple[bytes, ...] = field(repr=False)
    tainted: bool


@dataclass(frozen=True)
class Receipts:
    """`surviving` has what the command created or updated and did not delete, in the order that those calls ended.

    `begun` counts the creates that were passed on to a provider, by type, and `unanswered` those with no reply.
    `types` has the resource types whose provider was relayed. `damage` names the records that could not be read.
    """

    surviving: list[Receipt] = field(default_factory=list)
    begun: Counter[str] = field(default_factory=Counter)
    unanswered: Counter[str] = field(default_factory=Counter)
    types: frozenset[str] = frozenset()
    damage: str | None = None


def read_receipts(path: Path) -> Receipts:
    """All that can be read. A missing file has no receipts."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return Receipts()
    except OSError as error:
        return Receipts(damage=f"cannot read {path}: {error.strerror}")
    history = _ObjectHistory()
    begun: Counter[str] = Counter()
    waiting: dict[int | None, str] = {}
    types: set[str] = set()
    problems = []
    for number, record in records_in(data):
        match record:
            case str():
                problems.append(f"the record at byte {number} {record}")
            case TypesRecord():
                types.update(record.names)
            case BeginRecord():
                begun[record.type] += 1
                waiting[number] = record.type
            case ReplanRecord():
                history.replan()
            case ChangeRecord():
                if record.action == "create" and waiting.pop(record.begin, None) is None:
                    # Its BeginRecord is among the damaged.
                    begun[record.type] += 1
                history.follow(number, record)
    damage = f"{path}: {'; '.join(problems)}" if problems else None
    return Receipts(history.surviving(), begun, Counter(waiting.values()), frozenset(types), damage)


@dataclass(eq=False)
class _SeenObject:
    """`changed` is false while the command has only read it. `settled` is true once a plan could have seen it."""

    receipt: Receipt
    changed: bool
    settled: bool


class _ObjectHistory:
    """Follows objects from reply to reply. A call carries no address, so an object is known by its value."""

    def __init__(self) -> None:
        self._objects: defaultdict[tuple[str, str, str | bytes], list[_SeenObject]] = defaultdict(list)

    def surviving(self) -> list[Receipt]:
        receipts = [seen.receipt for alike in self._objects.values() for seen in alike if seen.changed]
        return sorted(receipts, key=lambda receipt: receipt.number)

    def replan(self) -> None:
        for alike in self._objects.values():
            for seen in alike:
                seen.settled = True

    def follow(self, number: int, change: ChangeRecord) -> None:
        before = self._take(change) if change.prior else None
        if not change.value:
            return
        reported = Receipt(
            number=number,
            provider=change.provider,
            configuration=change.configuration,
            type=change.type,
            schema_version=change.schema_version,
            value=change.value,
            private=change.private,
            identity=change.identity,
            started=change.started,
            ended=change.ended,
            earlier=(),
            tainted=change.tainted,
        )
        if change.action != "create" and (before is None or before.receipt.earlier):
            earlier = before.receipt.earlier if before else ()
            reported = replace(reported, earlier=tuple(dict.fromkeys([*earlier, change.prior])))
        if before and before.changed:
            first = before.receipt
            reported = replace(
                reported,
                number=first.number,
                started=first.started,
                ended=first.ended,
                tainted=first.tainted,
                # A plan's provider block can hold unknown values, so only an update moves an object to another.
                configuration=change.configuration if change.action == "update" else first.configuration,
            )
        changed = change.action in ("create", "update") or bool(before and before.changed)
        settled = change.action == "read" or bool(before and before.settled)
        self._objects[_key(change, change.value)].append(_SeenObject(reported, changed, settled))

    def _take(self, change: ChangeRecord) -> _SeenObject | None:
        alike = self._objects[_key(change, change.prior)]
        candidates = [seen for seen in alike if seen.receipt.configuration == change.configuration]
        # An equal value in another region or account is another object, unless a plan has joined the two. Even
        # then, not finding it there says nothing about the place where it was made.
        if not candidates and (change.value or change.action != "read"):
            candidates = [seen for seen in alike if seen.settled]
        if not candidates:
            return None
        alike.remove(candidates[0])
        return candidates[0]


def _key(change: ChangeRecord, value: bytes) -> tuple[str, str, str | bytes]:
    try:
        return change.provider, change.type, digest(attributes(value))
    except ValueError:
        # The engine will have refused such a value, but the object may exist.
        return change.provider, change.type, value
