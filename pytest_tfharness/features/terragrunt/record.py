"""What a workspace's entry keeps of its Terragrunt unit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

# The name of the unit's part of an entry, and of the attachment that has its dependencies' outputs.
NAME = "terragrunt"
WRAPPER = "Terragrunt"


@dataclass(frozen=True)
class Unit:
    """`folder` is relative to the entry's folder, and `protected` says that the unit has `prevent_destroy`."""

    NAME: ClassVar[str] = NAME

    folder: str
    program: str
    protected: bool = False
