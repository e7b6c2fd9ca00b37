"""Errors that end a thread or a task for which nobody waits. The next teardown reports them, so the run fails."""

from __future__ import annotations

import contextlib
import logging
import threading
import traceback
from collections.abc import Iterator

from pytest_tfharness.debug import log
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import HarnessError

# Used as an ordered set, since a step that fails once tends to fail at every tick.
_unreported: dict[str, None] = {}


def explain(error: BaseException) -> str:
    if isinstance(error, HarnessError | OSError):
        return str(error)
    return f"This is a bug in pytest-tfharness:\n{''.join(traceback.format_exception(error))}"


def note(where: str, error: BaseException) -> None:
    log.debug("%s failed", where, exc_info=error)
    _unreported[f"{where} failed. {explain(error)}"] = None


@contextlib.contextmanager
def noting(where: str) -> Iterator[None]:
    """For a step whose failure must not keep the next from running."""
    try:
        yield
    except Exception as error:
        note(where, error)


def take_unreported() -> str:
    taken = [text for text in list(_unreported) if _unreported.pop(text, True) is None]
    return secrets.mask("\n\n".join(taken))


class _EventLoopErrors(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from pytest_tfharness.relay.wire.http2 import StreamBroken

        error = record.exc_info[1] if record.exc_info else None
        # Connections break whenever an engine or a provider ends, and the command itself reports that.
        if error and not isinstance(error, OSError | StreamBroken):
            note("a task of the provider relay", error)


def catch_all() -> None:
    """From now on, in this process."""

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value:
            note("a background thread of the supervisor", failure.exc_value)

    threading.excepthook = thread_failed
    logging.getLogger("asyncio").addHandler(_EventLoopErrors())
