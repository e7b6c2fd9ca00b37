"""A workspace for an example."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, cast

import pytest

from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.features.examples.aliases import missing_providers
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.repository import module_now
from pytest_tfharness.features.examples.variables import supply_variables
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.result import TerraformError
from pytest_tfharness.testrun import runtime_of
from pytest_tfharness.testrun.run_sources import given_sources
from pytest_tfharness.testrun.setup import setup_of
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.spec import Arguments, WorkspaceSpec


class _Workspace(Protocol):
    """What is needed of the class that tests hold, which a feature cannot import."""

    def apply(self) -> object: ...
    def plan(self) -> Plan: ...
    def destroy(self) -> object: ...
    def assert_idempotent(self) -> None: ...


@dataclass(frozen=True)
class Trial:
    """It lasts until `tear_down` is called, or the run ends."""

    runner: Runner
    # As it is with the module sources of `tf_defaults`, which only a running test can know.
    example: Example
    spec: WorkspaceSpec
    tear_down: Callable[[], None]

    @property
    def workspace(self) -> _Workspace:
        return cast(_Workspace, self.runner.handle)

    def apply(self) -> None:
        try:
            self.workspace.apply()
        except TerraformError as error:
            if error.result.command[0] == "get":
                error.add_note(
                    'To use a folder in place of a remote module, put "SOURCE = FOLDER" in tfh_module_sources.'
                )
            raise


def start_trial(item: pytest.Item, example: Example, baseline: Baseline | None = None) -> Trial:
    """At a `baseline`, every module of the repository is as it was then, however it is called."""
    runtime, name = runtime_of(item.session), os.path.relpath(example.folder, item.config.rootpath.resolve())
    factory, tear_down = runtime.factory_apart(runtime.engines.of(item), item.nodeid)
    specs: list[WorkspaceSpec] = []
    commit, read = (baseline.commit, baseline.readable_module) if baseline else (None, module_now)

    def with_own_sources(spec: WorkspaceSpec) -> WorkspaceSpec:
        specs.append(
            replace(spec, default_sources={**example.own_sources, **spec.default_sources}, sources_at_ref=True)
        )
        return specs[0]

    try:
        files = missing_providers(read(example.folder))
        arguments = Arguments(name=name, source=example.folder, files=files, git_ref=commit)
        runner = factory.create(arguments, with_own_sources)
        example = _with_sources(example, specs[0], item.config)
        for note in example.notes(name):
            runtime.host.session.note_once(note)
        supply_variables(runner, example.folder if has_configuration(example.folder) else runner.copy.root)
    except BaseException:
        tear_down()
        raise
    return Trial(runner, example, specs[0], tear_down)


def _with_sources(example: Example, spec: WorkspaceSpec, config: pytest.Config) -> Example:
    known = {**example.own_sources, **setup_of(config).module_sources}
    more = {source: path.resolve() for source, path in spec.default_sources.items() if known.get(source) != path}
    if not more or example.folder in example.modules or not has_configuration(example.folder):
        return example
    return read_example(example.folder, example.repository, {**given_sources(config), **more})
