"""Recording each content that a file has over time."""

from __future__ import annotations

import itertools
import json
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.answers import truth
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.errors import UsageError

_INTERVAL = 0.0002


class Watch:
    """Samples the file as fast as it can. To be sure of seeing a brief state, hold whatever ends it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen: list[bytes] = []
        self._changed = threading.Condition()
        self._watching = False
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def __enter__(self) -> Self:
        self._watching = True
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._sample()
        self._watching = False
        self._thread.join()

    @property
    def contents(self) -> list[bytes]:
        """Each content seen, in order. Times when the file did not exist leave no entry."""
        self._require_started()
        self._sample()
        return list(self._seen)

    @property
    def sizes(self) -> list[int]:
        return [len(content) for content in self.contents]

    def wait_for(self, wanted: Callable[[bytes], object], timeout: float | str = 30) -> bytes:
        """The first content, past or future, for which `wanted` is true."""
        self._require_started()
        seconds = parse_duration(timeout)

        def is_wanted(content: bytes) -> bool:
            return truth(wanted(content), "the function given to wait_for()")

        with self._changed:
            if not self._changed.wait_for(lambda: any(map(is_wanted, self._seen)), seconds):
                raise AssertionError(
                    f"{self.path} did not get the wanted content in {format_duration(seconds)}. Sizes: {self.sizes}"
                )
            return next(filter(is_wanted, self._seen))

    def assert_never_empty(self) -> None:
        sizes = self.sizes
        if not sizes:
            raise AssertionError(f"{self.path} never existed while it was watched")
        if 0 in sizes:
            raise AssertionError(f"{self.path} was seen empty. Its sizes were {sizes[:30]}")

    def assert_serials_rose(self) -> None:
        """No serial is below the one before, among the contents that are whole states."""
        serials = []
        for content in self.contents:
            with swallowed(ValueError, LookupError, TypeError):
                serials.append(json.loads(content)["serial"])
        assert_rising(serials, str(self.path))

    def _require_started(self) -> None:
        if self._thread.ident is None:
            raise UsageError(f"{self.path} was never watched. Write `with tf.watch(...) as watch:`.")

    def _poll(self) -> None:
        while self._watching:
            self._sample()
            time.sleep(_INTERVAL)

    def _sample(self) -> None:
        with self._changed, swallowed(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            if not self._watching:
                return
            content = self.path.read_bytes()
            if not self._seen or content != self._seen[-1]:
                self._seen.append(content)
                self._changed.notify_all()


def assert_rising(serials: Sequence[int], where: str) -> None:
    """The engine may write one serial twice, so only a fall counts."""
    if not serials:
        raise AssertionError(f"{where} held no state, so it has no serials to check")
    if len(serials) == 1:
        raise AssertionError(f"{where} held only one state, so it has no serials to compare")
    for position, (earlier, later) in enumerate(itertools.pairwise(serials), 2):
        if later < earlier:
            raise AssertionError(f"the serial in {where} fell from {earlier} to {later} at snapshot {position}")
