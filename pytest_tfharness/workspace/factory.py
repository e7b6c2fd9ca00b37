"""Makes the workspaces of one engine, and gives each to the test or fixture that asked for it."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.client.session import Session
from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import declarations
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.sensitive import learn_given
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model import secrets
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError, nearest
from pytest_tfharness.workspace import creation, sharing
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.scope import Scope
from pytest_tfharness.workspace.spec import Arguments, Defaults, WorkspaceSpec


@dataclass
class SecretsOnError:
    """Learns the secrets among the arguments of a workspace that cannot be made, since pytest shows those.

    The arguments are as the test gave them, so any of them may be junk.
    """

    folders: Sequence[Path]
    source: object
    hcl: object
    added: object
    # Those that map names to values: the variables, the environment and the backend's settings.
    given: list[object]

    def __enter__(self) -> SecretsOnError:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            return
        learn_given(*self.given)
        hidden = {
            name
            for module in self._readable_files()
            for name, found in declarations(module, "variable").items()
            if found.sensitive or found.ephemeral
        }
        for values in self.given:
            for name, value in values.items() if isinstance(values, Mapping) else ():
                # The error may be that its name is misspelt.
                if nearest(str(name).removeprefix("TF_VAR_"), hidden, cutoff=0.8):
                    secrets.ALL.learn(value)

    def _readable_files(self) -> Iterator[Module]:
        """Each by itself, since the error may be that another does not parse."""
        source = self.source
        stacks = [folder / source for folder in self.folders] if isinstance(source, str | os.PathLike) else []
        contents: dict[object, object] = {s / name: s / name for s in stacks for name in files.names_in(s)}
        contents |= {"main.tf": self.hcl, **(self.added if isinstance(self.added, Mapping) else {})}
        for name, content in contents.items():
            if not files.is_configuration(os.path.basename(str(name))):
                continue
            with swallowed(UsageError, OSError, UnicodeError):
                data = content.read_bytes() if isinstance(content, Path) else content
                data = data.encode() if isinstance(data, str) else data
                if isinstance(data, bytes):
                    blocks = files.parse(data, Path(str(name))).body.children("variable")
                    yield Module(tuple(block for block in blocks if block.labels), ())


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

    def create(self, arguments: Arguments, adjust: Callable[[WorkspaceSpec], WorkspaceSpec] = replace) -> Runner:
        """`adjust` can set what no argument does."""
        with self.learning_secrets(arguments) as early:
            spec = adjust(self.spec_for(arguments, early))
            scope = self.host.scope()
            return self.own(scope, creation.create(self.host.session, spec, scope.allocator()), spec)

    def share(self, arguments: Arguments) -> Runner:
        """The run's one copy of that stack, applied."""
        with self.learning_secrets(arguments) as early:
            host, scope = self.host, self.host.whole_run()
            spec = self.spec_for(arguments, early)
            runner = sharing.obtain(
                host.session, spec, scope.allocator(), host.shared, lambda new: self.own(scope, new, spec)
            )
            for hook in runner.hooks:
                hook.handed_out()
            return runner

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
        hook_makers = [*host.hook_makers, *(argument.make_hooks for argument in spec.for_features)]
        return replace(spec, name=name, hook_makers=hook_makers)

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
        for hook in runner.hooks:
            hook.source_copied()
        return runner
