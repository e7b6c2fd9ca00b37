"""The stored format of receipts, and the rules that follow an object by its value."""

import base64
import zlib

import pytest
from msgspec.msgpack import encode

from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.receipt_file import BeginRecord, ChangeRecord, ReceiptWriter, ReplanRecord
from pytest_tfharness.journal.receipts import Receipt, Receipts, read_receipts

# Files like this one outlive the release that wrote them. Never regenerate it: add a sample for a new format.
FORMAT_1 = base64.b64decode("""
VEZSAQAAACHAjrAIW5bONIKmcmVjb3JkpXR5cGVzpW5hbWVzkqVvdGhlcqV0aGluZ1RGUgEAAACe0GPJaxJkt8CKpnJlY29yZKZjaGFuZ2WmYWN0aW9u
pHJlYWSocHJvdmlkZXKlYS9iL2OtY29uZmlndXJhdGlvbqRlYXN0pHR5cGWldGhpbmeuc2NoZW1hX3ZlcnNpb24Cp3N0YXJ0ZWTLP/AAAAAAAAClZW5k
ZWTLQAAAAAAAAAClcHJpb3LEC4KiaWSjb2xkoW4BpXZhbHVlxAuComlko29sZKFuAlRGUgEAAAAZ01yoY14dBNWCpnJlY29yZKViZWdpbqR0eXBlpXRo
aW5nVEZSAQAAALLTm3HyGvj3E42mcmVjb3JkpmNoYW5nZaZhY3Rpb26mY3JlYXRlqHByb3ZpZGVypWEvYi9jrWNvbmZpZ3VyYXRpb26kZWFzdKR0eXBl
pXRoaW5nrnNjaGVtYV92ZXJzaW9uAqdzdGFydGVkyz/wAAAAAAAApWVuZGVky0AAAAAAAAAApXZhbHVlxAiBomlko25ld6dwcml2YXRlxAFwqGlkZW50
aXR5xAFppWJlZ2luzN+ndGFpbnRlZMNURlIBAAAAoMFQ/iHE89KuiqZyZWNvcmSmY2hhbmdlpmFjdGlvbqZ1cGRhdGWocHJvdmlkZXKlYS9iL2OtY29u
ZmlndXJhdGlvbqRlYXN0pHR5cGWldGhpbmeuc2NoZW1hX3ZlcnNpb24Cp3N0YXJ0ZWTLP/AAAAAAAAClZW5kZWTLQAAAAAAAAAClcHJpb3LEC4KiaWSj
b2xkoW4CpXZhbHVlxAuComlko29sZKFuA1RGUgEAAAAZ01yoY14dBNWCpnJlY29yZKViZWdpbqR0eXBlpXRoaW5nVEZSAQAAAJS1CNi2uxUB6IqmcmVj
b3JkpmNoYW5nZaZhY3Rpb26mY3JlYXRlqHByb3ZpZGVypWEvYi9jrWNvbmZpZ3VyYXRpb26kZWFzdKR0eXBlpXRoaW5nrnNjaGVtYV92ZXJzaW9uAqdz
dGFydGVkyz/wAAAAAAAApWVuZGVky0AAAAAAAAAApXZhbHVlxAmBomlkpGdvbmWlYmVnaW7NAnpURlIBAAAAD1BQ+vsxEqLmgaZyZWNvcmSmcmVwbGFu
VEZSAQAAAIsIV9Ko0b0rmImmcmVjb3JkpmNoYW5nZaZhY3Rpb26mZGVsZXRlqHByb3ZpZGVypWEvYi9jrWNvbmZpZ3VyYXRpb26kZWFzdKR0eXBlpXRo
aW5nrnNjaGVtYV92ZXJzaW9uAqdzdGFydGVkyz/wAAAAAAAApWVuZGVky0AAAAAAAAAApXByaW9yxAmBomlkpGdvbmVURlIBAAAAGVFIscDWvSqDgqZy
ZWNvcmSlYmVnaW6kdHlwZaVvdGhlcg==
""")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "receipts"


@pytest.fixture
def writer(path):
    writer = ReceiptWriter(path, "salt")
    yield writer
    writer.close()


def change(writer, action, prior=None, value=None, configuration="east"):
    record = ChangeRecord(action, "a/b/c", configuration, "thing", 0, 1.0, 2.0)
    record.prior, record.value = (encode({"id": each}) if each else b"" for each in (prior, value))
    if action == "create":
        record.begin = writer.append(BeginRecord("thing"))
    writer.append(record)


