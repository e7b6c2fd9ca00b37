"""SIGTERM and SIGHUP stop the run as Ctrl-C does: a CI container dies with pytest, so pytest must clean up."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

_NUMBERS = (signal.SIGTERM, signal.SIGHUP)


class Signals:
    def __init__(self, handle: Callable[[signal.Signals], None]) -> None:
        self._handle = handle
        self._forking = threading.local()
        self._taken: list[signal.Signals] = []
        # A wake-up that came just after `restore` would kill the process.
        self._lock = threading.RLock()
        if threading.current_thread() is threading.main_thread():
            # One that is ignored, as under nohup, or that the suite handles itself, stays so.
            self._taken = [number for number in _NUMBERS if signal.getsignal(number) == signal.SIG_DFL]
        for number in self._taken:
            signal.signal(number, self._receive)
        # A test may fork a child and terminate it, which must not stop the run.
        if self._taken:
            os.register_at_fork(before=self._block, after_in_parent=self._unblock, after_in_child=self._leave_child)

    def _block(self) -> None:
        # Python drops a signal that reaches a child's inherited handler in its first moments.
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._taken)

    def _unblock(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._forking.mask)

    def _leave_child(self) -> None:
        self._give_back()
        self._unblock()

    def _receive(self, number: int, _: FrameType | None) -> None:
        __tracebackhide__ = True
        self._handle(signal.Signals(number))

    def wake_main_thread(self) -> None:
        """Have the handler run there, whatever that thread is blocked in."""
        with self._lock:
            for number in [number for number in self._taken if signal.getsignal(number) == self._receive][:1]:
                signal.pthread_kill(threading.main_thread().ident or 0, number)

    def restore(self) -> None:
        with self._lock:
            self._give_back()

    def _give_back(self) -> None:
        taken, self._taken = self._taken, []
        for number in taken:
            if signal.getsignal(number) == self._receive:
                signal.signal(number, signal.SIG_DFL)
