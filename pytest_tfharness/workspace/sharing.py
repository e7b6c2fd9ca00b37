"""A stack that is applied once for a whole run, by whichever process wants it first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.client.session import Session
from pytest_tfharness.journal.entry import dump_entry, load_entry
from pytest_tfharness.model import values
from pytest_tfharness.model.choices import in_effect
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.protocol.messages import Share
from pytest_tfharness.stacks.references import Ref, producers
from pytest_tfharness.stacks.shared import Claim, defined_twice
from pytest_tfharness.workspace.blueprint import Blueprint
from pytest_tfharness.workspace.creation import borrow, create
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.runner import Runner


def obtain(session: Session, blueprint: Blueprint, known: dict[str, Runner], own: Callable[[Runner], object]) -> Runner:
    """`known` has the shared stacks that this process already holds, by key. `own` is given a new one."""
    claim = Claim(session.group, blueprint.name, str(blueprint.engine), _define(blueprint))
    with claim.turn() as record:
        if record and claim.key in known and not known[claim.key].state.fate:
            _require_same_defaults(known[claim.key], blueprint, record)
            return known[claim.key]
        if record:
            own(runner := borrow(session, blueprint, load_entry(record["entry"])))
            runner.read_only = True
            _require_same_defaults(runner, blueprint, record)
            named = runner.copy.named_workspace
            runner.state.applied[named] = Applied.whole(runner.read_state(), runner.declared_outputs())
            runner.state.ever_applied.add(named)
        else:
            own(runner := create(session, blueprint))
            _require_shared(blueprint.name, producers(runner.variables.values))
            _apply(claim, runner, _defaults_of(runner, blueprint))
        runner.read_only = True
        known[claim.key] = runner
        return runner


def _define(blueprint: Blueprint) -> dict[str, str]:
    """What two definitions of one shared stack must agree on."""
    _require_shared(blueprint.name, [*blueprint.needs, *producers(blueprint.vars)])
    parts = {
        "source": str(blueprint.source and blueprint.source.resolve()),
        "hcl or files": {
            name: c.read_bytes() if isinstance(c, Path) and c.is_file() else c for name, c in blueprint.files.items()
        },
        "vars": _plain(blueprint.vars),
        "var_files": [file.found.read_bytes() if file.found else str(file.places) for file in blueprint.var_files],
        "env": blueprint.env,
        "backend": "server" if isinstance(blueprint.backend, StateServer) else values.plain(blueprint.backend),
        "needs": sorted(need.name for need in blueprint.needs),
        "exclude": blueprint.exclude,
        "folder": blueprint.folder,
        "git_ref": blueprint.git_ref,
        "module_sources": blueprint.module_sources,
        "dev_overrides": blueprint.dev_overrides,
        "mock or real": in_effect(blueprint.choices),
        "remote_states": {
            k: v.name if isinstance(v, Runner) else _plain(v) for k, v in blueprint.remote_states.items()
        },
        "destroy_imported": blueprint.destroy_imported,
    }
    return {name: values.digest(part) for name, part in parts.items()}


def _require_shared(name: str, needs: Iterable[object]) -> None:
    for need in needs:
        if isinstance(need, Runner) and not need.read_only:
            raise UsageError(f'shared stack "{name}" would outlive "{need.name}", which it needs. Share that too.')


def _plain(given: Mapping[str, Any]) -> object:
    return values.plain(given, lambda value: repr(value) if isinstance(value, Ref) else value)


def _defaults_of(runner: Runner, blueprint: Blueprint) -> str:
    """A digest of those that count. Which they are is known only once there is a copy."""
    usable = runner.variables.usable_defaults(blueprint.default_vars)
    return values.digest(_plain({name: value for name, value in usable.items() if name not in blueprint.vars}))


def _require_same_defaults(runner: Runner, blueprint: Blueprint, record: Mapping[str, Any]) -> None:
    if _defaults_of(runner, blueprint) != record["defaults"]:
        raise defined_twice(blueprint.name, record, ["vars from tf_defaults"])


def _apply(claim: Claim, runner: Runner, defaults: str) -> None:
    state = runner.state
    entry = state.client.ask(Share(state.id, claim.key))
    claim.announce(state.client.run, state.id, test=entry.test, entry=dump_entry(entry), defaults=defaults)
    try:
        runner.workspace.apply()
    except BaseException as error:
        stopped = HarnessError(f'the apply of shared stack "{claim.name}" was broken off: {error!r}')
        claim.group.publish(claim.key, error if isinstance(error, HarnessError) else stopped)
        raise
    claim.group.publish(claim.key, None)
