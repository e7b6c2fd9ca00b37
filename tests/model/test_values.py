import copy
import datetime
import enum
import json
import pickle
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness import UNKNOWN, UsageError
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.events import parse_events
from pytest_tfharness.model.values import dumps, loads, plain

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(),
)
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=15)


@given(documents)
def test_a_value_survives_json_exactly(value):
    assert loads(dumps(plain(value))) == value


def test_a_number_is_a_decimal_only_where_a_float_would_round_it():
    assert repr(loads("[0.1, 0.12345678901234567890123, 1.50]")) == "[0.1, Decimal('0.12345678901234567890123'), 1.5]"


def test_tuples_sets_paths_and_enums_become_plain(tmp_path):
    size = enum.Enum("Size", {"SMALL": "s"})
    given = {"t": (1, 2), "s": {"b", "a"}, "mixed": {1, "a"}, "p": tmp_path, "e": size.SMALL}
    assert plain(given) == {"t": [1, 2], "s": ["a", "b"], "mixed": ["a", 1], "p": str(tmp_path), "e": "s"}


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (float("nan"), "JSON has no nan"),
        (Decimal("Infinity"), "JSON has no Infinity"),
        (b"raw", "cannot carry a bytes"),
        (datetime.date(2026, 1, 1), "cannot carry a date"),
        ({1: "a"}, "the key 1 is not a string"),
        ("\udc80", "not valid Unicode"),
        (UNKNOWN, "not known until apply"),
    ],
)
def test_a_value_that_json_cannot_carry_is_refused_with_its_place(value, why):
    with pytest.raises(UsageError, match=rf'"outer\.inner\[1\]".*{why}'):
        plain({"outer": {"inner": [0, value]}})


def test_a_value_that_contains_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(UsageError, match="contains itself"):
        plain({"loop": loop})


def test_unknown_is_neither_true_nor_false():
    with pytest.raises(TypeError, match="not known until apply"):
        bool(UNKNOWN)


@given(st.lists(st.text()))
def test_the_event_stream_is_split_on_newlines_only(messages):
    lines = (json.dumps({"@message": message, "type": "log"}, ensure_ascii=False) for message in messages)
    stream = "".join(f"{line}\n" for line in lines).encode() + b'{"@message": "torn'
    assert [event.message for event in parse_events(stream)] == messages


@given(st.integers(10, 10**6))
def test_a_duration_reads_back_as_it_was_written(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "soon", "1d", "-5s", "1h 5", True, -1, float("nan")])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(UsageError, match="is not a duration"):
        parse_duration(text)


def test_an_unknown_value_says_why_it_cannot_be_used():
    with pytest.raises(AttributeError, match='not known until apply, so it has no "startswith" yet'):
        UNKNOWN.startswith("arn:")
    assert copy.deepcopy(UNKNOWN) is pickle.loads(pickle.dumps(UNKNOWN)) is UNKNOWN
