"""Receipts: what providers reported during one command, stored before the engine heard of it.

A file is a run of frames, and is only ever appended to. A frame is `TFR`, the format's version in one byte, the size
of the record, the record's CRC-32, a CRC-32 of those twelve bytes, and the record in MessagePack. Since a frame's head
has a checksum of its own, a damaged size cannot pass for a torn end, and a reader can find the next frame.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import struct
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.values import loads

FORMAT = 1

_MARK = b"TFR"
_HEAD = struct.Struct(">3sBII")
_HEAD_SIZE = _HEAD.size + 4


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


class TypesRecord(msgspec.Struct, tag="types", tag_field="record"):
    names: list[str]


class BeginRecord(msgspec.Struct, tag="begin", tag_field="record"):
    """A create is about to be passed on."""

    type: str


class ReplanRecord(msgspec.Struct, tag="replan", tag_field="record"):
    """The command plans again, as in the next run of `test`. From here on, another configuration may meet an object."""


class ChangeRecord(msgspec.Struct, tag="change", tag_field="record", omit_defaults=True):
    """A provider's reply. `action` is create, update, delete or read, and an empty `value` means no object."""

    action: str
    provider: str
    configuration: str
    type: str
    schema_version: int
    started: float
    ended: float
    prior: bytes = b""
    value: bytes = b""
    private: bytes = b""
    identity: bytes = b""
    # For a create: the number of its BeginRecord, and whether the reply held an error.
    begin: int | None = None
    tainted: bool = False


ReceiptRecord = TypesRecord | BeginRecord | ReplanRecord | ChangeRecord


