"""Calling a condition again and again until it is true."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from pytest_tfharness.model import secrets
from pytest_tfharness.model.answers import truth
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.errors import UsageError

T = TypeVar("T")
Ignored = type[Exception] | tuple[type[Exception], ...]


def eventually(condition: Callable[[], T], timeout: float, interval: float, ignore: Ignored = ()) -> T:
    if not callable(condition):
        raise UsageError(secrets.mask(f"eventually() takes a function to call again and again, not {condition!r}."))
    name = getattr(condition, "__name__", "<lambda>").replace("<lambda>", "the condition")
    limit, tries = time.monotonic() + timeout, 0
    while True:
        tries += 1
        try:
            value = condition()
        except Exception as error:
            if not isinstance(error, (AssertionError, ignore)):
                raise
            last = f"raised {type(error).__name__}: {error}"
        else:
            if truth(value, name):
                return value
            last = f"returned {value!r}" + (" (it must return something true)" if value is None else "")
        if (left := limit - time.monotonic()) <= 0:
            waited = f"{format_duration(timeout)} and {tries} tries"
            raise AssertionError(secrets.mask(f"{name} was still not true after {waited}. It last {last}"))
        time.sleep(min(interval, left))
