"""Which package on this machine may stand for a download, and what the store does about damage."""

import shutil
import struct

import pytest

from pytest_tfharness.config.lock_file import Pin, pins_in, with_hash
from pytest_tfharness.engine.offers import PLUGIN_CACHE, Offering
from pytest_tfharness.engine.provider_sources import Sources
from pytest_tfharness.engine.provider_store import ProviderStore, package_hash
from tests.config.folders import write
from tests.engine.machine import RANDOM

ADDRESS = "registry.test/acme/thing"
PLACE = f"{ADDRESS}/1.0.0/linux_amd64"
PROGRAM = "terraform-provider-thing"
OWN_HASH = "its own"


@pytest.fixture
def store(tmp_path):
    return ProviderStore(tmp_path / "store")


def downloaded(store, tmp_path, source="ours", archives=("zh:a", "zh:b")):
    return store.move_in(PLACE, write(tmp_path / "unpacked", {PROGRAM: "stored"}), source, archives)


@pytest.mark.parametrize(
    ("source", "pin", "rules", "offered"),
    [
        ("ours", None, {}, True),
        ("another mirror", None, {}, False),
        ("another mirror", None, {"last_resort": True}, False),
        ("", None, {"last_resort": True}, False),
        (PLUGIN_CACHE, None, {}, False),
        (PLUGIN_CACHE, None, {"last_resort": True}, True),
        ("ours", ("1.0.0",), {}, True),
        ("ours", ("2.0.0",), {}, False),
        ("ours", ("2.0.0", "h1:other"), {"upgrade": True}, True),
        ("ours", ("1.0.0", "h1:other"), {"upgrade": True}, False),
        ("another mirror", ("1.0.0", OWN_HASH), {}, True),
        ("ours", ("1.0.0", "h1:other", "zh:a", "zh:b", "zh:c"), {}, True),
        ("ours", ("1.0.0", "h1:other", "zh:a"), {}, False),
        ("ours", ("1.0.0", "zh:a", "zh:b"), {"adds_hashes": False}, False),
    ],
)
def test_a_release_is_offered_for_its_hash_or_else_for_its_source(store, tmp_path, source, pin, rules, offered):
    release = downloaded(store, tmp_path, source)
    pins = {ADDRESS: Pin(pin[0], frozenset(release.hash if it == OWN_HASH else it for it in pin[1:]))} if pin else {}
    offer = Offering(store, Sources(settings="ours"), pins, **rules).of([ADDRESS])
    assert offer.folders == ({PLACE: store.folder_of(release)} if offered else {})


@pytest.mark.parametrize("file", [f"{PLACE}/{PROGRAM}", f"{ADDRESS}/{PROGRAM}_1.0.0_linux_amd64.zip"])
@pytest.mark.parametrize("teardown", [False, True])
def test_only_a_teardown_prefers_a_stored_release_to_one_in_the_users_folders(store, tmp_path, file, teardown):
    downloaded(store, tmp_path)
    sources = Sources(folders=[write(tmp_path / "plugins", {file: "built"})], settings="ours")
    assert Offering(store, sources, {}, over_folders=teardown).of([ADDRESS]).has(ADDRESS) == teardown


def mach_o():
    """A header, a command that is no segment, and a segment that ends with the file."""
    commands = struct.pack("<II16x", 0x1B, 24) + struct.pack("<II32xQQ16x", 0x19, 72, 128, 1000)
    return struct.pack("<I12xI12x", 0xFEEDFACF, 2) + commands + bytes(1000)


@pytest.mark.parametrize("program", [RANDOM.read_bytes, mach_o])
@pytest.mark.parametrize("length", [0, 40, 1000, None])
def test_a_cached_program_that_was_cut_short_is_not_offered(store, tmp_path, program, length):
    write(tmp_path / "cache" / PLACE, {PROGRAM: program()[:length]})
    assert Offering(store, Sources(plugin_cache=tmp_path / "cache"), {}).of([ADDRESS]).has(ADDRESS) == (length is None)


def test_an_address_that_climbs_is_offered_nothing(store, tmp_path):
    write(tmp_path, {f"a/thing/1.0.0/linux_amd64/{PROGRAM}": "#!/bin/sh", "cache/README": ""})
    assert not Offering(store, Sources(plugin_cache=tmp_path / "cache"), {}).of(["../a/thing"]).folders


def test_a_store_that_was_restored_elsewhere_without_its_modes_is_whole(store, tmp_path):
    release = downloaded(store, tmp_path)
    restored = ProviderStore(shutil.copytree(store.folder, tmp_path / "restored", copy_function=shutil.copyfile))
    assert restored.is_whole(release)
    assert (restored.folder_of(release) / PROGRAM).stat().st_mode & 0o100


def test_a_damaged_release_is_not_offered_and_the_next_download_replaces_it(store, tmp_path):
    release = downloaded(store, tmp_path)
    (store.folder_of(release) / PROGRAM).write_text("broken")
    assert not Offering(store, Sources(settings="ours"), {}).of([ADDRESS]).folders
    downloaded(store, tmp_path)
    assert package_hash(store.folder_of(release)) == release.hash


def test_a_copy_does_not_change_with_its_original(store, tmp_path):
    original = write(tmp_path / "built", {PROGRAM: "first"})
    first = store.copy_in(PLACE, original, "")
    assert store.copy_in(PLACE, original, "") == first
    (original / PROGRAM).write_text("the second")
    second = store.copy_in(PLACE, original, "")
    assert [(store.folder_of(each) / PROGRAM).read_text() for each in (first, second)] == ["first", "the second"]


def test_a_hash_is_added_to_its_own_provider():
    block = 'provider "%s" {\n  version = "%d"\n  hashes = ["%s"]\n}\n'
    text = "# é\n" + block % ("a", 1, "x") + block % ("b", 2, "y")
    assert pins_in(with_hash(text, "b", "z")) == {"a": Pin("1", frozenset("x")), "b": Pin("2", frozenset("yz"))}
    assert pins_in("provider {{") is None
