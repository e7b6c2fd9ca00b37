"""The one reader and writer of the files that we store. Each says which version of its format it is in.

Several releases can share a home. What a newer one wrote may record resources in ways that this one cannot see, so it
is refused, and never replaced.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.model.errors import HarnessError

T = TypeVar("T")


class Unreadable(HarnessError):
    """A stored file that this release cannot use. The text names it."""


class Damaged(Unreadable):
    pass


class NewerFormat(Unreadable):
    pass


def require_known(version: int, newest: int, where: Path | str) -> None:
    if version > newest:
        known = f"formats 1 to {newest}" if newest > 1 else "format 1"
        raise NewerFormat(
            f"cannot use {where}: it is in format {version}, and this release reads {known}."
            "\n  A newer release of pytest-tfharness wrote it, so it is left as it is. Upgrade, and try again."
        )


@dataclass(frozen=True)
class Format(Generic[T]):
    """A JSON object that converts to `shape`. One without a version is from before it had any, and is in the first."""

    version: int
    shape: type[T]
    # For each earlier version, what turns its fields into those of the next.
    upgrades: Mapping[int, Callable[[Mapping[str, Any]], dict[str, Any]]] = field(default_factory=dict)
    key: str = "version"
    loads: Callable[[str | bytes], Any] = json.loads
    dumps: Callable[[Any], str] = json.dumps

    def parse(self, content: str | bytes, where: Path | str) -> T:
        try:
            fields = self.loads(content)
            require_known(version := fields.get(self.key, 1), self.version, where)
            for earlier in range(version, self.version):
                fields = self.upgrades[earlier](fields)
            return msgspec.convert(fields, self.shape)
        except (msgspec.ValidationError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Damaged(f"{where} is damaged ({type(error).__name__}: {error}).") from None

    def read(self, path: Path) -> T | None:
        """None if there is no such file."""
        try:
            return self.parse(path.read_bytes(), path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Damaged(f"{path} cannot be read ({error.strerror}).") from None

    def read_if_whole(self, path: Path) -> T | None:
        """For a file that we can do without if it is damaged. A newer one is still refused."""
        with swallowed(Damaged):
            return self.read(path)
        return None

    def write(self, path: Path, fields: Mapping[str, Any], *, durable: bool = False) -> None:
        """Raises NewerFormat rather than replace a file that a newer release wrote."""
        self.read_if_whole(path)
        self.rewrite(path, fields, durable=durable)

    def rewrite(self, path: Path, fields: Mapping[str, Any], *, durable: bool = False) -> None:
        """As `write`, for a caller that has just read the file, and so knows that it is in no newer format."""
        write_atomically(path, self.dumps({self.key: self.version, **fields}).encode(), durable=durable)


class CacheFormat(Format[T]):
    """For a file that can be made again. A newer one is passed over, and stays for the release that wrote it."""

    def read(self, path: Path) -> T | None:
        with swallowed(Unreadable):
            return super().read(path)
        return None

    def write(self, path: Path, fields: Mapping[str, Any], *, durable: bool = False) -> None:
        with swallowed(NewerFormat):
            with swallowed(Damaged):
                super().read(path)
            self.rewrite(path, fields, durable=durable)
