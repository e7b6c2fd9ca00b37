"""What a workspace's entry keeps of its Terragrunt unit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal

# The name of the unit's part of an entry, and of the attachment that has its dependencies' outputs.
NAME = "terragrunt"
WRAPPER = "Terragrunt"

# What a generated file may hold for an output: anything that let us read the unit, a mock, or only the output itself.
GeneratedWith = Literal["guesses", "mocks", "outputs"]


@dataclass(frozen=True)
class Unit:
    """`folder` is relative to the entry's folder, and `protected` says that the unit has `prevent_destroy`."""

    NAME: ClassVar[str] = NAME

    folder: str
    program: str
    protected: bool = False
    # The name of its file, unless Terragrunt finds that by itself.
    config: str = ""
    # Whether a `dependency` block that it uses may have a merge strategy.
    may_merge: bool = False
    # The files that its `generate` blocks add to the source, from `folder`.
    generated: list[str] = field(default_factory=list)
    generated_with: GeneratedWith = "outputs"
