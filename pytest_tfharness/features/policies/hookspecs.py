"""The hooks that a `conftest.py` or a plugin may define. This module loads in every pytest run."""

from __future__ import annotations

from typing import Any

PLAN, STATE = "pytest_tfharness_plan", "pytest_tfharness_state"


def pytest_tfharness_plan(workspace: Any, plan: Any) -> None:
    """Gets the `Workspace` and each `Plan` of a test, before it is applied. A failed `assert` fails the test."""


def pytest_tfharness_state(workspace: Any, state: Any) -> None:
    """Gets the `Workspace` and its `State` after each apply. A failed `assert` fails the test."""
