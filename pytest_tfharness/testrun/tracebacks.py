"""An error that we raise on purpose explains itself, so its traceback ends at the user's own line."""

from __future__ import annotations

import os
from types import TracebackType
from typing import Any, NoReturn

import pytest

from pytest_tfharness.model.errors import HarnessError, MissingKey
from pytest_tfharness.model.loose_ends import is_outside

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_RUNNER = (f"{os.sep}_pytest{os.sep}", f"{os.sep}pluggy{os.sep}", f"{os.sep}pytest_timeout.py")
_DELIBERATE = (HarnessError, MissingKey, AssertionError, pytest.fail.Exception)


def hide_our_frames(call: pytest.CallInfo[None]) -> bool:
    """Says whether the failure has no frame of the user's at all, as in a teardown."""
    if not call.excinfo:
        return False
    failure = call.excinfo.value
    bare = False
    for error in (error for error in chain_of(failure) if isinstance(error, _DELIBERATE)):
        frames = _frames(error.__traceback__)
        users = [index for index, frame in enumerate(frames) if _is_users(_path(frame))]
        if not any(_path(frame).startswith(_PACKAGE) for frame in frames[max(users, default=0) :]):
            continue
        bare |= error is failure and not users
        shortened = None
        for frame in reversed(frames[: max(users, default=0) + 1]):
            shortened = TracebackType(shortened, frame.tb_frame, frame.tb_lasti, frame.tb_lineno)
        error.__traceback__ = shortened
        if error is failure:
            call.excinfo = pytest.ExceptionInfo.from_exception(error)
    return bare


def explains_itself(error: BaseException) -> bool:
    """Whether we raised it on purpose, with no line of the user's to show."""
    return isinstance(error, _DELIBERATE) and not any(_is_users(_path(it)) for it in _frames(error.__traceback__))


def chain_of(failure: BaseException) -> list[BaseException]:
    """The failure, and every error that led to it or that it groups."""
    chain = [failure]
    for error in chain:
        linked = (error.__cause__, error.__context__, *getattr(error, "exceptions", ()))
        chain += [other for other in linked if isinstance(other, BaseException) and other not in chain]
    return chain


def without_traceback(excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
    shown: Any = excinfo.getrepr(style="value", chain=False, tbfilter=False)
    shown.reprtraceback.reprentries[-1].lines = excinfo.exconly().split("\n")
    return shown


def _frames(traceback: TracebackType | None) -> list[TracebackType]:
    frames = []
    while traceback:
        frames.append(traceback)
        traceback = traceback.tb_next
    return frames


def _path(frame: TracebackType) -> str:
    return frame.tb_frame.f_code.co_filename


def _is_users(path: str) -> bool:
    return is_outside(path) and not any(part in path for part in _RUNNER)


def skip_test(reason: str) -> NoReturn:
    """The report then names the test, and not our own line."""
    raise pytest.skip.Exception(reason, _use_item_location=True)
