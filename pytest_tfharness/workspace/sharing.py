"""A stack that is applied once for a whole run, by whichever process wants it first."""

from __future__ import annotations

import contextlib
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_tfharness.client.session import Session
from pytest_tfharness.journal.entry import dump_entry, load_entry
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model import values
from pytest_tfharness.model.choices import in_effect
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.model.values import digest
from pytest_tfharness.protocol.requests import Share
from pytest_tfharness.stacks.references import Ref, producers
from pytest_tfharness.workspace.allocation import Allocator
from pytest_tfharness.workspace.creation import borrow, create
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.planning import MACHINE_READABLE
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.spec import WorkspaceSpec


def obtain(
    session: Session,
    spec: WorkspaceSpec,
    allocator: Allocator,
    known: dict[str, Runner],
    own: Callable[[Runner], object],
) -> Runner:
    """`known` has the shared stacks that this process already holds, by key. `own` is given a new one."""
    claim = Claim(session.group, spec.name, str(spec.engine), _define(spec))
    with claim.turn() as record:
        if record and claim.key in known and not known[claim.key].state.fate:
            _require_same_defaults(known[claim.key], spec, record)
            return known[claim.key]
        if record:
            own(runner := borrow(session, spec, load_entry(record["entry"])))
            runner.read_only = True
            _require_same_defaults(runner, spec, record)
            named = runner.copy.named_workspace
            runner.state.applied[named] = Applied.whole(runner.read_state(), runner.declared_outputs())
            runner.state.ever_applied.add(named)
        else:
            own(runner := create(session, spec, allocator))
            _require_shared(spec.name, producers(runner.variables.values))
            _apply(claim, runner, _defaults_of(runner, spec))
        runner.read_only = True
        known[claim.key] = runner
        return runner


def _define(spec: WorkspaceSpec) -> dict[str, str]:
    """What two definitions of one shared stack must agree on."""
    _require_shared(spec.name, [*spec.needs, *producers(spec.vars)])
    parts = {
        "source": str(spec.source and spec.source.resolve()),
        "hcl or files": {
            name: c.read_bytes() if isinstance(c, Path) and c.is_file() else c for name, c in spec.files.items()
        },
        "vars": _plain(spec.vars),
        "var_files": [file.found.read_bytes() if file.found else str(file.places) for file in spec.var_files],
        "env": spec.env,
        "backend": "server" if isinstance(spec.backend, StateServer) else values.plain(spec.backend),
        "needs": sorted(need.name for need in spec.needs),
        "exclude": spec.exclude,
        "folder": spec.folder,
        "git_ref": spec.git_ref,
        "module_sources": {**spec.default_sources, **spec.module_sources},
        # A function is known by its name, which is the same in each worker.
        **{
            key: values.plain(given, lambda part: getattr(part, "__qualname__", part))
            for key, given in spec.feature_defaults.items()
        },
        **{argument.name: _plain(argument.given) for argument in spec.for_features},
        "dev_overrides": spec.dev_overrides,
        "mock or real": in_effect(spec.choices),
        "remote_states": {k: v.name if isinstance(v, Runner) else _plain(v) for k, v in spec.remote_states.items()},
        "destroy_imported": spec.destroy_imported,
    }
    return {name: values.digest(part) for name, part in parts.items()}


def _require_shared(name: str, needs: Iterable[object]) -> None:
    for need in needs:
        if isinstance(need, Runner) and not need.read_only:
            raise UsageError(f'shared stack "{name}" would outlive "{need.name}", which it needs. Share that too.')


def _plain(given: Mapping[str, Any]) -> object:
    def comparable(value: object) -> object:
        if isinstance(value, values.Deferred):
            return {repr(value): value.value}
        return repr(value) if isinstance(value, Ref) else value

    return values.plain(given, comparable)


def _defaults_of(runner: Runner, spec: WorkspaceSpec) -> str:
    """A digest of those that count. Which they are is known only once there is a copy."""
    usable = runner.variables.usable_defaults(spec.default_vars)
    return values.digest(_plain({name: value for name, value in usable.items() if name not in spec.vars}))


def _require_same_defaults(runner: Runner, spec: WorkspaceSpec, record: Mapping[str, Any]) -> None:
    if _defaults_of(runner, spec) != record["defaults"]:
        raise defined_twice(spec.name, record, ["vars from tf_defaults"])


def _apply(claim: Claim, runner: Runner, defaults: str) -> None:
    state = runner.state
    entry = state.client.ask(Share(state.id, claim.key))
    claim.announce(state.client.run, state.id, test=entry.test, entry=dump_entry(entry), defaults=defaults)
    try:
        for hook in runner.hooks:
            hook.before_sharing()
        runner.run(runner.prepare(["apply", "-auto-approve", *MACHINE_READABLE], None, None))
    except BaseException as error:
        stopped = HarnessError(f'the apply of shared stack "{claim.name}" was broken off: {error!r}')
        claim.group.publish(claim.key, error if isinstance(error, HarnessError | AssertionError) else stopped)
        raise
    claim.group.publish(claim.key, None)


def defined_twice(name: str, record: Mapping[str, Any], differing: list[str]) -> UsageError:
    unique = "\n  tf.unique() gives each test and worker another name, so have the stack make its own with random_id."
    return UsageError(
        f'shared stack "{name}" was first defined by {record["test"]}, with different'
        f" {' and '.join(differing)}.\n  Give both the same arguments, or give this one another name."
        + (unique if any(part.startswith("vars") for part in differing) else "")
    )


@dataclass(frozen=True)
class Claim:
    """How processes agree on who applies a shared stack. `definition` has a digest of each argument, by its name."""

    group: Group
    name: str
    engine: str
    definition: Mapping[str, str]

    @property
    def key(self) -> str:
        return digest([self.name, self.engine])

    @contextlib.contextmanager
    def turn(self) -> Iterator[dict[str, Any] | None]:
        """Gives the record of the stack once it is applied, or None if the caller is to apply it now."""
        from filelock import FileLock

        with FileLock(self.group.shared_file(self.key, "lock")).acquire(poll_interval=0.02):
            yield self._await_outcome()

    def announce(self, run: RunFolder, workspace: str, **details: object) -> None:
        record = {"run": run.folder.name, "workspace": workspace, "created": time.time(), **details}
        self.group.announce(self.key, {**record, "definition": self.definition})

    def _await_outcome(self) -> dict[str, Any] | None:
        outcome = self.group.shared_file(self.key, "outcome")
        while record := self.group.record(self.key):
            first, ours = record["definition"], self.definition
            if differing := [name for name in {**ours, **first} if first.get(name) != ours.get(name)]:
                raise defined_twice(self.name, record, differing)
            if outcome.exists():
                if error := pickle.loads(outcome.read_bytes()):
                    raise error
                return record
            # Its worker has died, and that worker's supervisor is finishing the apply.
            if not RunFolder(self.group.home.runs / record["run"]).live and self.group.record(self.key):
                raise HarnessError(f'the process that was applying shared stack "{self.name}" died.')
            time.sleep(0.02)
        return None
