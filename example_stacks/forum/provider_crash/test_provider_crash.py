"""A provider crashes when the state holds something that the server no longer does."""

import pytest

from pytest_tfharness import ProviderCrashed

STALE = "vault_raft_snapshot_agent_config.s3_backups"


def test_the_crash_names_its_culprit_and_a_newer_provider_plans_a_create(tf, vault, make_stale):
    ws = tf.workspace("stack", vars=vault.vars)
    ws.apply(targets="vault_policy.team")
    make_stale(ws)

    # The symptom. The engine blames whichever resources were in flight; the error picks out the one.
    with pytest.raises(ProviderCrashed, match="State and reality may disagree") as raised:
        ws.plan()
    crash = raised.value
    assert crash.version == "3.0.1"
    assert "resource_raft_snapshot_agent_config.go:321" in crash.frames[0]
    assert crash.culprit == STALE

    # The checks that the error suggests: without the culprit, or without a refresh, a plan works.
    assert ws.plan(targets="vault_policy.team").empty
    assert STALE in ws.plan(refresh=False).actions

    # The fix.
    versions = ws.path / "versions.tf"
    versions.write_text(versions.read_text().replace("3.0.1", "5.9.0"))
    plan = ws.plan()
    assert plan.drift[STALE] == "delete"
    assert plan.actions == {STALE: "create"}

    # Teardown goes back to the configuration of the last apply, so record what the new provider found.
    ws.apply(refresh_only=True)
    assert STALE not in ws.state
