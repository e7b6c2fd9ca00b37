import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.model.addresses import attribute_path, covers, matches, respell, with_key, without_keys

keys = st.one_of(st.integers(0, 999), st.text(max_size=12), st.text('${}%"\\[].\n', max_size=8))


@given(keys, keys)
def test_an_instance_is_covered_by_its_block_whatever_its_keys_hold(outer, inner):
    module = with_key("module.m", outer)
    address = with_key(f"{module}.a.b", inner)
    assert without_keys(address) == "module.m.a.b"
    assert covers("module.m.a.b", address)
    assert covers(f"{module}.a.b", address)
    assert covers(address, address)
    assert not covers("module.m.a.c", address)


@given(keys, keys)
def test_different_keys_give_addresses_that_do_not_cover_each_other(first, second):
    assert covers(with_key("a.b", first), with_key("a.b", second)) == (first == second)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("module.*.a.*", True),
        ("*[0]", True),
        ('module.m["x"].*', True),
        ("*[01]", False),
        ("a.b*", False),
        ("module.m.a.b", True),
    ],
)
def test_only_a_star_is_special_in_a_pattern(pattern, expected):
    assert matches(pattern, 'module.m["x"].a.b[0]') == expected


def test_attribute_paths_read_as_expressions():
    assert attribute_path(("tags", "a b", 0, "name")) == 'tags["a b"][0].name'


@pytest.mark.compat
def test_addresses_are_spelt_as_the_engine_lists_them(tf):
    odd = [chr(code) for code in (*range(1, 0xB0, 3), 0x200B, 0x2028, 0xFEFF, 0x1F680, 0xE0001)]
    names = {unicodedata.normalize("NFC", f"k{character}") for character in odd} | {"$${a}", "$${", "%%{", "$"}
    ws = tf.workspace(
        hcl='variable "keys" {}\nresource "null_resource" "it" {\n for_each = toset(var.keys)\n}', vars={"keys": names}
    )
    ws.apply()
    assert sorted(ws.state) == sorted(ws.run("state", "list").stdout.rstrip("\n").split("\n"))
    assert {resource.key for resource in ws.state.values()} == names


@given(keys)
def test_respelling_leaves_our_own_spelling_alone(key):
    assert respell(with_key("a.b", key)) == with_key("a.b", key)


@pytest.mark.compat
def test_plans_events_and_states_agree_on_a_character_newer_than_the_engine(tf):
    ws = tf.workspace(hcl='resource "null_resource" "it" {\n for_each = toset(["\U0001fae0", "\U0001fae9"])\n}')
    planned = ws.plan().actions.keys()
    assert planned == {event.address for event in ws.apply().events if event.address} == set(ws.state)
