"""Where a feature takes part in the supervisor's work for one workspace. `wiring.py` says which features do."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.selections import Package, Selection
from pytest_tfharness.journal.entry import Loss
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome, TeardownReport
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.job import Job

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors import Interceptor
    from pytest_tfharness.relay.routing import RouteMaker


class OutputFilter(Protocol):
    """Has the engine print more than the test asked for, and passes on only what it did ask for."""

    flags: Sequence[str]
    # The engine writes here, in place of the command's own file.
    path: Path

    def close(self) -> None:
        """The engine has ended. Finish passing on what it wrote."""


@dataclass
class EngineRun:
    """A command whose folder is initialised, and whose engine is about to start."""

    job: Job
    command: RunCommand
    configuration: Configuration
    selection: Selection
    # True if every provider goes through the relay.
    relayed: bool
    # True under `tfharness exec`, where the user has the terminal, and neither of the next two is used.
    interactive: bool = False
    interceptors: list[Interceptor] = field(default_factory=list)
    output_filter: OutputFilter | None = None
    # Set once the engine has ended.
    outcome: Outcome | None = None


class TeardownWork(Protocol):
    """What a feature may use of a teardown."""

    job: Job
    report: TeardownReport
    # Why something is left. Any cause fails the teardown.
    causes: list[str]

    def latest_context(self) -> Context:
        """That of the command which last made something, in the copy that it ran in."""

    def may_hold_resources(self) -> bool: ...


class SupervisorHooks:
    """A feature overrides those that it needs."""

    def around_command(self, job: Job, command: RunCommand, proceed: Callable[[RunCommand], None]) -> None:
        """Surrounds each command of the test, with its `init`. The command's outcome is then the job's last."""
        proceed(command)

    def around_engine(self, run: EngineRun) -> contextlib.AbstractContextManager[None]:
        """Surrounds every command that needs `init`, those of teardown included."""
        return contextlib.nullcontext()

    def route_for(self, job: Job, package: Package) -> RouteMaker | None:
        """What is to answer for that provider in the job's command, if the entry says that it is not wholly real."""
        return None

    def state_read(self, state: State) -> None:
        """The supervisor has read the workspace's state, as it does before and after each command that changes it."""

    def stays_up(self, report: TeardownReport) -> bool:
        """Asked when the workspace's time has come. With True, it is not torn down."""
        return False

    def around_teardown(self, work: TeardownWork, proceed: Callable[[], None], *, whole: bool) -> None:
        """Surrounds a `whole` teardown, or the destroying of some objects of a workspace that stays up."""
        proceed()

    def test_gone(self) -> None:
        """The test's process will answer no more about this workspace. A teardown may still follow."""

    def engine_context(self, job: Job, context: Context) -> Context:
        """What `around_command` would make of that context, for a command that it cannot surround."""
        return context

    def words_to_configure(self, loss: Loss, root: Path) -> list[str] | None:
        """A command that changes nothing and configures the providers as that of `loss` did, if `plan` would not."""
        return None


@contextlib.contextmanager
def around_engine(hooks: Sequence[SupervisorHooks], run: EngineRun) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for hook in hooks:
            stack.enter_context(hook.around_engine(run))
        yield
