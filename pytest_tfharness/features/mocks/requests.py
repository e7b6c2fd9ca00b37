"""What the test's process asks the supervisor about a workspace's mocks. `workspace` is that workspace's id."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pytest_tfharness.features.mocks.questions import OutsideChange, Question, Ruling
from pytest_tfharness.supervisor.feature_requests import FeatureRequest

if TYPE_CHECKING:
    from pytest_tfharness.features.mocks.supervised import SupervisedMocks
    from pytest_tfharness.supervisor.registry import Registry


class ListApproximated(FeatureRequest[dict[str, str]], frozen=True):
    workspace: str
    provider: str

    def serve(self, registry: Registry) -> dict[str, str]:
        mocks = _mocks(registry, self.workspace)
        return dict(mocks.world.approximated.get(self.provider, {})) if mocks else {}


class DeclareRule(FeatureRequest[None], frozen=True):
    """Has a mock ask about that type from now on. The parts of the rule that are not functions are checked."""

    workspace: str
    provider: str
    name: str
    values: Mapping[str, Any]
    where: Mapping[str, Any]

    def serve(self, registry: Registry) -> None:
        mocks = _mocks(registry, self.workspace)
        assert mocks is not None
        mocks.declare(self.provider, self.name, self.values, self.where)


class DeclareDefaults(FeatureRequest[bool], frozen=True):
    """By a provider's name, then by type. Each is checked once that provider is mocked. False if none can be."""

    workspace: str
    rules: Mapping[str, Mapping[str, Mapping[str, Any]]]

    def serve(self, registry: Registry) -> bool:
        if mocks := _mocks(registry, self.workspace):
            mocks.defaults = self.rules
        return mocks is not None


class ChangeOutside(FeatureRequest[int], frozen=True):
    """Answered with the change's number."""

    workspace: str
    change: OutsideChange

    def serve(self, registry: Registry) -> int:
        mocks = _mocks(registry, self.workspace)
        assert mocks is not None
        return mocks.change_outside(self.change)


class WasChangeFound(FeatureRequest[bool], frozen=True):
    """Whether a command of the test has refreshed the object since. Its workspace may be gone."""

    number: int

    def serve(self, registry: Registry) -> bool:
        from pytest_tfharness.features.mocks.outside import changes_of

        return self.number in changes_of(registry.run).found


class AwaitQuestion(FeatureRequest[Question | None], frozen=True):
    """Carries the ruling on the question before. Answered with None once the workspace is gone."""

    workspace: str
    ruling: Ruling | None

    def serve(self, registry: Registry) -> Question | None:
        mocks = _mocks(registry, self.workspace)
        return mocks.world.returns.exchange(self.ruling) if mocks else None


def _mocks(registry: Registry, workspace: str) -> SupervisedMocks | None:
    from pytest_tfharness.features.mocks.supervised import mocks_of

    return mocks_of(registry[workspace])
