"""The debug log: each command, and each error that is swallowed. It is off unless `--tfh-debug` names a file."""

from __future__ import annotations

import logging
import os
from types import TracebackType

from pytest_tfharness.model.errors import UsageError

# Not from `getLogger`, where pytest would find it and capture it into each report.
log = logging.Logger("tfharness", logging.DEBUG)
log.disabled = True


def write_to(path: str | os.PathLike[str] | None) -> None:
    """Append this process's log to `path`. pytest, its workers and their supervisors can share one file."""
    if not path or log.handlers:
        return
    # Not at the top, since this module loads in every pytest run.
    from pytest_tfharness.model import secrets

    class Masking(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return secrets.mask(super().format(record))

    try:
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UsageError(f"cannot write the debug log {path}: {error.strerror}.") from None
    handler.setFormatter(Masking("%(asctime)s %(process)d %(module)s:%(lineno)d %(message)s"))
    log.addHandler(handler)
    log.disabled = False


class swallowed:
    """As `contextlib.suppress`, and says in the debug log what was swallowed and where."""

    def __init__(self, *kinds: type[BaseException]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, self._kinds):
            return False
        log.debug("swallowed %s: %s", type(error).__name__, error, stacklevel=2)
        return True
