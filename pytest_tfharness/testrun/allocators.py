"""Which allocator each test and fixture has. A feature can put its own in `Setup`."""

from __future__ import annotations

import pytest

from pytest_tfharness.workspace.places import Allocator

Owner = pytest.Item | pytest.FixtureRequest


class Allocators:
    # That of the shared stacks.
    shared = Allocator()

    def of(self, owner: Owner) -> Allocator:
        return Allocator()

    def leave(self, owner: object) -> None:
        """The owner's workspaces are gone."""
