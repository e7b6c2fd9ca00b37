"""The base of a request that a feature defines. The test's process imports this too, so it imports next to nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from pytest_tfharness.protocol.requests import Request

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.registry import Registry

T = TypeVar("T")


class FeatureRequest(Request[T], frozen=True):
    def serve(self, registry: Registry) -> T:
        """Called in the supervisor, in a thread of its own. Returns the reply."""
        raise NotImplementedError
