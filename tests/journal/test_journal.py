import dataclasses
import json
import os
import typing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.stored import Damaged, NewerFormat, Unreadable
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.entry import FORMAT, Entry, dump_entry, load_entry
from pytest_tfharness.journal.fingerprint import differences
from pytest_tfharness.journal.leftovers import explain_failure, may_exist, remaining, unaccounted
from pytest_tfharness.journal.runs import RunFolder, hold

# Written by release 0.1.0, in the middle of a second apply. Every later release must be able to sweep it.
SAMPLE = (Path(__file__).parent / "samples/format-1.json").read_text()
FORMAT_2 = (Path(__file__).parent / "samples/format-2.json").read_text()
FORMAT_3 = (Path(__file__).parent / "samples/format-3.json").read_text()
NEWEST = (Path(__file__).parent / "samples/format-4.json").read_text()
# Where format 4 keeps what earlier ones had under another name.
RENAMED = {
    "batch": ("applied_at",),
    "firm": ("has_applied",),
    "of_test": ("own_state",),
    "outputs": ("attachments", "terragrunt"),
    "recipe": ("inputs",),
    "reuse": ("features", "reuse"),
    "unit": ("features", "terragrunt"),
    "vouched": ("known_ours",),
}
MOVED = {("reuse", "shelf"): ("kept_in",), ("reuse", "rules"): ("features", "mocks", "rules")}


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), item
            yield from places(item, (*path, key))


def test_a_format_1_entry_loads_whole():
    old, entry = json.loads(SAMPLE), load_entry(SAMPLE)
    new, (ledger,) = json.loads(dump_entry(entry)), entry.ledgers

    moved = {"recipe", "intents", "ledgers", "version"}
    assert renamed({name: old[name] for name in old.keys() - moved}).items() <= leaves(new).items()
    assert (ledger.workspace, ledger.lineage, ledger.serial) == ("default", old["ledgers"]["default"]["lineage"], 2)
    assert [f"{found.address}: {found}" for found in ledger.objects] == [
        f"{address}: {known}" for address, known in old["ledgers"]["default"]["expected"].items()
    ]
    assert ledger.inputs == ledger.intents["0002"].inputs
    assert renamed(old["recipe"]).items() <= leaves(vars(ledger.inputs)).items()
    assert remaining(entry) == ["local_file.first"]


def test_a_format_2_entry_loads_whole():
    stored, loaded = json.loads(FORMAT_2), as_loaded(FORMAT_2)
    # Nothing reads these fields any more, and an entry that has them must still load.
    del stored["losses"][0]["namesakes"], stored["reuse"]["changed"], stored["reuse"]["since"], stored["reuse"]["busy"]

    assert [choice["mock"] for choice in loaded["choices"]] == [stored.pop("mock")]
    assert renamed(stored | {"version": FORMAT}).items() <= leaves(loaded).items()


def leaves(stored):
    return {path: value for path, value in places(stored) if not isinstance(value, dict | list)}


def renamed(stored):
    """The leaves of an older entry, each at its path in the newest format."""
    # Nothing goes by the time in "overtaken" any more.
    found = {path: value for path, value in leaves(stored).items() if value is not None and path[-1] != "overtaken"}
    return {
        MOVED.get(path) or sum((RENAMED.get(key, (key,)) for key in path), ()): value for path, value in found.items()
    }


def as_loaded(text):
    """With each cause of a loss in words, as older entries have it."""
    return json.loads(
        json.dumps(load_entry(text), default=lambda it: str(it) if isinstance(it, LossCause) else vars(it))
    )


def test_a_format_3_entry_loads_whole():
    assert renamed(json.loads(FORMAT_3) | {"version": FORMAT}).items() <= leaves(as_loaded(FORMAT_3)).items()


def test_an_entry_in_the_newest_format_loads_unchanged():
    assert json.loads(dump_entry(load_entry(NEWEST))) == json.loads(NEWEST)


@pytest.mark.parametrize(
    "cause",
    [
        LossCause(reason, "id-1", "it said {no}", provisioner_not_run=not_run)
        for reason in LossReason
        for not_run in (False, True)
    ],
    ids=lambda cause: f"{cause.reason}-{cause.provisioner_not_run}",
)
def test_a_stored_sentence_keeps_its_words_and_the_facts_that_teardown_goes_by(cause):
    stored = json.loads(FORMAT_3)
    stored["losses"][0]["unrecorded"] = {"x.a": str(cause)}

    loaded = load_entry(json.dumps(stored)).losses[0].unrecorded["x.a"]

    assert str(loaded) == str(cause)
    assert (loaded.create_ended, loaded.provisioner_not_run) == (cause.create_ended, cause.provisioner_not_run)
    assert (loaded.reason is LossReason.NO_RECEIPTS) == (cause.reason is LossReason.NO_RECEIPTS)


