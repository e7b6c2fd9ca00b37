"""Traps, interrupts and deaths, as a real engine meets them."""

import signal

import pytest

from tests.relay.rig import PATIENCE, PET, eventually, is_gone

SLEEP = 'resource "time_sleep" "a" { create_duration = "1h" }'


def addresses(stack):
    return {f"{resource['type']}.{resource['name']}" for resource in stack.state["resources"]}


def creating(running):
    return [call for call in running.service.calls() if call.action == "create"]


def test_a_held_call_waits_for_its_release(make_stack):
    stack = make_stack(PET, "random")
    fault = stack.arm("hold", f"provider:{stack.address('random')}", "call:create", "type:random_pet")
    running = stack.start_apply()
    assert fault.sprung.result(PATIENCE)
    assert creating(running)
    assert running.process.poll() is None
    stack.faults.release(fault)
    assert running.wait().code == 0


def test_an_interrupt_releases_a_held_call_and_the_result_is_recorded(make_stack, engine_path):
    hcl = PET + 'resource "time_sleep" "a" { create_duration = "50ms" }'
    stack = make_stack(hcl, "random", "time", engine=engine_path)
    faults = [stack.arm("hold", "call:create", f"type:{name}") for name in ("random_pet", "time_sleep")]
    running = stack.start_apply()
    assert all(fault.sprung.result(PATIENCE) for fault in faults)
    running.process.send_signal(signal.SIGINT)
    assert running.wait().deaths == []
    assert addresses(stack) == {"random_pet.a", "time_sleep.a"}


def test_an_interrupt_stops_a_released_call_that_would_go_on(make_stack):
    stack = make_stack(SLEEP, "time")
    fault = stack.arm("hold", "call:create")
    running = stack.start_apply()
    assert fault.sprung.result(PATIENCE)
    running.process.send_signal(signal.SIGINT)
    assert running.wait().code == 1


def test_stop_reaches_the_process_that_is_working(make_stack, engine_path):
    hcl = """
    provider "external" { alias = "b" }
    data "external" "a" { program = ["sh", "-c", "touch a; exec sleep 3600"] }
    data "external" "b" {
      provider = external.b
      program  = ["sh", "-c", "touch b; exec sleep 3600"]
    }
    """
    stack = make_stack(hcl, "external", engine=engine_path, once=False)
    running = stack.start("plan")
    eventually(lambda: (stack.path / "a").exists() and (stack.path / "b").exists())
    running.process.send_signal(signal.SIGINT)
    outcome = running.wait()
    assert (outcome.code, outcome.deaths) == (1, [])


def test_a_failed_create_creates_nothing(make_stack, engine_path):
    hcl = 'resource "local_file" "a" {\n count = 3\n filename = "made${count.index}"\n content = "x"\n}'
    stack = make_stack(hcl, "local", engine=engine_path)
    stack.arm("fail", "call:create", nth=2, message="quota é exceeded")
    outcome = stack.start_apply().wait()
    assert [each["summary"] for each in outcome.diagnostics] == ["quota é exceeded"]
    assert len(list(stack.path.glob("made*"))) == len(stack.state["resources"][0]["instances"]) == 2
    assert outcome.crash({}) is None


def test_a_failed_update_or_delete_keeps_the_prior_state(make_stack, engine_path):
    sleep = 'resource "time_sleep" "a" {{ create_duration = "{}ms" }}'.format
    stack = make_stack(sleep(1), "time", engine=engine_path)
    stack.apply()
    before = stack.state["resources"]
    for action, hcl in [("update", sleep(2)), ("delete", "")]:
        stack.write(hcl)
        stack.arm("fail", f"call:{action}", message="refused")
        assert [each["summary"] for each in stack.start_apply().wait().diagnostics] == ["refused"]
        assert stack.state["resources"] == before


def test_any_call_can_be_failed_even_a_cached_one(make_stack):
    stack = make_stack(PET, "random")
    stack.apply()
    for method in [
        "GetProviderSchema",
        "ValidateProviderConfig",
        "ValidateResourceConfig",
        "ConfigureProvider",
        "UpgradeResourceState",
        "ReadResource",
        "PlanResourceChange",
    ]:
        stack.arm("fail", f"call:{method}", message="refused")
        outcome = stack.run("plan", "-json")
        assert outcome.code == 1, method
        assert "refused" in str(outcome.diagnostics), method
        assert "rpc error" not in str(outcome.diagnostics), method


def test_an_injected_crash_kills_the_process_and_names_the_call(make_stack, relay, engine_path):
    stack = make_stack(PET + 'resource "random_uuid" "b" {}', "random", engine=engine_path)
    stack.arm("crash", "call:create", "type:random_pet")
    outcome = stack.start_apply().wait()

    [death] = outcome.deaths
    assert death.injected
    assert (death.in_flight[0].action, death.in_flight[0].resource_type) == ("create", "random_pet")
    assert relay.running == set()
    crash = outcome.crash({stack.address("random"): "3.9.0"})
    assert (crash.culprit, crash.version, crash.during_refresh) == ("random_pet.a", "3.9.0", False)
    assert "injected" in crash.describe()


@pytest.mark.parametrize("signal_name", ["KILL", "QUIT"])
def test_a_provider_that_dies_gives_the_native_diagnostic(make_stack, signal_name):
    hcl = f'data "external" "a" {{ program = ["sh", "-c", "kill -{signal_name} $PPID; exec sleep 1"] }}'
    stack = make_stack(hcl, "external")
    relayed = stack.run("plan", "-json")
    native = stack.native("plan", "-json")

    assert relayed.diagnostics[0]["summary"] == "Plugin did not respond"
    # Natively it is a race whether the engine first sees the connection or the process end.
    assert native.diagnostics == relayed.diagnostics or native.diagnostics[0]["summary"] == "Request cancelled"
    [death] = relayed.deaths
    assert ([call.method for call in death.in_flight], death.injected) == (["ReadDataSource"], False)
    assert relayed.crash({}).culprit == "data.external.a"


def test_when_the_engine_is_killed_close_ends_the_working_provider_and_its_children(make_stack, relay):
    hcl = 'data "external" "a" { program = ["sh", "-c", "echo $$ > p; mv p pid; exec sleep 3600"] }'
    stack = make_stack(hcl, "external")
    running = stack.start_apply()
    eventually((stack.path / "pid").exists)
    running.process.kill()
    assert running.wait().deaths == []
    assert relay.running == set()
    eventually(lambda: is_gone(int((stack.path / "pid").read_text())))


def test_a_held_call_is_never_sent_once_its_engine_is_dead(make_stack):
    stack = make_stack('resource "local_file" "a" {\n filename = "made"\n content = "x"\n}', "local")
    fault = stack.arm("hold", "call:create")
    running = stack.start_apply()
    assert fault.sprung.result(PATIENCE)
    running.process.kill()
    running.wait()
    assert fault.released.done()
    assert not (stack.path / "made").exists()
