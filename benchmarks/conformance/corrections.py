"""What an emulator gets wrong. The mock is compared with the correction, and not with the emulator.

`attributes` is a list of `type.attribute`, with spaces between. A form or a default may be for one resource only, as
`type.name:attribute`. `source` says how we know.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Form:
    """The cloud gives a value of this form, as `forms` writes them."""

    attributes: str
    form: str
    source: str


@dataclass(frozen=True)
class Choice(Form):
    """The cloud picks any value of this form, where the emulator always gives the same one."""


@dataclass(frozen=True)
class Default:
    """The cloud fills in this value."""

    attributes: str
    value: Any
    source: str


@dataclass(frozen=True)
class Changes:
    """Whether the stack's `action`, "update" or "replace", gives the attribute another value in the cloud."""

    attributes: str
    action: str
    changes: bool
    source: str


@dataclass(frozen=True)
class Settles:
    """The cloud keeps the attribute as it was written, so a second plan does not change it."""

    attributes: str
    source: str


Correction = Form | Default | Changes | Settles
