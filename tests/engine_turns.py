"""The cases of a test marked `alternate` take turns between the engines, which keeps the suite within its time."""

from collections import defaultdict

import pytest

_ENGINE_FIXTURES = {"tf", "engine_path"}

# For a test that uses `tf`, of something that the harness decides without asking the engine.
on_one_engine = pytest.mark.parametrize("tf", ["terraform@1.15.5"], indirect=True, scope="session")


def pytest_addoption(parser):
    parser.addoption("--every-engine", action="store_true", help="run the tests marked alternate on every engine")


# Before -k and -m select, so that a case has the same engine in every run.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--every-engine"):
        return
    left_out = set()
    for cases in _cases_by_module(items).values():
        for turn, on_each_engine in enumerate(cases.values()):
            left_out.update(set(on_each_engine) - {on_each_engine[turn % len(on_each_engine)]})
    config.hook.pytest_deselected(items=[item for item in items if item in left_out])
    items[:] = [item for item in items if item not in left_out]


def _cases_by_module(items):
    found = defaultdict(lambda: defaultdict(list))
    for item in sorted(filter(_takes_turns, items), key=lambda item: item.nodeid):
        others = [id(value) for name, value in item.callspec.params.items() if name not in _ENGINE_FIXTURES]
        found[item.path][item.originalname, *others].append(item)
    return found


def _takes_turns(item):
    # A test that names its engines would be skipped on another's turn.
    names_engines = any(mark.kwargs for mark in item.iter_markers("tfharness"))
    return item.get_closest_marker("alternate") and hasattr(item, "callspec") and not names_engines
