"""`tfh_expected_failures`, for a repository that has no Python in which to write an `xfail` mark."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pytest


class ExpectedFailures:
    """Each line is a test's id, in which `*` matches any text, and then perhaps `# a reason`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._reasons: dict[re.Pattern[str], str] = {}
        for line in lines:
            test, *reason = re.split(r"\s+#\s*", line.strip(), maxsplit=1)
            # The brackets at an id's end name its engine.
            pattern = ".*".join(map(re.escape, test.split("*"))) + r"(?:\[.*\])?"
            self._reasons[re.compile(pattern)] = ": ".join(["listed in tfh_expected_failures", *reason])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        for pattern, reason in self._reasons.items():
            if pattern.fullmatch(item.nodeid):
                # Strict, or a line that outlived its cause would hide the next failure.
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
