"""The output of `tfharness run`, passed on so that no reader can kill or stall the command."""

from __future__ import annotations

import os
import queue
import select
import stat
import threading

from pytest_tfharness.debug import swallowed

_CHUNK = 1 << 20


class OutputStream:
    """Stands between the command and one of our own descriptors.

    A terminal or a file is handed to the command as it is. A pipe or a socket is not, because an engine
    whose reader has gone dies of SIGPIPE instead of saving its state.
    """

    def __init__(self, destination: int) -> None:
        self._destination = destination
        self._backlog: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._deliver, daemon=True)
        self._writer.start()
        self.source: int | None = None
        self.sink = destination
        mode = os.fstat(destination).st_mode
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            self.source, self.sink = os.pipe()
            os.set_blocking(self.source, False)

    def write(self, content: bytes) -> None:
        self._backlog.put(content)

    def pump(self) -> None:
        """Take what the command has written so far."""
        if self.source is not None:
            with swallowed(BlockingIOError):
                self.write(os.read(self.source, _CHUNK))

    def close(self) -> None:
        self._backlog.put(None)

    def delivered(self, patience: float) -> bool:
        self._writer.join(patience)
        return not self._writer.is_alive()

    def _deliver(self) -> None:
        while (content := self._backlog.get()) is not None:
            rest = memoryview(content)
            with swallowed(OSError):
                while rest:
                    try:
                        rest = rest[os.write(self._destination, rest) :]
                    except BlockingIOError:
                        select.select([], [self._destination], [])


def open_streams() -> tuple[OutputStream, OutputStream]:
    """Standard output and error. After `2>&1` they are one stream, which keeps their order."""
    stdout = OutputStream(1)
    return stdout, stdout if os.path.sameopenfile(1, 2) else OutputStream(2)
