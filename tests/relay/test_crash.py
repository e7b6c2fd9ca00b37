"""crashes/ holds what each engine and mode gave when the Vault provider 3.0.1 panicked during a plan."""

import json
from pathlib import Path

import pytest

from pytest_tfharness.relay.crash import explain_crash
from pytest_tfharness.relay.records import Call, Death

CULPRIT = "vault_raft_snapshot_agent_config.s3_backups"
CLOUD = "example.com/acme/cloud"


def explain(*, deaths=(), stderr="", log="", events=(), versions=None):
    versions = {CLOUD: "1.0.0", "example.com/acme/other": "2.0.0"} if versions is None else versions
    return explain_crash(deaths=deaths, stderr=stderr, log=log, events=events, versions=versions)


def started(address, kind="apply_start"):
    return {"type": kind, "hook": {"resource": {"addr": address}}}


def error(address, summary="Plugin did not respond", method="ApplyResourceChange"):
    detail = f"... the plugin.(*GRPCProvider).{method} call."
    diagnostic = {"severity": "error", "summary": summary, "detail": detail, "address": address}
    return {"type": "diagnostic", "diagnostic": diagnostic}


def trace(function, file, method="ApplyResourceChange"):
    return (
        "\nStack trace from the terraform-provider-cloud_v1.0.0_x5 plugin:\n\npanic: boom\n\n"
        "goroutine 7 [running]:\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:785 +0x132\n"
        f"example.com/terraform-provider-cloud/{function}({{0x1, 0x2}}, 0x3)\n\t/build/{file}:12 +0x1\n"
        f"a.com/terraform-plugin-go/tfplugin5._Provider_{method}_Handler(0x1)\n\t/build/a.pb.go:3 +0x1\n"
    )


@pytest.mark.parametrize("name", ["terraform-native", "terraform-relay", "tofu-native", "tofu-relay"])
def test_a_real_panic_names_the_culprit_and_suggests_drift(name):
    recorded = json.loads((Path(__file__).parent / "crashes" / f"{name}.json").read_text())
    recorded["deaths"] = [
        Death(**{**death, "in_flight": tuple(Call(**call) for call in death["in_flight"])})
        for death in recorded["deaths"]
    ]
    crash = explain(**recorded)

    assert (crash.provider, crash.version) == (*recorded["versions"], "3.0.1")
    assert crash.panic == "panic: runtime error: invalid memory address or nil pointer dereference"
    assert crash.frames[0] == "vault.readSnapshotAgentConfigResource (resource_raft_snapshot_agent_config.go:321)"
    assert (crash.culprit, crash.during_refresh) == (CULPRIT, True)
    assert "vault_policy.p[0]" in crash.bystanders
    assert CULPRIT not in crash.bystanders
    assert "State and reality may disagree" in crash.describe()
    assert "-refresh=false" in crash.describe()


def test_the_type_whose_words_fit_best_is_the_culprit():
    addresses = ["cloud_bucket.a", 'module.m["x.y"].cloud_bucket_policy.b', "cloud_bucket_acl.c"]
    events = [*map(started, [*addresses, "other_bucket_policy.d"]), *map(error, addresses)]
    crash = explain(stderr=trace("s3.resourceBucketPolicyCreate", "bucket_policy.go"), events=events)
    assert (crash.provider, crash.culprit) == (CLOUD, addresses[1])
    assert crash.bystanders == ("cloud_bucket.a", "cloud_bucket_acl.c")
    assert crash.frames[0] == "s3.resourceBucketPolicyCreate (bucket_policy.go:12)"
    assert "reality" not in crash.describe()


def test_instances_that_cannot_be_told_apart_are_suspects_and_none_is_blamed():
    addresses = ["cloud_disk.a[0]", "cloud_disk.a[1]", "cloud_net.b"]
    crash = explain(stderr=trace("x.createDisk", "disk.go"), events=list(map(error, addresses)))
    assert (crash.culprit, crash.suspects, crash.bystanders) == (None, tuple(addresses[:2]), ("cloud_net.b",))
    assert "one of: cloud_disk.a[0], cloud_disk.a[1]" in crash.describe()


def test_a_resource_that_failed_for_its_own_reason_is_not_involved():
    events = [started("cloud_disk.a"), started("cloud_disk.b"), error("cloud_disk.a", "Quota exceeded")]
    crash = explain(stderr=trace("x.createDisk", "disk.go"), events=events)
    assert (crash.culprit, crash.bystanders) == ("cloud_disk.b", ())


def test_a_crash_while_configuring_blames_no_resource():
    events = [error(f'provider["{CLOUD}"]', method="ConfigureProvider"), error("cloud_disk.a")]
    assert explain(stderr=trace("x.configure", "provider.go", "Configure"), events=events).culprit is None


def test_a_provider_that_vanishes_without_a_trace_is_still_a_crash():
    crash = explain(events=[error("cloud_disk.a", method="ReadResource")])
    assert (crash.provider, crash.culprit, crash.frames) == (CLOUD, "cloud_disk.a", ())
    assert "left no trace" in crash.panic


def test_a_provider_that_init_did_not_select_is_named_from_its_binary():
    crash = explain(stderr=trace("x.f", "f.go"), versions={})
    assert (crash.provider, crash.version) == ("cloud", "1.0.0")


def test_harmless_lines_a_provisioners_panic_and_an_interrupt_are_no_crash():
    log = (
        '2026-01-01T00:00:00Z [DEBUG] provider.stdio: received EOF, stopping recv loop: err="EOF"\n'
        "2026-01-01T00:00:00Z [DEBUG] provider: plugin exited\n"
        "2026-01-01T00:00:00Z [ERROR] provider.terraform-provider-cloud_v1.0.0: panic: only a message\n"
    )
    printed = "panic: oops\n\ngoroutine 1 [running]:\nmain.main()\n\t/build/main.go:3 +0x1\n"
    events = [
        error("cloud_disk.a", "local-exec provisioner error"),
        error("cloud_disk.b", "Request cancelled"),
    ]
    idle = Death(CLOUD, "the process exited with status 0", (), False)
    assert explain(deaths=[idle], stderr=f"Output:\n{printed}", log=log + printed, events=events) is None
