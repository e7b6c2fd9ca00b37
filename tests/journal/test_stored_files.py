"""Durable writes, and files that a newer release wrote."""

import contextlib
import errno
import fcntl
import json
import os
import re
import zlib

import pytest

from pytest_tfharness.cli import main
from pytest_tfharness.engine.home import Home, private_folder, write_atomically
from pytest_tfharness.engine.stored import CacheFormat, Damaged, Format, NewerFormat
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.receipt_file import ReceiptWriter, ReplanRecord
from pytest_tfharness.journal.runs import LASTING_PREFIX, RunFolder

NEWER = b'{"version": 99, "what": "nobody knows"}'
_HEAD = b"TFR\x63" + bytes(8)
NEWER_RECEIPT = _HEAD + zlib.crc32(_HEAD).to_bytes(4)


@pytest.fixture
def synced(monkeypatch, tmp_path):
    """The names of the paths that have been synced, in order."""
    found = []

    def fsync(descriptor):
        status = os.fstat(descriptor)
        found.extend(p.name for p in [tmp_path, *tmp_path.rglob("*")] if os.path.samestat(p.stat(), status))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    return found


def test_a_durable_write_syncs_the_content_and_then_the_name(tmp_path, synced):
    write_atomically(tmp_path / "quick", b"")
    write_atomically(tmp_path / "file", b"", durable=True)
    assert (synced[0][:6], synced[1:]) == (".file.", [tmp_path.name])


def test_a_durable_folder_syncs_each_new_name_once(tmp_path, synced):
    for _ in range(2):
        private_folder(tmp_path / "runs/run", durable=True)
    assert synced == [tmp_path.name, "runs"]


@pytest.mark.parametrize(("code", "falls_back"), [(None, False), (errno.ENOTSUP, True), (errno.EIO, False)])
def test_on_macos_the_drive_is_flushed_where_it_can_be(tmp_path, synced, monkeypatch, code, falls_back):
    def control(descriptor, command):
        asked.append(command)
        if code:
            raise OSError(code, os.strerror(code))

    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    with pytest.raises(OSError, match="Input/output") if code == errno.EIO else contextlib.nullcontext():
        write_atomically(tmp_path / "file", b"", durable=True)
    assert (asked, len(synced)) == ([51] if code == errno.EIO else [51, 51], 2 * falls_back)


def test_a_file_system_that_cannot_sync_a_folder_is_usable_and_a_failing_disk_is_not(tmp_path, monkeypatch):
    def fsync(descriptor):
        if os.path.isdir(descriptor):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    code = errno.EINVAL
    write_atomically(tmp_path / "file", b"", durable=True)
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        write_atomically(tmp_path / "file", b"", durable=True)


@pytest.mark.parametrize("text", ["", "[]", '{"version": "2"}', '{"version": 0}', '{"version": null}', '{"a": "text"}'])
def test_what_has_no_known_version_or_shape_is_damaged(text):
    with pytest.raises(Damaged, match="the file is damaged"):
        Format(1, dict[str, int]).parse(text, "the file")


def test_a_newer_file_is_never_replaced_and_a_cache_passes_it_over(tmp_path):
    (path := tmp_path / "file").write_bytes(NEWER)
    with pytest.raises(NewerFormat, match=re.escape(str(path))):
        Format(1, dict).write(path, {})
    CacheFormat(1, dict).write(path, {})
    assert (CacheFormat(1, dict).read(path), path.read_bytes()) == (None, NEWER)


def with_a_workspace(journal):
    """Give it the workspace "ws", which holds nothing."""
    (journal.folder / "ws/tree").mkdir(parents=True)
    engine = {"name": "terraform", "version": "1.15.5", "path": "/bin/sh", "image": None}
    journal.save(Entry("ws", "stack", "test", "inline", str(journal.folder / "ws"), engine, "tree"))
    return journal


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    """A folder of workspaces that outlive their runs."""
    monkeypatch.setenv("TFH_HOME", str(tmp_path))
    # A sweep sets these up for a process of its own.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("pytest_tfharness.supervisor.background.catch_all", lambda: None)
    return with_a_workspace(RunFolder(Home.locate().runs / f"{LASTING_PREFIX}project"))


def test_without_a_newer_file_it_is_swept(shelf):
    assert main(["sweep", "--yes"]) == 0
    assert not shelf.folder.exists()


STORED_FILES = [
    *["shelf.json", "processes/7", "servers/s/server.json", "ws/entry.json", "ws/holders.json", "ws/returns.json"],
    *["ws/given-paths.json", "ws/passed-on/a.json", "ws/commands/0001.receipts", "ws/tree-1/.tfharness-authors"],
    *["ws/tree/.tfharness-placed", "ws/claims/a", "ws/whereabouts.jsonl"],
]


def write_newer(shelf, name, has_entry):
    if not has_entry:
        (shelf.folder / "ws/entry.json").unlink()
    shelf.lock.touch()
    (path := shelf.folder / name).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".receipts":
        (writer := ReceiptWriter(path, "")).append(ReplanRecord())
        writer.close()
    path.write_bytes(path.read_bytes() + NEWER_RECEIPT if path.suffix == ".receipts" else NEWER)
    return path


def files_of(shelf):
    return {found: found.read_bytes() for found in shelf.folder.rglob("*") if found.is_file()}


@pytest.mark.parametrize("has_entry", [True, False])
@pytest.mark.parametrize("name", STORED_FILES)
def test_a_newer_file_is_named_and_kept_by_a_list_and_a_sweep(shelf, capsys, name, has_entry):
    path = write_newer(shelf, name, has_entry)
    before = files_of(shelf)
    for words, code in [(["list"], 0), (["sweep", "--dry-run"], 1), (["sweep", "--yes", "--forget-unrecorded"], 1)]:
        assert main(words) == code
        assert f"cannot use {path}: it is in format 99" in capsys.readouterr().out
    assert files_of(shelf) == before


def test_a_group_with_a_newer_record_is_not_tidied_away(tmp_path):
    group = Group("id", Home(tmp_path, tmp_path))
    group.announce("key", {"created": 1})
    path = group.shared_file("key", "json")
    assert json.loads(path.read_text())["version"] == 1
    path.write_bytes(NEWER)
    group.remove_if_idle()
    assert path.read_bytes() == NEWER
