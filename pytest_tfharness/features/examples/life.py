"""`applies`, `settles` and `destroys`: three steps in the life of one workspace."""

from __future__ import annotations

import pytest

from pytest_tfharness.features.examples.example import Example
from pytest_tfharness.features.examples.failure import CheckFailed
from pytest_tfharness.features.examples.trial import Trial, start_trial
from pytest_tfharness.model.state import count, managed
from pytest_tfharness.testrun.tracebacks import skip_test


class Life:
    """Any step can run alone, or again, and then applies the example first."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._trial: Trial | None = None
        # The test whose apply failed, and has reported why.
        self._failed: pytest.Item | None = None

    def applies(self, item: pytest.Item) -> None:
        self.close()
        self._failed = None
        self._applied(item)

    def settles(self, item: pytest.Item) -> None:
        self._applied(item).workspace.assert_idempotent()

    def destroys(self, item: pytest.Item) -> None:
        trial = self._applied(item)
        try:
            # The engine's own destroy would take what the example imported too, so that is left to the teardown.
            if not trial.runner.copy.configuration().imports:
                trial.workspace.destroy()
                if left := list(managed(trial.runner.read_state())):
                    raise CheckFailed(f"a destroy left {count(len(left), 'resource')}: {', '.join(left)}")
        except Exception as error:
            if "prevent_destroy" in trial.runner.copy.configuration().words:
                error.add_note(f"If prevent_destroy is meant to stop it, list {item.nodeid} in tfh_expected_failures.")
            # So that the test is known to have failed when its workspace is torn down, or kept.
            item.addfinalizer(self.close)
            raise
        self.close()

    def close(self) -> None:
        trial, self._trial = self._trial, None
        if trial:
            trial.tear_down()

    def _applied(self, item: pytest.Item) -> Trial:
        if self._failed not in (None, item):
            skip_test("the example does not apply")
        if not self._trial or self._failed:
            self.close()
            self._failed = item
            self._trial = start_trial(item, self._example)
            self._trial.apply()
            self._failed = None
        return self._trial
