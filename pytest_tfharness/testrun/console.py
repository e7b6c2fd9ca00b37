"""Words for the user while a test is still running, past pytest's capture. xdist's local workers share it."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable

import pytest

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import secrets

_LIVE_AFTER = 3.0
_LINE_EVERY = 30.0


class Console:
    def __init__(self, config: pytest.Config) -> None:
        capture = config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            self._descriptor: int | None = os.dup(2)
        self.live = os.isatty(self._descriptor) and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        self._shown = False
        self._last_line = 0.0
        self._lock = threading.RLock()

    def say(self, text: str) -> None:
        self.clear()
        self._write(f"\ntfharness: {secrets.mask(text)}\n")

    def progress(self, since: float, describe: Callable[[], str]) -> None:
        """`since` is when the oldest running command began."""
        now = time.time()
        if self.live and now - since >= _LIVE_AFTER:
            text = "".join(character if character.isprintable() else " " for character in describe())
            with self._lock:
                # After pytest's own text, unwrapped, with the cursor put back where pytest left it.
                self._write(f"\x1b7\x1b[?7l\x1b[2m {text}\x1b[0m\x1b[K\x1b[?7h\x1b8")
                self._shown = True
        elif not self.live and now - max(since, self._last_line) >= _LINE_EVERY:
            self._last_line = now
            self.say(f"waiting for {describe()}")

    def clear(self) -> None:
        with self._lock:
            if self._shown:
                self._write("\x1b[K")
                self._shown = False

    def close(self) -> None:
        with self._lock:
            self.clear()
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def _write(self, text: str) -> None:
        # After SIGHUP there is no terminal.
        with self._lock, swallowed(OSError):
            if self._descriptor is not None:
                os.write(self._descriptor, text.encode("utf-8", "replace"))
