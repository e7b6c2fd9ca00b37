"""The pytest plugin. This module loads in every run, so it does next to nothing until a test wants `tf`."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import pytest

from pytest_tfharness.model import enclosing
from pytest_tfharness.model.notes import LEFT_BEHIND, OTHER
from pytest_tfharness.testrun import RUNTIME, options, rootdir, runtime_of
from pytest_tfharness.testrun.run_sources import given_sources
from pytest_tfharness.testrun.setup import FixtureSetup, setup_of

if TYPE_CHECKING:
    from pytest_tfharness.api.harness import Harness
    from pytest_tfharness.model.choices import Choice
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.spec import WorkspaceSpec

_FEATURES: list[str] = [
    "pytest_tfharness.features.changed.plugin",
    "pytest_tfharness.features.coverage.plugin",
    "pytest_tfharness.features.examples.plugin",
    "pytest_tfharness.features.mocks.plugin",
    "pytest_tfharness.features.policies.plugin",
    "pytest_tfharness.features.reuse.plugin",
    "pytest_tfharness.features.summary.plugin",
    "pytest_tfharness.features.tftest.plugin",
    "pytest_tfharness.features.unknowns.plugin",
]

_SUPPORTED = sys.platform != "win32"
_LEFTOVERS = pytest.StashKey[str]()
_LOST_INI = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add(parser)
    for name in _FEATURES:
        pluginmanager.import_plugin(name)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        'tfharness(terraform=">=1.5", opentofu=False, mock=False, reuse=False, policy=False): the test uses tf.'
        " Arguments skip it on other engine versions or under a default mock,"
        " or opt it out of --tfh-reuse or of the policies.",
    )
    setup_of(config).make_handle = _make_workspace
    options.started(config)
    options.check(config)
    setup_of(config).module_sources |= {source: path for source, path in given_sources(config).items() if path}
    enclosing.runs.append(choices := partial(_choices_now, config))
    config.add_cleanup(lambda: enclosing.runs.remove(choices))
    config.stash[_LOST_INI] = rootdir.lost_ini(config)
    setup_of(config).add_to_summary(OTHER, config.stash[_LOST_INI])


def _make_workspace(runner: Runner, spec: WorkspaceSpec) -> object:
    from pytest_tfharness.api.workspace import Workspace

    return Workspace(runner, spec)


def _choices_now(config: pytest.Config) -> list[Choice]:
    from pytest_tfharness.testrun.default_choices import choices_at

    node = setup_of(config).node
    return [*options.choices(config), *(choices_at(node) if node else ())]


def pytest_collectstart(collector: pytest.Collector) -> None:
    setup_of(collector.config).node = collector


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    setup_of(item.config).node = item


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if hasattr(config, "workerinput"):
        # A crashed worker's replacement shows itself at once, or shared stacks would not wait for it.
        if config.workerinput.get("tfharness", {}).get("join"):
            runtime_of(session)
        return
    if _SUPPORTED:
        from pytest_tfharness.testrun.earlier_runs import mention

        config.stash[_LEFTOVERS] = mention(setup_of(config).summarised)
        setup_of(config).add_to_summary(LEFT_BEHIND, config.stash[_LEFTOVERS])


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: pytest.Config, specs: Sequence[object]) -> None:
    if not _SUPPORTED:
        return
    from pytest_tfharness.testrun.controller import Controller

    config.pluginmanager.register(Controller(config, len(specs)), "tfharness-controller")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: object) -> object:
    """The other ways to distribute tests keep a file or a folder together anyway."""
    if not setup_of(config).kept_together or config.getvalue("dist") not in ("load", "loadgroup", "worksteal"):
        return None
    from pytest_tfharness.testrun.scheduling import KeepingTogether

    return KeepingTogether(config, log)


@pytest.fixture(scope="session")
def tf(request: pytest.FixtureRequest) -> Harness:
    """Makes Terraform workspaces. Each lives as long as the test or fixture that made it."""
    from pytest_tfharness.model.errors import require_posix

    require_posix()
    runtime = runtime_of(request.session)
    engine = runtime.begin_test(request)
    from pytest_tfharness.api.harness import HostedHarness

    return HostedHarness(runtime.host, engine)


@pytest.fixture(scope="session")
def tf_defaults() -> dict[str, Any]:
    """Override this to give every workspace its default "vars", "env", "mock", "real", "returns" and so on."""
    return {}


def _uses_tf(definitions: Mapping[str, Sequence[pytest.FixtureDef[Any]]]) -> bool:
    """A suite may have a fixture of its own by that name."""
    for definition in reversed(definitions.get("tf", ())):
        if definition.func.__module__ == __name__:
            return True
        if "tf" not in definition.argnames:
            break
    return False


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "tf" in metafunc.fixturenames and _uses_tf(metafunc._arg2fixturedefs):  # noqa: SLF001
        engines = options.engines(metafunc.config)
        own = any("tf" in _names(mark) for mark in metafunc.definition.iter_markers("parametrize"))
        if len(engines) > 1 and not own:
            metafunc.parametrize("tf", engines, ids=options.engine_ids(engines), indirect=True, scope="session")


def _names(mark: pytest.Mark) -> Iterator[str]:
    names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
    return (name.strip() for name in (names.split(",") if isinstance(names, str) else names))


def pytest_itemcollected(item: pytest.Item) -> None:
    if isinstance(item, pytest.Function) and _uses_tf(item._fixtureinfo.name2fixturedefs):  # noqa: SLF001
        item.add_marker("tfharness")
        setup_of(item.config).collected.append(item)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    if (
        _SUPPORTED
        and not session.config.option.collectonly
        and any(i.get_closest_marker("tfharness") for i in session.items)
    ):
        runtime_of(session)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    __tracebackhide__ = True
    stash = request.config.stash
    setup = setup_of(request.config)
    setup.setting_up.append(fixture := FixtureSetup(request, fixturedef, cast(pytest.Item, setup.node)))
    try:
        if RUNTIME in stash:
            # Now, so that its workspaces go after every finalizer that the fixture adds itself.
            stash[RUNTIME].lifetimes.of_fixture(fixture)
        value = yield
        if RUNTIME in stash:
            stash[RUNTIME].lifetimes.fixture_ready(fixture)
        return value
    except KeyboardInterrupt as interruption:
        if RUNTIME in stash:
            stash[RUNTIME].lifetimes.abandon_fixture(fixture, interruption)
        raise
    finally:
        setup.setting_up.pop()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    for warning in filter(None, (config.stash[_LOST_INI], config.stash.get(_LEFTOVERS, ""))):
        terminalreporter.write_line(warning, yellow=True)