class ReceiptWriter:
    """Creates its file with the first record. `failure` says why a write failed, once one has.

    `sync` may run on another thread while records are appended. Nothing else may overlap.
    """

    def __init__(self, path: Path, salt: str) -> None:
        self.path = path
        self.salt = salt
        self.failure: str | None = None
        self._descriptor: int | None = None
        self._size = 0
        self._folder_synced = False

    def append(self, record: ReceiptRecord) -> int:
        """Returns the record's number, which is its offset. It now outlives this process. Raises OSError."""
        body = msgspec.msgpack.encode(record)
        head = _HEAD.pack(_MARK, FORMAT, len(body), zlib.crc32(body))
        frame = head + zlib.crc32(head).to_bytes(4) + body
        try:
            descriptor = self._open()
            written = 0
            while written < len(frame):
                written += os.write(descriptor, frame[written:])
        except OSError as error:
            self._fail(error)
            if self._descriptor is not None:
                # Half a frame would spoil the next, and the replies of calls in flight may still find room.
                with swallowed(OSError):
                    os.ftruncate(self._descriptor, self._size)
            raise
        number, self._size = self._size, self._size + len(frame)
        return number

    def sync(self) -> None:
        """Make the records so far outlive the machine. Raises OSError."""
        try:
            if self._descriptor is not None:
                os.fsync(self._descriptor)
                self._sync_folder()
        except OSError as error:
            self._fail(error)
            raise

    def close(self) -> None:
        """Give up the descriptor. Another record would open the file again."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with swallowed(OSError):
                os.close(descriptor)

    def _open(self) -> int:
        if self._descriptor is None:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The values are as secret as a state's.
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            self._size = os.fstat(self._descriptor).st_size
        return self._descriptor

    def _sync_folder(self) -> None:
        if not self._folder_synced:
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self._folder_synced = True

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or f"cannot write the receipts in {self.path}: {error.strerror or error}"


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
    for number, record in _records(data):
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


def _records(data: bytes) -> Iterator[tuple[int, ReceiptRecord | str]]:
    """Each record, or what is wrong with it, by offset. A last frame that was never finished is left out."""
    decoder = msgspec.msgpack.Decoder(ReceiptRecord)
    # A machine that lost power can leave zeros where the last writes were to go.
    written = len(data.rstrip(b"\0"))
    start = 0
    while start + _HEAD_SIZE <= len(data) and start < written:
        if not _has_head(data, start):
            yield start, "has a damaged head"
            start = _next_head(data, start)
            continue
        _, version, size, checksum = _HEAD.unpack_from(data, start)
        end = start + _HEAD_SIZE + size
        if end > len(data):
            return
        body = data[start + _HEAD_SIZE : end]
        record: ReceiptRecord | str
        if version != FORMAT:
            record = f"is in format {version}, and this release reads format {FORMAT}"
        elif zlib.crc32(body) != checksum:
            record = "fails its checksum"
        else:
            try:
                record = decoder.decode(body)
            except (msgspec.DecodeError, UnicodeDecodeError):
                record = "is of no known kind"
        yield start, record
        start = end


def _has_head(data: bytes, start: int) -> bool:
    head = data[start : start + _HEAD_SIZE]
    return head.startswith(_MARK) and zlib.crc32(head[: _HEAD.size]).to_bytes(4) == head[_HEAD.size :]


def _next_head(data: bytes, start: int) -> int:
    while (start := data.find(_MARK, start + 1)) >= 0:
        if _has_head(data, start):
            return start
    return len(data)


@dataclass(eq=False)
class _SeenObject:
    """`changed` is false while the command has only read it. `settled` is true once a plan could have seen it."""

    receipt: Receipt
    changed: bool
    settled: bool


class _ObjectHistory:
    """Follows objects from reply to reply. A call carries no address, so an object is known by its value."""

    def __init__(self) -> None:
        self._objects: defaultdict[tuple[str, str, str], list[_SeenObject]] = defaultdict(list)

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


def _key(change: ChangeRecord, value: bytes) -> tuple[str, str, str]:
    try:
        return change.provider, change.type, digest(attributes(value))
    except ValueError:
        # The engine will have refused such a value, but the object may exist.
        return change.provider, change.type, hashlib.sha256(value).hexdigest()


# On the wire, an unknown value is an extension.
_WIRE = msgspec.msgpack.Decoder(ext_hook=lambda code, data: None)
_STRING_HEAD_SIZES = {0xD9: 2, 0xDA: 3, 0xDB: 5}
_PRIMITIVE_TYPES = ("string", "number", "bool", "dynamic")
_COMPOUND_TYPES = ("list", "set", "map", "object", "tuple")
_LONG_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9])?")
_FLOAT_DIGITS = 15


def attributes(value: bytes) -> dict[str, Any]:
    """A receipt's value as a state file's "attributes" would hold it. Raises ValueError if it is no object.

    A number that is neither a 64-bit integer nor a float comes back as a string: only the schema could tell.
    """
    try:
        # The protocol allows JSON too, and no MessagePack object starts with a brace.
        found = loads(value) if value.lstrip()[:1] == b"{" else _as_in_state(_decode(value))
    except (msgspec.DecodeError, TypeError) as error:
        raise ValueError(f"a provider's value is malformed: {error}") from None
    if not isinstance(found, dict):
        raise ValueError("a provider's value is not an object")
    return found


def _decode(value: bytes) -> Any:
    try:
        return _WIRE.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError):
        # A Go string can hold any bytes. The engine writes a replacement character for a wrong one.
        kind = value[0] if value else 0
        if 0x80 <= kind <= 0x8F or kind in (0xDE, 0xDF):
            members = msgspec.msgpack.decode(value, type=dict[str, msgspec.Raw])
            return {name: _decode(bytes(member)) for name, member in members.items()}
        if 0x90 <= kind <= 0x9F or kind in (0xDC, 0xDD):
            return [_decode(bytes(item)) for item in msgspec.msgpack.decode(value, type=list[msgspec.Raw])]
        if 0xA0 <= kind <= 0xBF or kind in _STRING_HEAD_SIZES:
            return value[_STRING_HEAD_SIZES.get(kind, 1) :].decode(errors="replace")
        raise


def _as_in_state(value: Any) -> Any:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return {_as_in_state(name): _as_in_state(member) for name, member in value.items()}
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], bytes):
            return {"value": _as_in_state(value[1]), "type": json.loads(value[0])}
        return [_as_in_state(item) for item in value]
    return value


def digest(attributes: Mapping[str, Any]) -> str:
    """Equal for a reply's attributes, and for the same object in a state file as `model.values.loads` reads it.

    Without the schema a set looks like a list and a large number like a string, so it ignores the order of elements
    and whether a number is quoted. It also takes null, empty and absent as the same, as providers do.
    """
    return hashlib.sha256(_canonical(attributes).encode()).hexdigest()


def _canonical(value: object) -> str:
    """Empty for a value that is null or empty."""
    if isinstance(value, str):
        if len(value) > _FLOAT_DIGITS and _LONG_NUMBER.fullmatch(value):
            # A state's reader rounds some of these.
            return _canonical(loads(value)) if "." in value or len(value) < 1000 else json.dumps(value)
        return json.dumps(unicodedata.normalize("NFC", value)) if value else ""
    if isinstance(value, Mapping):
        if _is_dynamic(value):
            return _canonical(value["value"])
        members = [(_canonical(name), _canonical(member)) for name, member in value.items()]
        text = ",".join(sorted(f"{name}:{member}" for name, member in members if member))
        return f"{{{text}}}" if text else ""
    if isinstance(value, list | tuple):
        return f"[{','.join(sorted(map(_canonical, value)))}]" if value else ""
    if value is None:
        return ""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        text = format(Decimal(repr(value) if isinstance(value, float) else value), "f") if value else "0"
        return json.dumps(text.rstrip("0").rstrip(".") if "." in text else text)
    return repr(value)


def _is_dynamic(value: Mapping[str, Any]) -> bool:
    if value.keys() != {"value", "type"}:
        return False
    kind = value["type"]
    return kind in _PRIMITIVE_TYPES or (isinstance(kind, list) and len(kind) == 2 and kind[0] in _COMPOUND_TYPES)
