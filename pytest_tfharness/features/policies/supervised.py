"""Reviewed commands in the supervisor. Any other is passed on as it is."""

from __future__ import annotations

from collections.abc import Callable

from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.hooks import SupervisorHooks
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace


class SupervisedReviews(SupervisorHooks):
    """It must lie inside a wrapper's hooks, so that the plan has all that the wrapper gives to the apply."""

    def __init__(self, workspace: SupervisedWorkspace) -> None:
        self._workspace = workspace

    def around_command(self, job: Job, command: RunCommand, proceed: Callable[[RunCommand], None]) -> None:
        if not command.reviewed or command.spec.name not in ("plan", "apply"):
            proceed(command)
            return
        from pytest_tfharness.features.policies.reviewed_command import ReviewedCommand

        ReviewedCommand(self._workspace, job, command, proceed).run()
