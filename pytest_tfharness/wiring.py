"""Which features each workspace has in the supervisor, and the start of that process.

A feature is imported only when a workspace needs it, since every test waits for the supervisor to load.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_tfharness.model.choices import mock_names

if TYPE_CHECKING:
    from pytest_tfharness.protocol.requests import Start
    from pytest_tfharness.supervisor.hooks import SupervisorHooks
    from pytest_tfharness.supervisor.supervised_workspace import Neighbours, SupervisedWorkspace


def run_supervisor(start: Start) -> None:
    from pytest_tfharness.supervisor.main import main

    main(start, supervisor_hooks)


def supervisor_hooks(workspace: SupervisedWorkspace, neighbours: Neighbours) -> Iterator[SupervisorHooks]:
    """The first surrounds the others."""
    if mock_names(workspace.entry.choices):
        from pytest_tfharness.features.mocks.supervised import SupervisedMocks

        yield SupervisedMocks(workspace, neighbours)
    if "reuse" in workspace.entry.features:
        from pytest_tfharness.features.reuse.supervised import SupervisedReuse

        yield SupervisedReuse(workspace, neighbours)
    if "terragrunt" in workspace.entry.features:
        from pytest_tfharness.features.terragrunt.supervised import SupervisedUnit

        yield SupervisedUnit(workspace)
    from pytest_tfharness.features.coverage.sampling import Sampling

    yield Sampling()
    from pytest_tfharness.features.tftest.supervised import SupervisedTests

    yield SupervisedTests(workspace)
