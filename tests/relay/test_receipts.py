"""What the relay writes down while real engines run, fail and die."""

import errno
import os
import stat
import threading

import pytest

from pytest_tfharness.journal.provider_values import attributes, digest
from pytest_tfharness.journal.receipt_file import ChangeRecord, ReceiptWriter
from pytest_tfharness.model.values import loads
from pytest_tfharness.relay.records import Configurations
from tests.relay.rig import PATIENCE, PET, SALT, eventually

FILE = 'resource "local_file" "a" {\n filename = "made"\n content = "x"\n}\n'
SLEEP = 'resource "time_sleep" "a" {{ create_duration = "{}" }}\n'.format
MANY_KINDS = """
resource "random_integer" "large" {
  min = 9007199254740993
  max = 9007199254740999
}
resource "random_password" "a" { length = 12 }
resource "random_shuffle" "a" {
  input   = ["b", "e\\u0301", "", "a"]
  keepers = {}
}
resource "local_file" "a" {
  filename = "e\\u0301"
  content  = "007"
}
resource "null_resource" "a" { triggers = { third = 1 / 3, nothing = null } }
resource "time_offset" "a" { offset_days = -3 }
resource "tls_private_key" "a" { algorithm = "ED25519" }
resource "tls_self_signed_cert" "a" {
  private_key_pem       = tls_private_key.a.private_key_pem
  validity_period_hours = 1
  allowed_uses          = ["server_auth", "any_extended"]
  subject { common_name = "a" }
}
"""
AWS_KINDS = """
provider "aws" { region = "us-east-1" }
resource "aws_security_group" "a" {
  name = "a"
  dynamic "ingress" {
    for_each = [443, 22, 8080]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["10.1.0.0/16", "10.0.0.0/16"]
    }
  }
}
resource "aws_cloudwatch_metric_alarm" "a" {
  alarm_name          = "a"
  comparison_operator = "GreaterThanThreshold"
  evaluation_periods  = 1
  metric_name         = "a"
  namespace           = "a"
  period              = 60
  statistic           = "Sum"
  threshold           = 0.1
}
resource "aws_sns_topic" "a" { tags = { b = "", a = "1.10" } }
"""


def stored(stack):
    """The type, schema version and digest of each object in the state."""
    resources = loads((stack.path / "terraform.tfstate").read_text())["resources"]
    return sorted(
        (resource["type"], instance["schema_version"], digest(instance["attributes"]))
        for resource in resources
        for instance in resource["instances"]
    )


def reported(receipts):
    return sorted((each.type, each.schema_version, digest(attributes(each.value))) for each in receipts.surviving)


def start_blocked_create(stack, **options):
    """The provider writes to a pipe, so its create ignores Stop and lasts until the test reads."""
    os.mkfifo(stack.path / "made")
    running = stack.start_recorded(**options)
    eventually(lambda: stack.receipts.begun)
    return running


def test_each_receipt_matches_its_object_in_the_state(make_stack, engine_path):
    stack = make_stack(MANY_KINDS, "random", "local", "null", "time", "tls", engine=engine_path)
    receipts = stack.record()
    assert reported(receipts) == stored(stack)
    assert len(set(reported(receipts))) == receipts.begun.total() == 8
    assert (receipts.unanswered, receipts.damage) == ({}, None)
    assert receipts.types >= set(receipts.begun)
    assert all(not each.earlier and not each.tainted and each.started <= each.ended for each in receipts.surviving)
    assert stat.S_IMODE(stack.writers[-1].path.stat().st_mode) == 0o600

    # The engine has now read the state, passed it through the providers and written it again.
    assert stack.record("apply", "-refresh-only", "-auto-approve").surviving == []
    assert reported(receipts) == stored(stack)


def test_aws_receipts_match_the_state_before_and_after_an_update(aws, make_stack, engine_path):
    stack = make_stack(AWS_KINDS, "aws", engine=engine_path)
    before = reported(stack.record())
    assert before == stored(stack)

    stack.write(AWS_KINDS.replace("0.1\n", "0.3\n").replace("8080", "80").replace("1.10", "1.1"))
    receipts = stack.record()
    assert reported(receipts) == stored(stack)
    for receipt, (_, _, old) in zip(sorted(receipts.surviving, key=lambda each: each.type), before, strict=True):
        assert old in {digest(attributes(value)) for value in receipt.earlier}


