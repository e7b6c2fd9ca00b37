"""The file that holds a command's receipts: its records, and how they are written and read.

A file is a run of frames, and is only ever appended to. A frame is `TFR`, the format's version in one byte, the size
of the record, the record's CRC-32, a CRC-32 of those twelve bytes, and the record in MessagePack. Since a frame's head
has a checksum of its own, a damaged size cannot pass for a torn end, and a reader can find the next frame.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import sync_file, sync_folder
from pytest_tfharness.engine.stored import require_known

FORMAT = 1

_MARK = b"TFR"
_HEAD = struct.Struct(">3sBII")
_HEAD_SIZE = _HEAD.size + 4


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
                sync_file(self._descriptor)
                if not self._folder_synced:
                    sync_folder(self.path.parent)
                    self._folder_synced = True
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

    def _fail(self, error: OSError) -> None:
        self.failure = self.failure or f"cannot write the receipts in {self.path}: {error.strerror or error}"


def records_in(data: bytes) -> Iterator[tuple[int, ReceiptRecord | str]]:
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


def require_known_format(path: Path) -> None:
    data, start = path.read_bytes(), -1
    while (start := _next_head(data, start)) < len(data):
        _, version, size, _ = _HEAD.unpack_from(data, start)
        require_known(version, FORMAT, path)
        start += _HEAD_SIZE + size - 1


def _has_head(data: bytes, start: int) -> bool:
    head = data[start : start + _HEAD_SIZE]
    return head.startswith(_MARK) and zlib.crc32(head[: _HEAD.size]).to_bytes(4) == head[_HEAD.size :]


def _next_head(data: bytes, start: int) -> int:
    while (start := data.find(_MARK, start + 1)) >= 0:
        if _has_head(data, start):
            return start
    return len(data)
