"""What a run, a project's defaults and a workspace each ask to have mocked, and to have real."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_tfharness.model.errors import UsageError, strings

ALL = "all"
# In `real=`: provisioners, external programs and hooks; and the backends that the engine itself connects to.
PROGRAMS, BACKENDS = "programs", "backends"

Names = str | Iterable[str] | None
# "unread defaults" stands for a `tf_defaults` fixture whose value cannot be known yet, and which may mock anything.
Origin = Literal["run", "defaults", "unread defaults", "workspace"]


@dataclass(frozen=True)
class Choice:
    """One `mock=` with its `real=`. An empty `real`, unlike None, takes back what less specific choices allow."""

    origin: Origin
    mock: tuple[str, ...] = ()
    real: tuple[str, ...] | None = None

    @classmethod
    def checked(cls, origin: Origin, mock: Names, real: Names) -> Choice:
        where = "in tf_defaults, " if origin == "defaults" else ""
        mocked = tuple(strings(mock or (), f"{where}mock"))
        allowed = None if real is None else tuple(strings(real, f"{where}real"))
        for name in allowed or ():
            if name == ALL:
                raise UsageError(f'{where}real= cannot be "all". Name each provider that may be real.')
            if is_type(name):
                raise UsageError(f'{where}real= takes providers, and "{name}" is a type. Name its provider.')
            if name in mocked:
                raise UsageError(f'{where}"{name}" is named both as mocked and as real. Take it out of one.')
        return cls(origin, mocked, allowed)

    def __bool__(self) -> bool:
        return bool(self.mock) or self.real is not None or self.origin == "unread defaults"


def is_type(name: str) -> bool:
    """Whether it names a type rather than a provider, whose name has no underscore and a dot only in its host."""
    return "/" not in name and ("_" in name or "." in name)


def mock_names(choices: Sequence[Choice]) -> list[str]:
    return list(dict.fromkeys(name for choice in choices for name in choice.mock))


def run_choice(mock: Sequence[str], real: Sequence[str]) -> Choice:
    """The choice that the run's options make. Each text can hold several names, separated by commas."""
    mocked, allowed = ([n.strip() for text in texts for n in text.split(",") if n.strip()] for texts in (mock, real))
    return Choice.checked("run", mocked, allowed or None)


def in_effect(choices: Sequence[Choice]) -> dict[str, bool]:
    """Maps each name to whether it is mocked. Choices with the same result give equal mappings."""
    names: dict[str, bool] = {}
    for choice in without_revoked(choices):
        names |= dict.fromkeys(choice.mock, True) | dict.fromkeys(choice.real or (), False)
    return names


def without_revoked(choices: Sequence[Choice]) -> list[Choice]:
    """The same choices, with nothing real before the last `real=[]`."""
    last = max((index for index, choice in enumerate(choices) if choice.real == ()), default=0)
    return [*(Choice(choice.origin, choice.mock) for choice in choices[:last]), *choices[last:]]
