"""The order of teardown, from entries alone."""

from pathlib import Path

import pytest

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.supervisor.order import batches, visits, with_dependents


def stack(name, applied, needs="", fed_by=""):
    return Entry(name, name, "", "", "", {}, "", created=0, applied_at=applied, needs=list(needs), fed_by=list(fed_by))


@pytest.mark.parametrize(
    ("stacks", "order"),
    [
        pytest.param([stack("a", 3), stack("b", 1), stack("c", 2)], "a c b", id="last applied first"),
        pytest.param([stack("a", 1), stack("b", 1), stack("c", 2)], "c ab", id="applied together"),
        pytest.param([stack("n", 3), stack("a", 1, "n"), stack("b", 2, "n")], "b a n", id="a need is applied again"),
        pytest.param([stack("n", 3), stack("a", 1, "n"), stack("x", 2)], "x a n", id="a need pulls nothing forward"),
        pytest.param([stack("n", 2), stack("a", 1, fed_by="n")], "a n", id="a feeder is applied again"),
        pytest.param([stack("a", 2, fed_by="b"), stack("b", 1, fed_by="a")], "a b", id="fed each other"),
        pytest.param([stack("a", 2, "b"), stack("b", 1, "a")], "a b", id="need each other"),
        pytest.param([stack("a", 2, fed_by="b"), stack("b", 1, "a")], "b a", id="declared outranks noticed"),
        pytest.param([stack("a", 2), stack("n", 2), stack("b", 1, "n")], "a b n", id="a graph is split"),
        pytest.param([stack("a", 1, "z")], "a", id="a need that is not going"),
    ],
)
def test_the_order(stacks, order):
    assert " ".join("".join(sorted(batch)) for batch in batches(stacks)) == order


def test_a_batch_keeps_the_dependencies_within_it():
    assert batches([stack("n", 1), stack("a", 1, "n"), stack("b", 1, "n")]) == [{"a": [], "b": [], "n": ["a", "b"]}]


@pytest.mark.parametrize(("ids", "expected"), [("n", "abn"), ("a", "ab"), ("b", "b"), ("x", "x"), ("", "")])
def test_dependents_go_along(ids, expected):
    assert with_dependents(ids, {"n": "", "a": "n", "b": "a", "x": "z"}) == set(expected)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param({"1": [stack("n", 1), stack("a", 2, "n")]}, [("1", "an")], id="one visit for a run"),
        pytest.param({"1": [stack("n", 1)], "2": [stack("a", 2, "n")]}, [("2", "a"), ("1", "n")], id="across runs"),
        pytest.param(
            {"1": [stack("n", 1), stack("b", 3, "a")], "2": [stack("a", 2, "n")]},
            [("1", "b"), ("2", "a"), ("1", "n")],
            id="there and back",
        ),
    ],
)
def test_a_sweep_visits_runs_so_that_dependents_go_first(runs, expected):
    left = [(RunFolder(Path(name)), entry) for name, entries in runs.items() for entry in entries]
    assert [(run.folder.name, "".join(sorted(ids))) for run, ids in visits(left)] == expected
