"""Provider schemas on disk, indexed by type name so that a command reads only the types it mentions.

A file is a checksum, the size of a JSON index, that index, and the protobuf fields that it points to.
"""

from __future__ import annotations

import json
import os
import struct
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, remove_tree, write_atomically
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.wire.rpc import UNIMPLEMENTED, RpcReply

# The reply fields that map a type name to its schema.
_MAPS = {
    methods.SCHEMA: ("resources", "data_sources", "ephemerals", "lists", "state_stores", "actions"),
    methods.IDENTITIES: ("identities",),
}
_EVERYTHING_ELSE = ""
_HEADER = struct.Struct(">II")
_FORMAT = "v1"
_FILES_PER_BINARY = 32
_UNUSED_SECONDS = 30 * 24 * 3600
_INDEXES_IN_MEMORY = 24
_WORDS_IN_MEMORY = 5000
# The engines suggest a type name that is at most this many edits from an unknown one.
_EDITS = 2


@dataclass(frozen=True)
class ProviderTraits:
    protocol: int
    schema_optional: bool = False


class SchemaCache:
    """A file that is missing, damaged or unwritable counts as a cache miss, and is never an error."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / _FORMAT
        # The folder of the whole cache, of which the schemas are one part.
        self.cache = folder.parent
        self._indexes: dict[bytes, _SchemaIndex] = {}

    def traits(self, launch: Launch) -> ProviderTraits | None:
        with swallowed(OSError, ValueError, TypeError), self._traits_path(launch).open("rb") as file:
            return ProviderTraits(**json.loads(_read_head(file, file.read(_HEADER.size))))
        return None

    def save_traits(self, launch: Launch, traits: ProviderTraits) -> None:
        self._write(self._traits_path(launch), asdict(traits), [])

    def cut(self, launch: Launch, method: str, words: Iterable[str] | None) -> RpcReply | None:
        """The saved reply. Given `words`, it has only the types that they name or are likely to have meant."""
        path = self._path(launch, method)
        try:
            with path.open("rb") as file:
                reply = self._index(file).cut(file, words)
        except (OSError, ValueError, KeyError, TypeError):
            return None
        with swallowed(OSError):
            os.utime(path)
        return reply

    def type_names(self, binary_key: str) -> frozenset[str]:
        """The types in all the saved schemas of that binary. Only their indexes are read."""
        names: set[str] = set()
        for path in (self._folder / binary_key).glob(f"*.{methods.SCHEMA}"):
            with swallowed(OSError, ValueError, KeyError), path.open("rb") as file:
                names.update(json.loads(_read_head(file, file.read(_HEADER.size)))["spans"])
        return frozenset(names - {_EVERYTHING_ELSE})

    def save(self, launch: Launch, method: str, reply: RpcReply) -> None:
        """Keep a reply that has no diagnostics, or that says the provider is too old to know the method."""
        if reply.status != UNIMPLEMENTED and not messages.is_clean(method, reply):
            return
        # Joining protobuf messages merges them, so any choice of these parts is a reply too.
        whole, by_name = messages.read_reply(method, reply), defaultdict[str, list[bytes]](list)
        if method == methods.SCHEMA and (known := self.traits(launch)):
            self.save_traits(launch, ProviderTraits(known.protocol, whole.capabilities.schema_optional))
        for field in _MAPS[method]:
            for named in getattr(whole, field):
                by_name[named.name].append(messages.make_reply(method, **{field: [named]}).message)
            whole.ClearField(field)
        by_name[_EVERYTHING_ELSE].append(whole.SerializeToString())
        chunks, spans, offset = [], {}, 0
        for type_name, parts in by_name.items():
            chunks.append(chunk := b"".join(parts))
            spans[type_name] = (offset, len(chunk), zlib.crc32(chunk))
            offset += len(chunk)
        head = {"status": reply.status, "detail": reply.detail, "spans": spans}
        self._write(self._path(launch, method), head, chunks)
        with swallowed(OSError):
            self._prune(self._folder / launch.binary_key)

    def _traits_path(self, launch: Launch) -> Path:
        return self._folder / launch.binary_key / "traits"

    def _path(self, launch: Launch, method: str) -> Path:
        return self._folder / launch.binary_key / f"{launch.schema_key}.{method}"

    def _index(self, file: BinaryIO) -> _SchemaIndex:
        header = file.read(_HEADER.size)
        index = self._indexes.pop(header, None) or _SchemaIndex(_read_head(file, header))
        self._indexes[header] = index
        if len(self._indexes) > _INDEXES_IN_MEMORY:
            del self._indexes[next(iter(self._indexes))]
        return index

    def _write(self, path: Path, head: object, chunks: list[bytes]) -> None:
        text = json.dumps(head, separators=(",", ":")).encode()
        with swallowed(OSError, UsageError):
            private_folder(path.parent)
            write_atomically(path, b"".join([_HEADER.pack(zlib.crc32(text), len(text)), text, *chunks]))

    def _prune(self, current: Path) -> None:
        for path in sorted(current.glob("*.Get*"), key=os.path.getmtime)[:-_FILES_PER_BINARY]:
            path.unlink(missing_ok=True)
        for folder in self._folder.iterdir():
            if time.time() - max(map(os.path.getmtime, [folder, *folder.glob("*")])) > _UNUSED_SECONDS:
                remove_tree(folder)


def _read_head(file: BinaryIO, header: bytes) -> bytes:
    if len(header) == _HEADER.size:
        checksum, size = _HEADER.unpack(header)
        if size <= os.fstat(file.fileno()).st_size and zlib.crc32(text := file.read(size)) == checksum:
            return text
    raise ValueError("damaged index")


class _SchemaIndex:
    def __init__(self, text: bytes) -> None:
        head = json.loads(text)
        self._status: int = head["status"]
        self._detail: str = head["detail"]
        self._spans: dict[str, list[int]] = head["spans"]
        self._start = _HEADER.size + len(text)
        self._by_length: defaultdict[int, list[str]] = defaultdict(list)
        for name in self._spans:
            self._by_length[len(name)].append(name)
        self._letters: dict[int, list[tuple[int, str]]] = {}
        self._near: dict[str, list[str]] = {}

    def cut(self, file: BinaryIO, words: Iterable[str] | None) -> RpcReply:
        names = set(self._spans) if words is None else {_EVERYTHING_ELSE}.union(*map(self._names_near, words))
        chunks = []
        for offset, size, checksum in sorted(self._spans[name] for name in names if name in self._spans):
            chunks.append(chunk := os.pread(file.fileno(), size, self._start + offset))
            if zlib.crc32(chunk) != checksum:
                raise ValueError("damaged schema")
        return RpcReply(b"".join(chunks), self._status, self._detail)

    def _names_near(self, word: str) -> list[str]:
        """Every name within `_EDITS` of the word, and a few more: an edit costs one letter at most."""
        if word not in self._near:
            if len(self._near) >= _WORDS_IN_MEMORY:
                self._near.clear()
            lengths = [n for n in range(len(word) - _EDITS, len(word) + _EDITS + 1) if n in self._by_length]
            ours = _letter_set(word) if lengths else 0
            self._near[word] = [
                name
                for length in lengths
                for theirs, name in self._of_length(length)
                if (ours & theirs).bit_count() >= max(length, len(word)) - _EDITS
            ]
        return self._near[word]

    def _of_length(self, length: int) -> list[tuple[int, str]]:
        if length not in self._letters:
            self._letters[length] = [(_letter_set(name), name) for name in self._by_length[length]]
        return self._letters[length]


def _letter_set(word: str) -> int:
    """One bit for each occurrence of each letter."""
    bits = 0
    for letter in word:
        bit = 1 << (ord(letter) & 127)
        while bits & bit:
            bit <<= 128
        bits |= bit
    return bits
