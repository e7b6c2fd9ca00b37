"""Gives pytest the tests of each example and module.

pytest collects files, and only below the paths that it is given. These tests belong to folders, wherever those are, so
they are added when pytest has done, each under the node that has its folder's `conftest.py` fixtures.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path

import pytest

from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.examples.baseline import Baseline, NoRelease, find_baseline
from pytest_tfharness.features.examples.dropped import dropped_examples
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.items import Check, Folder, InterfaceCheck, LifeCheck, UpgradeCheck
from pytest_tfharness.features.examples.life import Life
from pytest_tfharness.features.examples.repository import Repository
from pytest_tfharness.features.examples.selection import Selection
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.state import count
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.engines import SPEC
from pytest_tfharness.testrun.item_stacks import STACKS, Stacks
from pytest_tfharness.testrun.run_sources import given_sources
from pytest_tfharness.testrun.setup import setup_of


class Collection:
    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._config = config
        self._selection = selection
        self._examples = {example.folder: example for example in selection.examples}
        self._ref = options.value(config, "baseline")
        self._compares = self._ref != "none"
        self._repositories: dict[Repository, Repository] = {}
        self._baselines: dict[tuple[Repository, tuple[Path, ...]], Baseline] = {}
        self._directories: dict[Path, pytest.Collector] = {}
        if selection.other_paths is not None:
            # The test files that `tfharness check` finds may call the repository by its address too.
            own = {source: top for example in selection.examples for source, top in example.own_sources.items()}
            setup_of(config).module_sources |= own

    @cached_property
    def _dropped(self) -> dict[Path, Example]:
        """Where modules are released apart, an example counts only if the last release of its own module has it."""
        return {
            example.folder: example
            for baseline in self._baselines_of(self._examples.values())
            for example in dropped_examples(baseline, self._selection, given_sources(self._config))
            if baseline in self._baselines_of([example])
        }

    @cached_property
    def _modules(self) -> dict[Path, Repository]:
        examples = [*self._examples.values(), *self._dropped.values()] if self._compares else []
        return {module: example.repository for example in examples for module in example.modules}

    def pytest_report_header(self) -> str:
        names = [baseline.name for baseline in self._baselines_of(self._examples.values())]
        return f"tfharness: {count(len(self._examples), 'example')}; baseline {', '.join(names) or 'none'}"

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if (allowed := self._selection.other_paths) is None:
            return None
        path = collection_path.parent.resolve() / collection_path.name
        if any(path in other.parents for other in allowed):
            # Even in a folder that pytest would pass over, such as that of a module named "build".
            return False
        return None if any(map(path.is_relative_to, allowed)) else True

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Directory):
            self._directories.setdefault(collector.path.resolve(), collector)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """Before any other plugin selects among the tests."""
        named, root = self._selection.named, self._config.rootpath.resolve()
        for folder in dict.fromkeys([path for path, _ in named] or [*self._modules, *self._examples, *self._dropped]):
            nearest = next(path for path in (folder, *folder.parents) if path.is_dir())
            parent, name = self._directory(session, nearest), os.path.relpath(folder, root)
            node = Folder.from_parent(parent, name=name, nodeid=name)
            node.checks = _only(
                list(self._checks(node, folder)), [test for path, test in named if path == folder], name
            )
            items += session.genitems(node)
        return (yield)

    def _directory(self, session: pytest.Session, folder: Path) -> pytest.Collector:
        if folder not in self._directories:
            root = self._config.rootpath.resolve()
            parent = self._directory(session, folder.parent) if root in folder.parents else session
            path = (
                self._config.rootpath if folder == root else folder if parent is session else parent.path / folder.name
            )
            node = parent.ihook.pytest_collect_directory(path=path, parent=parent)
            node.ihook.pytest_collectstart(collector=node)
            # This loads its conftest.py.
            if not (report := node.ihook.pytest_make_collect_report(collector=node)).passed:
                node.ihook.pytest_collectreport(report=report)
        return self._directories[folder]

    def _checks(self, node: Folder, folder: Path) -> Iterator[Check]:
        """A folder that is gone names no stacks, so under `--tfh-changed` any change runs its tests."""
        if repository := self._modules.get(folder):
            baseline = partial(self._baseline, repository, [folder])
            check = InterfaceCheck.from_parent(node, name="interface", folder=folder, baseline=baseline)
            if has_configuration(folder):
                check.stash[STACKS] = [folder]
            yield check
        if example := self._examples.get(folder) or self._dropped.get(folder):
            for spec, suffix in options.engine_suffixes(self._config).items():
                for other in self._checks_of(example, node, suffix):
                    other.stash[SPEC] = spec
                    if folder in self._examples:
                        other.stash[STACKS] = Stacks(self._stacks_of(other, example), example.own_sources)
                    yield other

    def _stacks_of(self, check: Check, example: Example) -> Iterator[Path]:
        yield from filter(None, [example.folder, example.users_code])
        if isinstance(check, UpgradeCheck):
            # It plans the example as it was, which may call modules that it no longer does.
            with swallowed(NoRelease):
                read = self._baseline(example.repository, example.subjects).module
                yield from read_example(
                    example.folder, example.repository, given_sources(self._config), read=read
                ).modules

    def _checks_of(self, example: Example, node: Folder, suffix: str) -> Iterator[Check]:
        life = Life(example)
        for step in (life.applies, life.settles, life.destroys) if example.folder in self._examples else ():
            yield LifeCheck.from_parent(node, name=step.__name__ + suffix, life=life, step=step)
        if self._compares:
            baseline = partial(self._baseline, example.repository, example.subjects)
            yield UpgradeCheck.from_parent(node, name=f"upgrades{suffix}", example=example, baseline=baseline)

    def _baseline(self, repository: Repository, modules: Sequence[Path]) -> Baseline:
        # Equal repositories share what git has told one of them.
        repository = self._repositories.setdefault(repository, repository)
        if (key := (repository, tuple(modules))) not in self._baselines:
            self._baselines[key] = find_baseline(repository, self._ref, modules)
        return self._baselines[key]

    def _baselines_of(self, examples: Iterable[Example]) -> list[Baseline]:
        found = []
        for example in examples if self._compares else ():
            # The tests that need it say what is wrong.
            with swallowed(NoRelease, UsageError):
                found.append(self._baseline(example.repository, example.subjects))
        return list(dict.fromkeys(found))


def _only(checks: list[Check], names: list[str], folder: str) -> list[Check]:
    """All of them, if none is named. A name without brackets stands for each engine's."""
    by_name = {
        name: [check for check in checks if name in (check.name, check.name.partition("[")[0])] for name in names
    }
    for name, found in by_name.items():
        if not found:
            raise pytest.UsageError(f"not found: {folder}::{name}{suggest(name, [check.name for check in checks])}")
    return [check for check in checks if not names or any(check in found for found in by_name.values())]
