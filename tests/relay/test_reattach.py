import json
import signal
from pathlib import Path

import pytest

from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.reattach import (
    debug_command,
    parse_reattach,
    read_announcement,
    resolve_reattach,
)
from pytest_tfharness.relay.records import Target
from tests.relay.rig import PET, RANDOM, binary_of, debugged_provider

TERRAFORM, OPENTOFU = "registry.terraform.io", "registry.opentofu.org"
ENTRY = {
    "Protocol": "grpc",
    "ProtocolVersion": 5,
    "Pid": 4242,
    "Test": True,
    "Addr": {"Network": "unix", "String": "plugin1"},
}


@pytest.fixture
def debugged(tmp_path):
    argv = debug_command(Path(binary_of("random")), delve_port=None)
    with debugged_provider(argv, tmp_path / "announcement") as (process, entries):
        yield process, entries[RANDOM]


@pytest.mark.parametrize("form", ["{}", "TF_REATTACH_PROVIDERS='{}'", "Started:\n\n\tTF_REATTACH_PROVIDERS='{}'\n"])
def test_entries_are_read_from_json_or_from_the_printed_line(form):
    assert parse_reattach(form.format(json.dumps({RANDOM: ENTRY}))) == {RANDOM: ENTRY}


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("{", "not valid JSON"),
        ("[]", "must map provider addresses"),
        ({RANDOM: None}, '"Addr"'),
        ({RANDOM: {**ENTRY, "Addr": {"Network": "udp", "String": "x"}}}, '"Addr"'),
        ({RANDOM: {**ENTRY, "Pid": -1}}, '"Pid"'),
        ({RANDOM: {**ENTRY, "ProtocolVersion": "5"}}, '"ProtocolVersion"'),
    ],
)
def test_a_malformed_value_says_what_it_lacks(value, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_reattach(value)


def test_half_an_announcement_is_none_yet():
    line = f"TF_REATTACH_PROVIDERS='{json.dumps({RANDOM: ENTRY})}'"
    assert [read_announcement(line[:end]) for end in range(len(line) - 1)] == [None] * (len(line) - 1)


def test_a_key_is_read_as_the_engine_reads_it(debugged):
    _, entry = debugged
    address = f"{OPENTOFU}/hashicorp/random"
    for key in ("random", "HashiCorp/random", address):
        assert resolve_reattach({key: {**entry, "Test": False}}, [address], OPENTOFU) == {address: entry}


@pytest.mark.parametrize(
    ("key", "host", "right"),
    [
        (RANDOM, OPENTOFU, f"{OPENTOFU}/hashicorp/random"),
        ("random", TERRAFORM, "example.com/acme/random"),
        ("hashicorp/terraform-provider-randon", TERRAFORM, RANDOM),
    ],
)
def test_a_key_that_the_engine_would_ignore_shows_the_right_one(key, host, right):
    with pytest.raises(UsageError, match=f'Use the key "{right}"'):
        resolve_reattach({key: ENTRY}, [f"{host}/hashicorp/time", right], host)


def test_an_entry_that_cannot_work_is_refused(debugged, tmp_path):
    process, entry = debugged
    for change, complaint in [
        ({"Protocol": "netrpc"}, 'providers speak "grpc"'),
        ({"ProtocolVersion": 6}, "the provider speaks 5"),
        ({"Addr": {"Network": "unix", "String": str(tmp_path / "absent")}}, "nothing answers"),
        ({"Addr": {"Network": "tcp", "String": "no port"}}, "nothing answers"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            resolve_reattach({RANDOM: {**entry, **change}}, [RANDOM], TERRAFORM)
    process.send_signal(signal.SIGINT)
    process.wait()
    with pytest.raises(UsageError, match="has ended"):
        resolve_reattach({RANDOM: entry}, [RANDOM], TERRAFORM)


def test_a_provider_paused_in_a_debugger_is_accepted(debugged):
    process, entry = debugged
    process.send_signal(signal.SIGSTOP)
    try:
        assert resolve_reattach({RANDOM: entry}, [RANDOM], TERRAFORM) == {RANDOM: entry}
    finally:
        process.send_signal(signal.SIGCONT)


def test_an_attached_provider_gets_every_call_and_is_never_ended(make_stack, relay, debugged, engine_path):
    process, entry = debugged
    stack = make_stack(PET, engine=engine_path)
    stack.targets = [Target(stack.address("random"), attach=entry)]
    stack.arm("crash", "call:create")
    assert [death.injected for death in stack.start_apply().wait().deaths] == [True]

    calls = stack.apply(prepare_next=True).calls
    assert "create" in {call.action for call in calls}
    assert not any(call.cached for call in calls)
    relay.close()
    assert (process.poll(), relay.launched) == (None, [])


def test_delve_listens_on_loopback_only(tmp_path, monkeypatch):
    binary = Path(binary_of("random"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="`dlv` is not on PATH"):
        debug_command(binary, delve_port=2345)
    (tmp_path / "dlv").touch(0o755)
    command = debug_command(binary, delve_port=2345)
    assert "--listen=127.0.0.1:2345" in command
    assert command[-3:] == [str(binary), "--", "-debug"]


def test_a_missing_build_or_a_bad_port_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not an executable file"):
        debug_command(tmp_path / "absent", delve_port=None)
    with pytest.raises(UsageError, match="from 1 to 65535"):
        debug_command(Path(binary_of("random")), delve_port=70000)
