import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.model import secrets


@pytest.fixture(autouse=True)
def _nothing_learnt(monkeypatch):
    monkeypatch.setattr(secrets.ALL, "spellings", set())


@given(st.text(max_size=20), st.sampled_from([str, repr, ascii, json.dumps, lambda text: repr(repr(text))]))
def test_a_secret_is_masked_however_it_is_quoted(middle, spell):
    secrets.ALL.spellings.clear()
    secrets.ALL.learn({"nested": [f"opening{middle}closing"]})
    masked = secrets.mask(f"got {spell(f'opening{middle}closing')} here")
    assert "opening" not in masked
    assert "closing" not in masked


@pytest.mark.parametrize("spell", [repr, lambda text: repr(repr(text)), json.dumps])
def test_a_secret_that_the_engine_has_escaped_is_masked_when_quoted_again(spell):
    secrets.ALL.learn('opening&<"é\\closing')
    assert "opening" not in secrets.mask(spell(r'{"value":"opening\u0026\u003c\"é\\closing"}'))


def test_the_ends_of_a_shortened_secret_are_masked():
    secrets.ALL.learn("correct-horse-battery-staple")
    assert secrets.mask("'correct-ho...ery-staple'") == "'(sensitive)...(sensitive)'"
    assert secrets.mask("loading... done") == "loading... done"


def test_a_short_secret_is_masked_as_a_whole_word_only():
    secrets.ALL.learn(["test", "no", True, 123456])
    assert secrets.mask("test_it: 'test', no, True, 123456") == "test_it: '(sensitive)', no, True, (sensitive)"


def test_masking_twice_changes_nothing():
    secrets.ALL.learn(["sensitive", "sens"])
    once = secrets.mask("a sensitive word")
    assert secrets.mask(once) == once == "a (sensitive) word"
