"""Locks on parts of the cache, which other runs and workers share."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from pytest_tfharness.debug import swallowed


@contextlib.contextmanager
def locked(path: Path, check_wanted: Callable[[], None]) -> Iterator[None]:
    """`check_wanted` raises to end the wait. A holder that is killed lets go."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        check_wanted()
        with swallowed(Timeout):
            lock.acquire(timeout=0.2, poll_interval=0.01)
    try:
        yield
    finally:
        lock.release()
