"""What a mock remembers of an object. It travels as the object's private data, so it lasts as long as the state."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from pytest_tfharness.engine.stored import require_known
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.relay.shapes import Shape

_FORMAT = 1
_PREFIX = b"tfharness mock %d:" % _FORMAT
_ANY_PREFIX = re.compile(rb"tfharness mock (\d+):")


class Mark(msgspec.Struct, omit_defaults=True):
    # All of the object's invented values follow from this.
    seed: bytes = b""
    # A digest of each attribute that the configuration set at the last apply.
    configured: dict[str, bytes] = {}
    # The provider's settings and version at that apply.
    settings: bytes = b""
    version: str = ""
    # Whether it was planned from the schema, and so lacks the provider's defaults.
    approximate: bool = False
    # Whether it was imported and not yet applied, so that only its id is known.
    unseen: bool = False
    # Digests of the data sources' lookups that had found nothing before it was applied. They never find it.
    missed_by: list[bytes] = []
    # Whether it is from a state that the test supplied, and no mock has applied it since.
    real: bool = False
    # The places in it that the configuration left to the cloud, and whose values are the mock's guess.
    guessed: list[list[str | int]] = []
    updates: int = 0
    # From the plan of a create to its apply: the provider's values that the plan shows as unknown, for a rule to give.
    withheld: dict[str, Any] = {}
    # The real provider's own private data.
    private: bytes = b""

    @classmethod
    def read(cls, private: bytes) -> Mark | None:
        """None for an object that no mock made, such as one in a state that the test supplied."""
        if not (prefix := _ANY_PREFIX.match(private)):
            return None
        require_known(int(prefix[1]), _FORMAT, "a mocked object in the state")
        return msgspec.msgpack.decode(private[prefix.end() :], type=cls)

    @classmethod
    def of(cls, name: str, value: dict[str, Any], private: bytes) -> Mark:
        """The mark of an object of that type, whoever made it."""
        names = [value.get(key) for key in ("id", "arn", "region")]
        return cls.read(private) or cls(
            mock_values.digest(name, names if names[0] else value), real=True, private=private
        )

    @property
    def is_ours(self) -> bool:
        return not (self.real or self.unseen)

    def disturbed(self, names: Iterable[str]) -> Mark:
        """For an object in which those attributes may no longer be as the last apply left them."""
        return msgspec.structs.replace(self, configured=self.configured | dict.fromkeys(names, b"disturbed"))

    def write(self) -> bytes:
        return _PREFIX + msgspec.msgpack.encode(self, order="sorted")

    def changed(self, shape: Shape, config: dict[str, Any], prior: dict[str, Any]) -> set[str]:
        """The attributes that are configured otherwise than at the last apply."""
        now = digests(shape, config)
        # For `ignore_changes`, the engine passes the prior value as if the configuration had it.
        return {name for name in config if now.get(name) != self.configured.get(name) and config[name] != prior[name]}


def digests(shape: Shape, config: dict[str, Any]) -> dict[str, bytes]:
    """Write-only values stay out, since even a digest of one must not reach the state."""
    stored = mock_values.without_write_only(shape, config)
    return {name: mock_values.digest(value) for name, value in stored.items() if value != shape.members[name].blank()}