def surviving(path):
    """Each object's ids, oldest first."""
    return [[attributes(v)["id"] for v in (*each.earlier, each.value)] for each in read_receipts(path).surviving]


def read(path, data):
    path.write_bytes(data)
    return read_receipts(path)


def test_format_1_is_read(path):
    receipts = read(path, FORMAT_1)
    created, updated = receipts.surviving
    common = {"provider": "a/b/c", "configuration": "east", "type": "thing", "schema_version": 2}
    common.update(started=1.0, ended=2.0)
    assert created == Receipt(
        created.number, **common, value=encode({"id": "new"}), private=b"p", identity=b"i", earlier=(), tainted=True
    )
    assert [attributes(value)["n"] for value in (*updated.earlier, updated.value)] == [1, 2, 3]
    assert created.number != updated.number
    assert (receipts.begun, receipts.unanswered) == ({"thing": 2, "other": 1}, {"other": 1})
    assert (receipts.types, receipts.damage) == ({"thing", "other"}, None)


def test_there_is_no_file_and_no_receipt_until_a_record_is_written(writer, path):
    writer.sync()
    assert (path.exists(), read_receipts(path)) == (False, Receipts())


def test_a_torn_last_record_is_no_damage_and_its_create_is_unanswered(writer, path):
    change(writer, "create", value="a")
    change(writer, "create", value="b")
    whole = path.read_bytes()
    start = whole.rindex(b"TFR")
    for torn in [*(whole[:end] for end in range(start, len(whole))), whole[:start] + bytes(200)]:
        receipts = read(path, torn)
        assert (surviving(path), receipts.unanswered, receipts.damage) == ([["a"]], {"thing": 1}, None)


def test_any_damaged_byte_is_reported_and_costs_one_record(writer, path):
    for name in "abc":
        change(writer, "create", value=name)
    whole = path.read_bytes()
    for at in range(len(whole)):
        receipts = read(path, whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :])
        assert f"the record at byte {whole.rindex(b'TFR', 0, at + 3)} " in receipts.damage
        assert len(receipts.surviving) >= 2
        assert len(receipts.surviving) + receipts.unanswered.total() == receipts.begun.total() == 3


def test_a_record_of_a_later_format_is_reported(path):
    head = b"TFR\x02" + bytes(8)
    receipts = read(path, head + zlib.crc32(head).to_bytes(4) + FORMAT_1)
    assert ("format 2" in receipts.damage, len(receipts.surviving)) == (True, 2)


def test_a_failed_write_says_why(tmp_path):
    writer = ReceiptWriter(tmp_path, "salt")
    with pytest.raises(IsADirectoryError):
        writer.append(ReplanRecord())
    assert writer.failure == f"cannot write the receipts in {tmp_path}: Is a directory"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([("create", None, "a"), ("read", "a", "b"), ("update", "b", "c")], [["c"]]),
        ([("create", None, "a"), ("update", "a", "b"), ("delete", "b")], []),
        ([("create", None, "a"), ("read", "a", None)], []),
        ([("create", None, "a"), ("delete", "a", "half")], [["half"]]),
        ([("create", None, "a"), ("create", None, "a"), ("delete", "a")], [["a"]]),
        ([("delete", "a"), ("create", None, "a")], [["a"]]),
        ([("read", "a", "b"), ("delete", "c", "half")], []),
        ([("read", "a", "b", "unknown"), ("update", "b", "c"), ("update", "c", "d")], [["a", "b", "c", "d"]]),
        ([("create", None, "a"), ("delete", "a", None, "west")], [["a"]]),
        ([("create", None, "a"), "replan", ("delete", "a", None, "west")], []),
        ([("create", None, "a"), "replan", ("read", "a", None, "west")], [["a"]]),
    ],
)
def test_an_object_is_followed_by_its_value(writer, path, changes, expected):
    for each in changes:
        if each == "replan":
            writer.append(ReplanRecord())
        else:
            change(writer, *each)
    assert surviving(path) == expected


def test_a_malformed_value_keeps_its_receipt(writer, path):
    writer.append(ChangeRecord("create", "a/b/c", "east", "thing", 0, 1.0, 2.0, value=b"\xc1"))
    [receipt] = read_receipts(path).surviving
    with pytest.raises(ValueError, match="malformed"):
        attributes(receipt.value)
