"""Integration tests for Terraform and OpenTofu that leak nothing.

This package loads in every pytest run of its environment, so each name is imported when it is first used.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_tfharness.api.harness import Harness as Harness
    from pytest_tfharness.api.provider import Provider as Provider
    from pytest_tfharness.api.workspace import Workspace as Workspace
    from pytest_tfharness.client.operation import Operation as Operation
    from pytest_tfharness.client.operation import PlanOperation as PlanOperation
    from pytest_tfharness.concurrency.races import RaceOutcome as RaceOutcome
    from pytest_tfharness.concurrency.watch import Watch as Watch
    from pytest_tfharness.model.changes import Change as Change
    from pytest_tfharness.model.checks import Check as Check
    from pytest_tfharness.model.diagnostics import Diagnostic as Diagnostic
    from pytest_tfharness.model.engine import Engine as Engine
    from pytest_tfharness.model.engine import Version as Version
    from pytest_tfharness.model.errors import CleanupFailed as CleanupFailed
    from pytest_tfharness.model.errors import HarnessError as HarnessError
    from pytest_tfharness.model.errors import OutputUnavailable as OutputUnavailable
    from pytest_tfharness.model.errors import StateUnreadable as StateUnreadable
    from pytest_tfharness.model.errors import UsageError as UsageError
    from pytest_tfharness.model.events import Event as Event
    from pytest_tfharness.model.outputs import Outputs as Outputs
    from pytest_tfharness.model.plan import Plan as Plan
    from pytest_tfharness.model.result import CommandTimeout as CommandTimeout
    from pytest_tfharness.model.result import ProviderCrashed as ProviderCrashed
    from pytest_tfharness.model.result import Result as Result
    from pytest_tfharness.model.result import StateLocked as StateLocked
    from pytest_tfharness.model.result import TerraformError as TerraformError
    from pytest_tfharness.model.run_results import RunResult as RunResult
    from pytest_tfharness.model.state import Resource as Resource
    from pytest_tfharness.model.state import State as State
    from pytest_tfharness.model.values import UNKNOWN as UNKNOWN
    from pytest_tfharness.model.values import Unknown as Unknown
    from pytest_tfharness.protocol.replies import StateRequest as StateRequest
    from pytest_tfharness.relay.records import Call as Call
    from pytest_tfharness.stacks.references import Ref as Ref
    from pytest_tfharness.workspace.assertions import ExpectedFailure as ExpectedFailure
    from pytest_tfharness.workspace.faults import Fault as Fault
    from pytest_tfharness.workspace.faults import StateServer as StateServer

__version__ = "0.2.0"


def pytest_addoption(pluginmanager: Any) -> None:
    """For each name in a `pytest_plugins` list, pytest would first go through every installed package."""
    pluginmanager.import_plugin("pytest_tfharness.plugin")


class _Unrewritten:
    """pytest would recompile each of our modules to rewrite its asserts, in every run that cannot cache that."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(f"{__name__}.") else None


sys.meta_path.insert(0, _Unrewritten())

_MODULES = {
    "api.harness": ["Harness"],
    "api.provider": ["Provider"],
    "api.workspace": ["Workspace"],
    "client.operation": ["Operation", "PlanOperation"],
    "concurrency.races": ["RaceOutcome"],
    "concurrency.watch": ["Watch"],
    "model.changes": ["Change"],
    "model.checks": ["Check"],
    "model.diagnostics": ["Diagnostic"],
    "model.engine": ["Engine", "Version"],
    "model.errors": ["CleanupFailed", "HarnessError", "OutputUnavailable", "StateUnreadable", "UsageError"],
    "model.events": ["Event"],
    "model.outputs": ["Outputs"],
    "model.plan": ["Plan"],
    "model.result": ["CommandTimeout", "ProviderCrashed", "Result", "StateLocked", "TerraformError"],
    "model.run_results": ["RunResult"],
    "model.state": ["Resource", "State"],
    "model.values": ["UNKNOWN", "Unknown"],
    "protocol.replies": ["StateRequest"],
    "relay.records": ["Call"],
    "stacks.references": ["Ref"],
    "workspace.assertions": ["ExpectedFailure"],
    "workspace.faults": ["Fault", "StateServer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
