"""The errors that need no command's result to explain them, and the checks of arguments that raise them."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Literal

Reason = Literal["not-applied", "not-declared", "incomplete-apply", "state-unreadable"]


class HarnessError(Exception):
    """The base of every error that this package raises."""

    __module__ = "pytest_tfharness"
    # From `apply_all` or `plan_all`: maps each stack's name to what happened to it.
    fates: Mapping[str, str] = MappingProxyType({})


class UsageError(HarnessError):
    """The test asked for something that cannot be done."""

    __module__ = "pytest_tfharness"


class StateUnreadable(HarnessError):
    """A state that should exist is empty, torn or not state."""

    __module__ = "pytest_tfharness"


class CleanupFailed(HarnessError):
    """Teardown left resources. `addresses` lists them."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, addresses: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.addresses = list(addresses)


class MissingKey(KeyError):
    """A `KeyError` whose text is a sentence, not the repr of one."""

    def __str__(self) -> str:
        return str(self.args[0])


class OutputUnavailable(HarnessError, MissingKey):
    """An output has no value to give. `reason` says why."""

    __module__ = "pytest_tfharness"

    def __init__(self, message: str, reason: Reason = "not-applied") -> None:
        super().__init__(message)
        self.reason = reason


def require_posix() -> None:
    if sys.platform == "win32":
        raise UsageError("pytest-tfharness needs POSIX signals. On Windows, run it inside WSL.")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.5) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    matches = difflib.get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """An indented line to end a message with: the nearest choice, or else the first few."""
    known = sorted(choices)
    if match := nearest(word, known):
        return f'\n  Did you mean "{match}"?'
    if not known:
        return "\n  There are none."
    more = f" and {len(known) - 8} more" if len(known) > 8 else ""
    return f"\n  Choose from: {', '.join(known[:8])}{more}."


def strings(given: str | Iterable[str] | None, argument: str) -> list[str]:
    """Check an argument that takes strings. A single string stands for a list of one, not for its letters."""
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable | None) else list(given or ())
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"{argument}= takes strings, not {items!r}.")
    return items


def positive(number: int, argument: str) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or number < 1:
        raise UsageError(f"{argument}= takes a whole number from 1 up, not {number!r}.")
    return number
