"""`--tfh-reuse` in a process that runs tests: how each test and fixture is known from one run to the next."""

from __future__ import annotations

import inspect
import itertools
import os
import threading
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.features.reuse.store import ReuseStore
from pytest_tfharness.features.reuse.taking_up import ReuseAllocator
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import hold
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest
from pytest_tfharness.testrun import options, rootdir
from pytest_tfharness.testrun.defaults_lookup import requested_by
from pytest_tfharness.testrun.setup import Allocators, FixtureSetup, Owner
from pytest_tfharness.workspace.allocation import Allocator


@dataclass(frozen=True)
class _Taken:
    """Several xdist workers can set one fixture up at once. `copy` tells those apart, and `lock` reserves it."""

    allocator: ReuseAllocator
    copy: int
    lock: int


class ReuseAllocators(Allocators):
    def __init__(self, config: pytest.Config, group: Group) -> None:
        self._config = config
        self._group = group
        self._store = ReuseStore.of(rootdir.project(config), group.home)
        self._ignore_environment = options.is_on(config, "ignore_environment")
        self._taken: dict[Owner, _Taken] = {}
        self._lock = threading.Lock()
        self._shared = ReuseAllocator(self._store, "shared", self._ignore_environment, numbered=False)
        config.pluginmanager.register(self, "tfharness-reuse")

    def of(self, owner: Owner | None) -> Allocator:
        if owner is None:
            return self._shared
        node = owner if isinstance(owner, pytest.Item) else owner.request.node
        if any(mark.kwargs.get("reuse") is False for mark in node.iter_markers("tfharness")):
            return Allocator()
        with self._lock:
            if owner not in self._taken:
                self._taken[owner] = self._take(owner)
            return self._taken[owner].allocator

    def leave(self, owner: object) -> None:
        if isinstance(owner, Owner) and (taken := self._taken.pop(owner, None)):
            os.close(taken.lock)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        allocators = [
            taken.allocator for owner, taken in self._taken.items() if owner is item or _is_used_by(owner, item)
        ]
        asserted = report.failed and call.excinfo and not isinstance(call.excinfo.value, UsageError)
        if asserted and (names := [f'"{name}"' for allocator in allocators for name in allocator.taken_up]):
            text = (
                f"{', '.join(names)} did not start empty, but as an earlier run left it."
                "\nTo start afresh, use `tfharness sweep`. If the test always needs a new stack, mark it with"
                " @pytest.mark.tfharness(reuse=False)."
            )
            report.sections.append(("tfharness reuse", text))
        return report

    def _take(self, owner: Owner) -> _Taken:
        item = owner if isinstance(owner, pytest.Item) else owner.test
        # What is built on one copy of a fixture must never be taken up on another.
        built_on = sorted(t.allocator.key for other, t in self._taken.items() if t.copy and _is_used_by(other, item))
        name = digest([self._test(owner) if isinstance(owner, pytest.Item) else self._fixture(owner, item), built_on])
        folder, engine = private_folder(self._group.folder / "seats"), _parameters(item).get("tf")
        locks = ((copy, hold(folder / digest([name, engine, copy]))) for copy in itertools.count())
        copy, lock = next((copy, lock) for copy, lock in locks if lock is not None)
        return _Taken(ReuseAllocator(self._store, digest([name, copy]), self._ignore_environment), copy, lock)

    def _test(self, item: pytest.Item) -> list[object]:
        """Its id less the engine's, which is there only in a run with several, and less what xdist adds."""
        ids = list(item.callspec._idlist) if hasattr(item, "callspec") else []  # noqa: SLF001
        engines = options.engines(self._config)
        engine = dict(zip(engines, options.engine_ids(engines), strict=True)).get(str(_parameters(item).get("tf")))
        if engine in ids:
            ids.remove(engine)
        return [_place(item.parent or item), getattr(item, "originalname", item.name), ids]

    def _fixture(self, fixture: FixtureSetup, item: pytest.Item) -> list[object]:
        request, definition = fixture.request, fixture.definition
        name = [definition.argname, definition.func.__qualname__, os.path.realpath(inspect.getfile(definition.func))]
        if request.node is item:
            return [*name, *self._test(item)]
        # It is set up again for each parameter of its own, and of the fixtures that it requests.
        relevant = requested_by(definition.argname, item) - {"tf"}
        return [*name, _place(request.node), {k: v for k, v in _parameters(item).items() if k in relevant}]


def _place(node: pytest.Item | pytest.Collector) -> list[str]:
    """Not its id, which starts from a folder that the command line can change."""
    return [] if node is node.session else [os.path.realpath(node.path), *node.nodeid.split("::")[1:]]


def _is_used_by(owner: Owner, item: pytest.Item) -> bool:
    request = getattr(item, "_request", None)
    return not isinstance(owner, pytest.Item) and bool(request and owner.definition.argname in request.fixturenames)


def _parameters(item: Any) -> dict[str, object]:
    """An object's text can differ from run to run, so it goes by its place in the list."""
    if not hasattr(item, "callspec"):
        return {}
    return {
        name: value if isinstance(value, str | int | float | None) else ["number", item.callspec.indices[name]]
        for name, value in item.callspec.params.items()
    }
