"""How the test's process gets the plan of a waiting apply, and answers. `number` is that command's."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.supervisor.feature_requests import FeatureRequest

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.registry import Registry


@dataclass(frozen=True)
class WaitingApply:
    # The outcome whose `shown` has the plan, or None if the command ended before it had one.
    planned: Future[Outcome | None] = field(default_factory=Future)
    approved: Future[bool] = field(default_factory=Future)


# In the supervisor, by workspace and number, from before the engine starts until the plan has its answer.
WAITING: dict[tuple[str, str], WaitingApply] = {}


class AwaitPlan(FeatureRequest[Outcome | None], frozen=True):
    """For a command whose engine has started."""

    workspace: str
    number: str

    def serve(self, registry: Registry) -> Outcome | None:
        waiting = WAITING.get((self.workspace, self.number))
        return waiting.planned.result() if waiting else None


class AnswerPlan(FeatureRequest[None], frozen=True):
    workspace: str
    number: str
    approved: bool

    def serve(self, registry: Registry) -> None:
        if waiting := WAITING.get((self.workspace, self.number)):
            waiting.approved.set_result(self.approved)
