"""Has xdist give all the runs of one test file to one worker, so that the engine carries the file out once."""

from __future__ import annotations

import re

from xdist.scheduler import LoadGroupScheduling

_RUN = re.compile(r"(.*\.(?:tf|tofu)test\.(?:hcl|json))::[^\[]*(.*)")


class FilesTogether(LoadGroupScheduling):  # type: ignore[misc]
    """Any other test is handed out alone, or with its `xdist_group`."""

    def _split_scope(self, nodeid: str) -> str:
        run = _RUN.fullmatch(nodeid)
        return run[1] + run[2] if run else str(super()._split_scope(nodeid))
