"""SIGTERM and SIGHUP stop the run as Ctrl-C does: a CI container dies with pytest, so pytest must clean up."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType

_NUMBERS = (signal.SIGTERM, signal.SIGHUP)


class Signals:
    def __init__(self, handle: Callable[[signal.Signals], None]) -> None:
        self._handle = handle
        self._taken: list[signal.Signals] = []
        if threading.current_thread() is threading.main_thread():
            # One that is ignored, as under nohup, or that the suite handles itself, stays so.
            self._taken = [number for number in _NUMBERS if signal.getsignal(number) == signal.SIG_DFL]
        for number in self._taken:
            signal.signal(number, self._receive)

    def _receive(self, number: int, _: FrameType | None) -> None:
        __tracebackhide__ = True
        self._handle(signal.Signals(number))

    def wake_main_thread(self) -> None:
        """Have the handler run there, whatever that thread is blocked in."""
        for number in self._taken[:1]:
            if signal.getsignal(number) == self._receive:
                signal.pthread_kill(threading.main_thread().ident or 0, number)

    def restore(self) -> None:
        taken, self._taken = self._taken, []
        for number in taken:
            if signal.getsignal(number) == self._receive:
                signal.signal(number, signal.SIG_DFL)
