"""What a test has set up, and must have used or looked at by its end."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pytest_tfharness.model import secrets

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen")


def is_outside(path: str) -> bool:
    """Whether that source file is neither ours nor Python's."""
    in_library = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    return not (in_library or path.startswith(_PACKAGE))


def calling_line() -> str:
    lines = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(inspect.currentframe()))
    return next((f"{path}:{line}" for path, line in lines if is_outside(path)), "a thread of the test")


@dataclass(frozen=True)
class LooseEnd:
    """`find` says what is wrong, or gives None. It may be called before its workspace's teardown, or after."""

    find: Callable[[], str | None]
    # The file and line that set it up.
    place: str
    # True for an error that nobody has looked at, and false for something that was never used.
    is_error: bool = False

    def complaint(self) -> str | None:
        problem = self.find()
        return secrets.mask(f"{self.place}: {problem}") if problem else None


def failure_for(complaints: Iterable[str | None]) -> AssertionError | None:
    found = dict.fromkeys(filter(None, complaints))
    return AssertionError("\n\n".join(found)) if found else None


class Observed:
    """Remembers whether anyone has read one of its `_TELLING` attributes."""

    _TELLING: ClassVar[frozenset[str]]

    # With this in sight, a type checker would accept any attribute.
    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            if name in type(self)._TELLING:  # noqa: SLF001
                vars(self)["_was_read"] = True
            return super().__getattribute__(name)


def was_read(value: Observed) -> bool:
    return "_was_read" in vars(value)
