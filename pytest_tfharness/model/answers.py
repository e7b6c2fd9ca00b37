"""What a test's own function gives, where it is meant to have done something or to have answered a question."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from pytest_tfharness.model.errors import UsageError

# Other iterators, such as a file or a response, are things in their own right.
_LAZY_MODULES = ("builtins", "itertools", "posix")


def require_done(value: object, whose: str) -> None:
    """Refuse a value that stands for work which has not been run. `whose` names the function that returned it."""
    if inspect.isawaitable(value) or inspect.isasyncgen(value):
        if inspect.iscoroutine(value):
            value.close()
        raise UsageError(
            f"{whose} returned a coroutine, which nothing here awaits, so its code never ran."
            "\n  Give a plain function, such as lambda: asyncio.run(check())."
        )
    if isinstance(value, Iterator) and type(value).__module__ in _LAZY_MODULES:
        raise UsageError(
            f"{whose} returned a lazy {type(value).__name__} object, whose items nothing here looks at."
            "\n  Put it in list(), any() or all()."
        )


def truth(answer: object, whose: str) -> bool:
    """As `bool`, but it refuses what is true whatever the answer would have been."""
    require_done(answer, whose)
    if inspect.isroutine(answer):
        raise UsageError(f"{whose} returned the function {answer.__name__}, which is always true. Call it.")
    return bool(answer)
