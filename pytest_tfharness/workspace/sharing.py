"""A stack that is applied once for a whole run, by whichever process wants it first."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.model import values
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.stacks.references import Ref, references
from pytest_tfharness.stacks.shared import Claim, digest
from pytest_tfharness.supervisor.journal import dump_entry, load_entry
from pytest_tfharness.workspace.directory import Directory
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.making import Blueprint
from pytest_tfharness.workspace.workspace import Workspace


def define(
    blueprint: Blueprint, vars: Mapping[str, Any], var_files: list[Path], needs: list[Workspace]
) -> dict[str, str]:
    """What two definitions of one shared stack must agree on."""
    producers: list[Any] = [ref._producer for ref in references(vars)]
    for need in (need for need in [*needs, *producers] if not need._read_only):
        raise UsageError(
            f'shared stack "{blueprint.name}" would outlive "{need.name}", which it needs. Share that too.'
        )
    backend = "server" if isinstance(blueprint.backend, StateServer) else values.plain(blueprint.backend)
    parts = {
        "source": str(blueprint.source and blueprint.source.resolve()),
        "hcl or files": {
            name: c.read_bytes() if isinstance(c, Path) and c.is_file() else c for name, c in blueprint.files.items()
        },
        "vars": values.plain(vars, lambda value: repr(value) if isinstance(value, Ref) else value),
        "var_files": [path.is_absolute() and path.read_bytes() for path in var_files],
        "env": blueprint.env,
        "backend": backend,
        "needs": sorted(need.name for need in needs),
    }
    return {name: digest(part) for name, part in parts.items()}


def obtain(
    claim: Claim,
    known: dict[str, Workspace],
    make: Callable[[], Workspace],
    borrow: Callable[[Any], Workspace],
) -> Workspace:
    """`known` has the shared stacks that this process already holds, by key."""
    with claim.turn() as record:
        if record and claim.key in known and not known[claim.key]._directory.holding.fate:
            return known[claim.key]
        workspace = borrow(load_entry(record["entry"])) if record else make()
        if record:
            _assume_applied(workspace._directory)
        else:
            _apply(claim, workspace)
        workspace._read_only = True
        known[claim.key] = workspace
        return workspace


def _apply(claim: Claim, workspace: Workspace) -> None:
    holding = workspace._directory.holding
    holding.client.ask("share", workspace=holding.entry.id, key=claim.key)
    claim.announce(holding.client.run, holding.entry.id, test=holding.entry.test, entry=dump_entry(holding.entry))
    try:
        workspace.apply()
    except BaseException as error:
        stopped = HarnessError(f'the apply of shared stack "{claim.name}" was broken off: {error!r}')
        claim.group.publish(claim.key, error if isinstance(error, HarnessError) else stopped)
        raise
    claim.group.publish(claim.key, None)


def _assume_applied(directory: Directory) -> None:
    directory.holding.applied = Applied.whole(directory.read_state(), directory.read_declared_outputs())
    directory.holding.ever_applied = True
