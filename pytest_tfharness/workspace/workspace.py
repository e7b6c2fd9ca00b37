"""A throwaway copy of a stack, with its own state."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.arguments import strings
from pytest_tfharness.engine.statefile import local_state_path, selected_workspace
from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.checks import Check
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.engine import full_address, load_engine, registry
from pytest_tfharness.model.errors import (
    HarnessError,
    OutputUnavailable,
    Reason,
    StateUnreadable,
    UsageError,
    suggest,
)
from pytest_tfharness.model.outputs import Outputs
from pytest_tfharness.model.state import Resource, State, managed, state_without
from pytest_tfharness.stacks.references import NO_MOCK, Ref
from pytest_tfharness.workspace import assertions, making, sources, variables
from pytest_tfharness.workspace.assertions import ExpectedFailure
from pytest_tfharness.workspace.commands import Commands, Strings, Vars
from pytest_tfharness.workspace.directory import Directory
from pytest_tfharness.workspace.faults import Provider
from pytest_tfharness.workspace.lifetime import tear_down
from pytest_tfharness.workspace.probes import Probe, Probes


class Workspace(Commands):
    """Made by `tf.workspace()`. It lives as long as the test or fixture that made it, or its `with` block."""

    def __init__(
        self,
        directory: Directory,
        vars: Vars,
        var_files: Sequence[Path],
        needs: Sequence[Self],
        folders: Sequence[Path],
    ) -> None:
        super().__init__(directory, vars, var_files, needs)
        self._folders = folders
        self._probes = Probes(self.name)
        self._is_twin = False

    @property
    def path(self) -> Path:
        """The root module's copy."""
        return self._directory.root

    @property
    def state(self) -> State:
        """A whole snapshot, even while an apply is running."""
        return self._directory.state()

    @property
    def outputs(self) -> Outputs:
        holding = self._directory.holding
        holding.catch_up()
        # Read first: if an apply ends between the two, the state is the newer.
        applied = holding.applied
        state: State | StateUnreadable
        try:
            state = self._directory.read_state()
        except StateUnreadable as error:
            state = error
        return Outputs(self.name, state, self._declared_outputs(), applied, torn_down=bool(holding.fate))

    def wait_for_output(self, name: str, timeout: float | str = 60) -> Any:
        """The output's value, as soon as an apply in the background has given it one."""
        seconds, holding = parse_duration(timeout), self._directory.holding
        limit = time.monotonic() + seconds
        while True:
            changing = holding.changing
            try:
                return self.outputs[name]
            except OutputUnavailable as error:
                gave_up = error.reason == "incomplete-apply" and not changing and not holding.changing
                if gave_up or error.reason == "not-declared":
                    raise
                if time.monotonic() >= limit:
                    raise OutputUnavailable(f"after {format_duration(seconds)}, {error}", error.reason) from None
            time.sleep(0.5 if holding.entry.backend == "remote" else 0.02)

    def ref(self, name: str, *, mock: Any = NO_MOCK) -> Ref:
        """A lazy output for another workspace's `vars`. `mock` stands in for it in plans only."""
        return Ref(self, name, mock)

    @property
    def remote_state(self) -> Ref:
        """A lazy `{"backend": ..., "config": {...}}`, for another stack's `terraform_remote_state`."""
        return Ref(self, None)

    def twin(self) -> Workspace:
        """A second working directory on the same state. It lives as long as this workspace."""
        self._require_writable("a twin")
        self._directory.holding.require_open()
        twin = Workspace(making.make_twin(self._directory), self.vars, self._var_files, self._needs, self._folders)
        twin._is_twin, twin._overlay = True, self._overlay
        # Done now, so that a race is between the commands and not between their inits.
        twin.init()
        return twin

    def use_source(self, source: sources.PathLike, git_ref: str | None = None, *, files: Vars = None) -> None:
        """Swap the configuration for that of `source`, as it is now or was at `git_ref`, and keep the state."""
        holding = self._directory.holding
        self._require_writable("use_source()")
        holding.require_open()
        holding.catch_up()
        if self._is_twin or holding.operations:
            raise UsageError("use_source() cannot be called on a twin, or while a command is running.")
        if git_ref is None:
            found = sources.look_up(source, self._folders, "stack")
        else:
            found = sources.at_git_ref(source, self._folders, git_ref, holding.folder / f"git-{next(holding.numbers)}")
        given = variables.paths_in(self.vars, self._var_files)
        making.swap_source(self._directory, found, variables.as_mapping(files, "files"), given)
        making.point_at_needs(self._directory, [need._directory for need in self._needs])

    def provider(self, name: str) -> Provider:
        """`name` is the provider's local name or its source address."""
        holding = self._directory.holding
        holding.require_open()
        if self._directory.configuration().has_remote_modules and not self._read_only:
            self.init()
        required = self._directory.configuration().providers
        full = full_address(name, registry(load_engine(holding.entry.engine)))
        found = [a for a, names in required.items() if name in names] or [a for a in required if a == full]
        if len(found) != 1:
            choices = found or {local for names in required.values() for local in names}
            problem = "more than one provider" if found else "no provider"
            raise UsageError(f'stack "{self.name}" uses {problem} "{name}".{suggest(name, choices)}')
        return Provider(holding.client, holding.entry.id, found[0], self._directory)

    def forget_unrecorded(self, *addresses: str) -> None:
        """Tell teardown that these, whose creation the test cut short, left nothing behind. No address means all."""
        holding = self._directory.holding
        holding.require_open()
        holding.client.ask("forget", workspace=holding.entry.id, addresses=strings(addresses, "addresses"))

    def probe(self, target: str, exists: Callable[[Resource], object], *, timeout: float | str = 0) -> None:
        """Say how to tell whether a resource really exists. `target` is a type, an address or a pattern.

        `assert_exists` uses it, and so does a check after each destroy. `timeout` lets reality catch up.
        """
        if not callable(exists):
            raise UsageError(f"probe() takes a function of a Resource, not {exists!r}.")
        configuration = self._directory.configuration()
        known = configuration.words | {resource.type for resource in self.state.values()} | {"module"}
        if "*" not in target and not configuration.has_remote_modules:
            for word in (word for word in without_keys(target).split(".") if word not in known):
                raise UsageError(f'stack "{self.name}" has no "{word}" to probe.{suggest(word, known)}')
        self._probes.probes.append(Probe(target, exists, parse_duration(timeout)))

    def assert_exists(self, target: str | None = None) -> None:
        """Assert that the probes find what the state holds: all that they apply to, or `target`."""
        self._probes.assert_exist(self.state, target)

    def assert_idempotent(self) -> None:
        """Assert that another apply would change nothing."""
        self._require_applied("assert_idempotent")
        assertions.assert_nothing_pending(self.name, self.plan(vars=self._overlay))

    def assert_no_drift(self) -> None:
        """Assert that every resource is as the state has it."""
        self._require_applied("assert_no_drift")
        assertions.assert_nothing_drifted(self.name, self.plan(vars=self._overlay, refresh_only=True))

    def assert_importable(self, address: str, id: str | None = None, *, ignore: Strings = ()) -> None:
        """Import the resource into a scratch state, and assert that a plan would then leave it alone."""
        self._require_applied("assert_importable")
        state = self.state
        resource = state[address]
        if id is None and not resource.get("id"):
            raise UsageError(f"{address} has no id attribute. Give assert_importable() the id to import.")
        import_id = str(resource["id"] if id is None else id)
        directory = making.make_scratch(self._directory, state_without(state, [resource]))
        with Workspace(directory, {**self.vars, **self._overlay}, self._var_files, (), self._folders) as scratch:
            imported = scratch.run("import", "-input=false", address, import_id, check=False)
            if not imported.ok:
                why = "\n\n".join(map(str, imported.errors)) or imported.stderr
                raise AssertionError(
                    secrets.mask(f"{address} cannot be imported with the id {json.dumps(import_id)}:\n\n{why}")
                )
            plan = scratch.plan(targets=address)
        assertions.assert_import_matches(address, import_id, plan, strings(ignore, "ignore"))

    def expect_failure(
        self, match: str | None = None, *, address: str | None = None
    ) -> contextlib.AbstractContextManager[ExpectedFailure]:
        """Assert that a command in the block fails, with an error that matches and is at that address."""
        return assertions.expect_failure(self.name, match, address, self._check_results)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        session = self._directory.holding.session
        if error:
            session.notice(error)
        if not self._read_only and not self._is_twin:
            tear_down(session, [self], failed=isinstance(error, Exception))

    def __repr__(self) -> str:
        return f"<Workspace {self.name!r}>"

    def _declared_outputs(self) -> Mapping[str, str]:
        return self._directory.read_declared_outputs()

    def _remote_state(self) -> Mapping[str, Any]:
        holding, entry = self._directory.holding, self._directory.holding.entry
        holding.catch_up()
        if holding.applied.incomplete or not holding.ever_applied or holding.fate == "destroyed":
            reason: Reason = "incomplete-apply" if holding.applied.incomplete else "not-applied"
            raise OutputUnavailable(f'the state of stack "{self.name}" is not that of a complete apply.', reason)
        if entry.backend == "local":
            root = holding.folder / entry.root
            path = local_state_path(root, selected_workspace(root, self._directory.environment()))
            return {"backend": "local", "config": {"path": str(path)}}
        backend = json.loads((self.path / ".terraform" / "terraform.tfstate").read_bytes())["backend"]
        settings = {name: value for name, value in backend["config"].items() if value is not None}
        secrets.learn_named(settings)
        return {"backend": backend["type"], "config": settings}

    def _require_applied(self, assertion: str) -> None:
        self._directory.holding.require_open()
        if not managed(self.state) and not self._directory.holding.applied.complete:
            raise UsageError(f'{assertion}() needs an applied stack, and "{self.name}" is not. Call apply() first.')

    def _check_results(self) -> Iterator[Check]:
        """Those of the command that just failed. If it failed while planning, a plan shows them."""
        order = self._directory.last_order
        if order and self._directory.last_touched:
            yield from self.state.checks.values()
        elif order:
            with swallowed(HarnessError):
                yield from self._replan(order).checks.values()

    @contextlib.contextmanager
    def _checking_destroyed(self) -> Iterator[None]:
        before = managed(self.state) if self._probes.probes else {}
        yield
        after = self.state if before else {}
        if survivors := self._probes.survivors(r for address, r in before.items() if address not in after):
            raise AssertionError(self._probes.describe_survivors(survivors))
