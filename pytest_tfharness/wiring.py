"""Which features each workspace has in the supervisor, and the start of that process.

A large feature is imported only when a workspace needs it, since every test waits for the supervisor to load.
"""

from __future__ import annotations

from pathlib import Path

from pytest_tfharness.features.coverage.sampling import Sampling
from pytest_tfharness.features.policies.supervised import SupervisedReviews
from pytest_tfharness.features.tftest.supervised import SupervisedTests
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.choices import mock_names
from pytest_tfharness.supervisor.hooks import SupervisorHooks
from pytest_tfharness.supervisor.main import main
from pytest_tfharness.supervisor.supervised_workspace import Neighbours, SupervisedWorkspace


def run_supervisor(folder: str) -> None:
    main(RunFolder(Path(folder)), supervisor_hooks)


def supervisor_hooks(workspace: SupervisedWorkspace, neighbours: Neighbours) -> list[SupervisorHooks]:
    """The first surrounds the others."""
    hooks: list[SupervisorHooks] = []
    if mock_names(workspace.entry.choices):
        from pytest_tfharness.features.mocks.supervised import SupervisedMocks

        hooks.append(SupervisedMocks(workspace, neighbours))
    if "reuse" in workspace.entry.features:
        from pytest_tfharness.features.reuse.supervised import SupervisedReuse

        hooks.append(SupervisedReuse(workspace, neighbours))
    if "terragrunt" in workspace.entry.features:
        from pytest_tfharness.features.terragrunt.supervised import SupervisedUnit

        hooks.append(SupervisedUnit(workspace))
    hooks.append(SupervisedReviews(workspace))
    hooks.append(Sampling())
    hooks.append(SupervisedTests(workspace))
    return hooks
