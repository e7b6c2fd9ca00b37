"""Makes the workspaces of one engine, and gives each to the test or fixture that asked for it."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.client.session import Session
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.workspace import creation, sharing
from pytest_tfharness.workspace.early_secrets import SecretsOnError
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.scope import Scope
from pytest_tfharness.workspace.spec import Arguments, Defaults, WorkspaceSpec


@dataclass
class Host:
    """What a harness asks of whoever runs it. The pytest plugin answers for the current test or fixture."""

    session: Session
    # Who owns what is made now, and where a relative source is looked for.
    scope: Callable[[], Scope]
    folders: Callable[[], Sequence[Path]]
    # Who owns a shared stack.
    whole_run: Callable[[], Scope]
    defaults: Callable[[], Defaults]
    hook_makers: Sequence[Callable[[Runner], RunnerHooks]] = ()
    shared: dict[str, Runner] = field(default_factory=dict)
    made: weakref.WeakSet[Runner] = field(default_factory=weakref.WeakSet)


@dataclass(frozen=True)
class Factory:
    host: Host
    engine: Engine
    # Makes what a test is to hold for each new workspace.
    make_handle: Callable[[Runner, WorkspaceSpec], object] = lambda runner, spec: None

    def create(self, arguments: Arguments) -> Runner:
        with self.learning_secrets(arguments) as early:
            spec = self.spec_for(arguments, early)
            scope = self.host.scope()
            return self.own(scope, creation.create(self.host.session, spec, scope.allocator()), spec)

    def share(self, arguments: Arguments) -> Runner:
        """The run's one copy of that stack, applied."""
        with self.learning_secrets(arguments) as early:
            host, scope = self.host, self.host.whole_run()
            spec = self.spec_for(arguments, early)
            return sharing.obtain(
                host.session, spec, scope.allocator(), host.shared, lambda new: self.own(scope, new, spec)
            )

    def learning_secrets(self, arguments: Arguments) -> SecretsOnError:
        given: list[object] = [arguments.vars, arguments.env, arguments.backend]
        return SecretsOnError(self.host.folders(), arguments.source, arguments.hcl, arguments.files, given)

    def spec_for(self, arguments: Arguments, early: SecretsOnError) -> WorkspaceSpec:
        host = self.host
        # This comes first, since it may set a fixture up, which must then outlive this scope's workspaces.
        defaults = host.defaults()
        early.given += [defaults.vars, defaults.env]
        spec = arguments.checked(host.session, self.engine, host.folders(), defaults, host.scope().label)
        name = arguments.name or self.unused_name(spec.stem)
        return replace(spec, name=name, hook_makers=host.hook_makers)

    def unused_name(self, name: str) -> str:
        """A number is added if need be, so that errors and reports can tell two copies of one stack apart."""
        taken = {other.name for other in list(self.host.made) if not other.state.fate}
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        return next(free for free in itertools.chain([name], numbered) if free not in taken)

    def own(self, scope: Scope, runner: Runner, spec: WorkspaceSpec) -> Runner:
        self.make_handle(runner, spec)
        scope.own(runner)
        self.host.made.add(runner)
        runner.variables.take_defaults()
        runner.variables.check()
        return runner
