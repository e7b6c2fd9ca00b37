"""Has xdist give one worker all the tests that share a workspace, so that its work is done once."""

from __future__ import annotations

from xdist.scheduler import LoadGroupScheduling

from pytest_tfharness.testrun.setup import setup_of


class KeepingTogether(LoadGroupScheduling):  # type: ignore[misc]
    """Any other test is handed out alone, or with its `xdist_group`."""

    def _split_scope(self, nodeid: str) -> str:
        for pattern in setup_of(self.config).kept_together:
            if match := pattern.fullmatch(nodeid):
                return "".join(match.groups(""))
        return str(super()._split_scope(nodeid))