def test_an_updated_object_has_its_earlier_value_and_a_deleted_one_no_receipt(make_stack, engine_path):
    stack = make_stack(SLEEP("1ms"), "time", engine=engine_path)
    [created] = stack.record().surviving
    stack.write(SLEEP("2ms"))
    [updated] = stack.record().surviving
    assert [attributes(value) for value in updated.earlier] == [attributes(created.value)]
    assert (attributes(updated.value)["create_duration"], stack.receipts.begun) == ("2ms", {})
    assert stack.record("destroy", "-auto-approve").surviving == []


def test_an_import_has_no_receipt_though_its_type_is_relayed(make_stack, engine_path):
    hcl = 'resource "random_uuid" "a" {}\nimport {\n to = random_uuid.a\n id = "%s"\n}'
    receipts = make_stack(hcl % "aabbccdd-eeff-0011-2233-445566778899", "random", engine=engine_path).record()
    assert (receipts.surviving, "random_uuid" in receipts.types) == ([], True)


def test_objects_are_followed_through_the_runs_of_a_test(make_stack, engine_path):
    hcl = """
    variable "n" {}
    provider "tls" {
      proxy { url = "http://127.0.0.1:${var.n}" }
    }
    resource "time_sleep" "updated" { create_duration = "${var.n}ms" }
    resource "tls_private_key" "replaced" {
      algorithm = "ED25519"
      rsa_bits  = var.n
    }
    """
    stack = make_stack(hcl, "time", "tls", engine=engine_path, once=False)
    stack.words = None
    (stack.path / "a.tftest.hcl").write_text("".join(f'run "r{n}" {{\n variables {{ n = {n} }}\n}}\n' for n in "123"))
    last = stack.arm("hold", "call:create", "type:tls_private_key", nth=3)
    running = stack.start_recorded("test")
    assert last.sprung.result(PATIENCE)
    eventually(lambda: [attributes(each.value).get("create_duration") for each in stack.receipts.surviving] == ["3ms"])
    assert stack.receipts.surviving[0].earlier == ()
    stack.faults.release(last)
    assert running.wait().code == 0
    assert (stack.receipts.surviving, stack.receipts.begun) == ([], {"time_sleep": 1, "tls_private_key": 3})


def test_a_create_that_fails_with_no_object_is_answered(make_stack):
    stack = make_stack(FILE, "local")
    (stack.path / "made").mkdir()
    assert stack.start_recorded().wait().code == 1
    assert (stack.receipts.surviving, stack.receipts.begun, stack.receipts.unanswered) == ([], {"local_file": 1}, {})


@pytest.mark.parametrize("effect", ["fail", "crash", "hold"])
def test_a_create_that_a_trap_keeps_from_the_provider_has_not_begun(make_stack, effect):
    stack = make_stack(FILE, "local")
    fault = stack.arm(effect, "call:create", message="refused")
    running = stack.start_recorded()
    assert fault.sprung.result(PATIENCE)
    if effect == "hold":
        running.process.kill()
    assert running.wait().code != 0
    assert running.service.drained.done()
    assert (stack.receipts.begun, (stack.path / "made").exists()) == ({}, False)


def test_a_create_in_flight_when_the_engine_is_killed_gets_its_receipt(make_stack, relay, engine_path):
    stack = make_stack(FILE, "local", engine=engine_path)
    running = start_blocked_create(stack)
    running.process.kill()
    assert running.wait().deaths == []
    assert (running.service.drained.done(), stack.receipts.unanswered) == (False, {"local_file": 1})

    assert (stack.path / "made").read_text() == "x"
    running.service.drained.result(PATIENCE)
    [receipt] = stack.receipts.surviving
    assert (attributes(receipt.value)["filename"], stack.receipts.unanswered) == ("made", {})
    eventually(lambda: not relay.running)


def test_the_provider_is_told_to_stop_when_the_engine_is_killed(make_stack, engine_path):
    stack = make_stack(SLEEP("1h"), "time", engine=engine_path)
    running = stack.start_recorded(grace=3600)
    eventually(lambda: stack.receipts.begun)
    running.process.kill()
    running.wait()
    running.service.drained.result(PATIENCE)
    assert (stack.receipts.surviving, stack.receipts.unanswered) == ([], {})


