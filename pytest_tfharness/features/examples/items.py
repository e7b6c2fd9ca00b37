"""The pytest items. What each one checks is in `life.py`, `upgrade.py` and `interface.py`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.features.examples.baseline import Baseline, NoRelease
from pytest_tfharness.features.examples.example import Example
from pytest_tfharness.features.examples.failure import CheckFailed, in_full
from pytest_tfharness.features.examples.interface import check_interface
from pytest_tfharness.features.examples.life import Life
from pytest_tfharness.features.examples.upgrade import check_upgrade
from pytest_tfharness.testrun import runtime_of
from pytest_tfharness.testrun.tracebacks import explains_itself, skip_test, without_traceback


class Folder(pytest.Collector):
    checks: Sequence[Check] = ()

    def collect(self) -> Sequence[Check]:
        return self.checks


class Check(pytest.Item):
    # Some plugins take every item for a Python test, and read this.
    fixturenames = ()

    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        self.add_marker("tfharness")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        error = excinfo.value
        if self.config.getoption("fulltrace") or not (isinstance(error, CheckFailed) or explains_itself(error)):
            return super().repr_failure(excinfo, style)
        shown = without_traceback(excinfo)
        # The reader may know no Python, so the name of the error's class is left out.
        shown.reprcrash.message = text = in_full(error)
        shown.reprtraceback.reprentries[-1].lines = text.split("\n")
        return shown

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.replace("::", ": ")


class LifeCheck(Check):
    def __init__(self, *, life: Life, step: Callable[[pytest.Item], None], **node: Any) -> None:
        super().__init__(**node)
        self.life = life
        self._step = step

    def runtest(self) -> None:
        self._step(self)

    def teardown(self) -> None:
        following = runtime_of(self.session).lifetimes.next_item
        if not isinstance(following, LifeCheck) or following.life is not self.life:
            self.life.close()


class _Comparison(Check):
    def __init__(self, *, folder: Path, baseline: Callable[[], Baseline], **node: Any) -> None:
        super().__init__(**node)
        self.folder = folder
        self._baseline = baseline

    def runtest(self) -> None:
        try:
            baseline = self._baseline()
        except NoRelease as reason:
            skip_test(f"there is no release to compare with: {reason}")
        if not baseline.module(self.folder).documents:
            skip_test(f"it is new since {baseline.name}")
        self.compare(baseline)

    def compare(self, baseline: Baseline) -> None:
        raise NotImplementedError


class UpgradeCheck(_Comparison):
    def __init__(self, *, example: Example, **node: Any) -> None:
        super().__init__(folder=example.folder, **node)
        self._example = example

    def compare(self, baseline: Baseline) -> None:
        check_upgrade(self, self._example, baseline)


class InterfaceCheck(_Comparison):
    def compare(self, baseline: Baseline) -> None:
        check_interface(self.folder, baseline)
