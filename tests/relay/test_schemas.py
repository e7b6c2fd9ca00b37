import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.relay.methods import IDENTITIES, SCHEMA
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.schema_cache import ProviderTraits, SchemaCache
from pytest_tfharness.relay.wire.rpc import UNIMPLEMENTED, RpcReply


def launch(**env):
    return Launch.of("a/b/c", sys.executable, Path("/"), env)


def field(number, content):
    """In protobuf's encoding, which takes a second byte for the numbers from 16."""
    tag = number << 3 | 2
    return bytes([tag] if number < 16 else [tag & 127 | 128, tag >> 7]) + bytes([len(content)]) + content


def entry(number, name):
    return field(number, field(1, name.encode()) + field(2, b"schema"))


ALWAYS = [field(number, field(1, b"block")) for number in (1, 5, 6, 99)] + [entry(7, "a_function")]
WANTED = [entry(number, "x_wanted") for number in (2, 3, 8, 9, 10, 11)]
OTHERS = [entry(number, "x_something_else") for number in (2, 3, 8, 9, 10, 11)]
WHOLE = RpcReply(b"".join(OTHERS + ALWAYS + WANTED))


def test_a_cut_drops_only_the_types_that_are_not_mentioned(tmp_path):
    SchemaCache(tmp_path).save(launch(), SCHEMA, WHOLE)
    cut = SchemaCache(tmp_path).cut(launch(), SCHEMA, ["x_wanted"]).message
    assert all(part in cut for part in ALWAYS + WANTED)
    assert len(cut) == sum(map(len, ALWAYS + WANTED))


@given(st.text("ab_é", min_size=1, max_size=12), st.data())
def test_a_cut_keeps_every_name_within_two_edits(name, data):
    word = name
    for _ in range(2):
        at, removed = data.draw(st.integers(0, len(word))), data.draw(st.integers(0, 1))
        word = word[:at] + data.draw(st.text("abz_", max_size=1)) + word[at + removed :]
    with tempfile.TemporaryDirectory() as folder:
        cache = SchemaCache(Path(folder))
        cache.save(launch(), SCHEMA, RpcReply(entry(2, name)))
        assert cache.cut(launch(), SCHEMA, [word]).message == entry(2, name)


@pytest.mark.parametrize(
    "reply",
    [RpcReply(WHOLE.message + field(4, field(2, b"warning"))), RpcReply(b"\xff"), RpcReply(status=14)],
)
def test_a_reply_with_diagnostics_or_an_error_is_not_kept(tmp_path, reply):
    cache = SchemaCache(tmp_path)
    cache.save(launch(), SCHEMA, reply)
    assert cache.cut(launch(), SCHEMA, []) is None


def test_that_a_provider_predates_identities_is_kept(tmp_path):
    cache, reply = SchemaCache(tmp_path), RpcReply(status=UNIMPLEMENTED, detail="unknown method")
    cache.save(launch(), IDENTITIES, reply)
    assert cache.cut(launch(), IDENTITIES, ["x"]) == reply


def test_damage_anywhere_is_a_miss_and_never_a_wrong_answer(tmp_path):
    cache = SchemaCache(tmp_path)
    cache.save(launch(), SCHEMA, WHOLE)
    cache.save_traits(launch(), ProviderTraits(6, True))
    right = cache.cut(launch(), SCHEMA, ["x_wanted"])
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        good = path.read_bytes()
        for at in range(len(good)):
            for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
                path.write_bytes(bad)
                for reader in (cache, SchemaCache(tmp_path)):
                    assert reader.cut(launch(), SCHEMA, ["x_wanted"]) in (None, right)
                    assert reader.traits(launch()) in (None, ProviderTraits(6, True))
    cache.save(launch(), SCHEMA, WHOLE)
    assert cache.cut(launch(), SCHEMA, ["x_wanted"]) == right


def test_a_folder_that_cannot_be_made_means_no_cache(tmp_path):
    (tmp_path / "file").touch()
    cache = SchemaCache(tmp_path / "file")
    cache.save(launch(), SCHEMA, WHOLE)
    assert cache.cut(launch(), SCHEMA, []) is None


def test_the_key_follows_which_variables_are_set_and_switches_but_no_other_value():
    key = launch(TOKEN="one", BETA="true").schema_key
    assert key == launch(TOKEN="two", BETA="true", TF_VAR_x="1", PYTEST_XDIST_WORKER="gw1").schema_key
    assert key != launch(TOKEN="one", BETA="false").schema_key
    assert key != launch(BETA="true").schema_key


def test_variants_of_one_binary_do_not_pile_up(tmp_path):
    cache = SchemaCache(tmp_path)
    for number in range(50):
        cache.save(launch(**{f"V{number}": "x"}), SCHEMA, WHOLE)
    assert sum(path.is_file() for path in tmp_path.rglob("*")) < 50
