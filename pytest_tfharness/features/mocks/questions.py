"""What passes between a test and its mocks. Both processes import this."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Question:
    """A mock is about to compute the attributes of an object. `name` is such as "aws_vpc" or "data.aws_ami"."""

    provider: str
    name: str
    known: Mapping[str, Any]
    # The parts of `known` that the schema marks as sensitive.
    secrets: list[str]
    # The names that the defaults have for its provider.
    default_names: list[str]


@dataclass(frozen=True)
class Ruling:
    """What the test's rules give for a `Question`, or why they failed."""

    values: Mapping[str, Any] = field(default_factory=dict)
    error: str = ""


@dataclass(frozen=True)
class OutsideChange:
    """For the object of type `name` that the state has as `instance`. With no `values`, it is deleted."""

    provider: str
    address: str
    name: str
    instance: Mapping[str, Any]
    values: Mapping[str, Any] | None