def stored_fields(kind):
    """Each field of a dataclass, and of every dataclass that its types mention."""
    if dataclasses.is_dataclass(kind):
        for name, inner in typing.get_type_hints(kind).items():
            yield f"{kind.__name__}.{name}"
            yield from stored_fields(inner)
    for inner in typing.get_args(kind):
        yield from stored_fields(inner)


def fields_in(stored, loaded):
    """Those that the JSON `stored` spells out. `loaded` is what was made of it."""
    if dataclasses.is_dataclass(loaded):
        for name in stored.keys() & vars(loaded).keys():
            yield f"{type(loaded).__name__}.{name}"
            yield from fields_in(stored[name], getattr(loaded, name))
    elif isinstance(loaded, dict | list):
        for key in loaded if isinstance(loaded, dict) else range(len(loaded)):
            yield from fields_in(stored[key], loaded[key])


def test_the_newest_sample_has_every_stored_field():
    """One that it lacks could be renamed or retyped, and no test would see that stored entries had lost it."""
    assert set(stored_fields(Entry)) - set(fields_in(json.loads(NEWEST), load_entry(NEWEST))) == set()


def test_a_format_2_entry_needs_only_the_fields_that_it_began_with():
    stored = json.loads(FORMAT_2)
    del stored["mock"], stored["mocked"]
    for ledger in stored["ledgers"]:
        del ledger["overtaken"], ledger["forgiven"], ledger["moved_from"]

    assert remaining(load_entry(json.dumps(stored))) == remaining(load_entry(FORMAT_2))


def test_a_format_1_fingerprint_still_matches_its_environment():
    entry = load_entry(SAMPLE)
    env = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_SECRET_ACCESS_KEY": "any"}
    found = differences(entry.latest_inputs().fingerprint, env, entry.id)

    assert [(str(change), change.redirects) for change in found] == [("AWS_SECRET_ACCESS_KEY was not recorded", False)]


@pytest.mark.parametrize("text", [b"", b"\xff\0", b"[]", b"null", b'{"version": 1}', SAMPLE[:-20].encode()])
def test_what_is_not_an_entry_is_damaged(text):
    with pytest.raises(Damaged, match="is damaged"):
        load_entry(text)


def test_a_newer_format_is_named():
    with pytest.raises(NewerFormat, match=f"format 99, and this release reads formats 1 to {FORMAT}"):
        load_entry('{"version": 99}')


@given(
    st.sampled_from([path for path, _ in places(json.loads(SAMPLE))]),
    st.sampled_from([None, True, 7, "text", [], [None], {}, {"key": []}]),
)
def test_an_entry_with_any_field_changed_is_either_damaged_or_usable(path, value):
    fields = parent = json.loads(SAMPLE)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    try:
        entry = load_entry(json.dumps(fields))
    except Unreadable:
        return

    assert all(
        isinstance(address, str) for address in [*may_exist(RunFolder(Path(os.devnull)), entry), *unaccounted(entry)]
    )
    assert load_entry(dump_entry(entry)) == entry


def test_an_entry_in_another_workspaces_folder_is_damaged_and_keeps_its_run_on_disk(tmp_path):
    run = RunFolder(tmp_path / "run")
    (run.folder / "other").mkdir(parents=True)
    (run.folder / "other/entry.json").write_text(SAMPLE)

    run.remove_if_empty()

    assert [type(entry) for _, entry in run.entries()] == [Damaged]


def test_a_run_is_live_for_as_long_as_its_lock_is_held(tmp_path):
    run = RunFolder(tmp_path)
    assert not run.live
    lock = hold(run.lock)
    assert run.live
    assert hold(run.lock) is None
    os.close(lock)
    assert not run.live


def test_forgetting_a_doubtful_object_ends_its_report_and_does_not_make_it_ours():
    entry = load_entry(SAMPLE)
    entry.destroy_imported = True
    entry.ledgers[0].reassign("ours", "doubtful")
    assert list(unaccounted(entry)) == ["local_file.first"]

    entry.forget_unrecorded()

    assert (unaccounted(entry), entry.spared()) == ({}, ["local_file.first"])


def test_a_failure_names_each_object_that_an_address_has_had():
    entry, address = load_entry(FORMAT_2), "random_pet.it[1]"
    entry.losses[0].unrecorded[address] = LossCause(LossReason.IN_WORDS, detail="it was lost")
    entry.ledgers[1].unaccounted[address] = LossCause(LossReason.IN_WORDS, detail="its provisioner was skipped")

    lines = explain_failure(Home.locate(), entry, "").splitlines()

    assert [line.partition(address)[2] for line in lines if address in line] == [
        "",
        ": it was lost",
        ": its provisioner was skipped",
    ]
