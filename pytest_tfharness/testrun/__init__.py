"""What one pytest run needs: its options, the lifetimes of its workspaces, time limits, reports and xdist.

This module loads in every pytest run, so it imports the rest only when a test wants `tf`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_tfharness.testrun.runtime import Runtime

RUNTIME = pytest.StashKey["Runtime"]()


def runtime_of(session: pytest.Session) -> Runtime:
    """The first call starts the supervisor, which then loads while this process imports the rest."""
    if RUNTIME not in session.config.stash:
        from pytest_tfharness.testrun.startup import open_session

        opened = open_session(session.config)
        from pytest_tfharness.testrun.runtime import Runtime

        session.config.stash[RUNTIME] = Runtime(session, opened)
    return session.config.stash[RUNTIME]