@pytest.mark.parametrize("grace", [0, 0.2])
def test_a_create_that_outlasts_the_grace_period_is_unanswered(make_stack, relay, grace):
    stack = make_stack(FILE, "local")
    running = start_blocked_create(stack, grace=grace)
    running.process.kill()
    assert running.wait().deaths == []
    running.service.drained.result(PATIENCE)
    assert (stack.receipts.unanswered, relay.running) == ({"local_file": 1}, set())


def test_a_create_whose_provider_dies_is_unanswered(make_stack, relay):
    stack = make_stack(FILE, "local")
    running = start_blocked_create(stack)
    os.kill(*relay.running, 9)
    assert len(running.wait().deaths) == 1
    assert stack.receipts.unanswered == {"local_file": 1}


def test_the_engine_hears_of_creates_only_after_an_fsync_which_they_share(make_stack, monkeypatch):
    syncs, disk_ready, sync = [], threading.Event(), ReceiptWriter.sync

    def slow_sync(writer):
        syncs.append(writer)
        assert disk_ready.wait(PATIENCE)
        sync(writer)

    monkeypatch.setattr(ReceiptWriter, "sync", slow_sync)
    stack = make_stack('resource "random_pet" "a" { count = 11 }', "random")
    running = stack.start_recorded()
    # The engine makes ten calls at once, and would begin the eleventh on hearing of any.
    eventually(lambda: len(stack.receipts.surviving) >= 10)
    assert (len(syncs), stack.receipts.begun.total()) == (1, 10)
    disk_ready.set()
    assert running.wait().code == 0
    assert len(syncs) <= 3


def test_nothing_is_created_if_it_cannot_be_recorded(make_stack, engine_path):
    stack = make_stack(FILE, "local", engine=engine_path)
    (stack.path / "receipts").touch()
    [diagnostic] = stack.start_recorded().wait().diagnostics
    assert diagnostic["summary"] == f"Not created, as it could not be recorded: {stack.writers[-1].failure}"
    assert not (stack.path / "made").exists()


def test_an_object_whose_reply_cannot_be_written_reaches_the_state_and_is_the_last(
    make_stack, engine_path, monkeypatch
):
    append, write = ReceiptWriter.append, os.write

    def write_half(descriptor, data):
        write(descriptor, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def append_to_full_disk(writer, record):
        with monkeypatch.context() as patch:
            if isinstance(record, ChangeRecord):
                patch.setattr(os, "write", write_half)
            return append(writer, record)

    monkeypatch.setattr(ReceiptWriter, "append", append_to_full_disk)
    hcl = 'resource "local_file" "a" {\n count = 3\n filename = "made${count.index}"\n content = "x"\n}'
    stack = make_stack(hcl, "local", engine=engine_path)
    outcome = stack.start_recorded("apply", "-auto-approve", "-json", "-parallelism=1").wait()
    assert ["No space left" in each["summary"] for each in outcome.diagnostics] == [True] * 3
    assert len(list(stack.path.glob("made*"))) == len(stack.state["resources"][0]["instances"]) == 1
    assert (stack.receipts.unanswered, stack.receipts.damage) == ({"local_file": 1}, None)


def test_a_plan_teaches_the_configuration_of_a_receipt_and_none_is_on_disk(make_stack, engine_path, tmp_path):
    hcl = """
    provider "tls" {
      proxy {
        url      = "http://127.0.0.1:1"
        username = "user"
        password = upper("a-proxy-password")
      }
    }
    resource "tls_private_key" "a" { algorithm = "ED25519" }
    """
    stack = make_stack(hcl, "tls", engine=engine_path)
    [receipt] = stack.record().surviving
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"A-PROXY-PASSWORD" in path.read_bytes()]

    for salt, password, known in [(SALT, "a-proxy", True), ("other", "a-proxy", False), (SALT, "another", False)]:
        stack.write(hcl.replace("a-proxy", password))
        assert stack.run("plan", configurations=(configurations := Configurations(salt))).code == 0
        assert configurations.knows(receipt) == known


def test_a_read_that_changes_nothing_is_not_written(make_stack):
    stack = make_stack(PET, "random")
    stack.record("plan")
    stack.record()
    stack.record("plan")
    assert stack.writers[2].path.read_bytes() == stack.writers[0].path.read_bytes()
