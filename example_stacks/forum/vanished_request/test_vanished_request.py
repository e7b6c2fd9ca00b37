"""Apply says that a certificate signing request was created, and the cluster does not have it."""

import pytest

from pytest_tfharness import ProviderCrashed, TerraformError

REQUEST = "kubernetes_certificate_signing_request_v1.user"


def test_the_request_is_gone_and_its_certificate_is_in_the_state(tf, cluster):
    ws = tf.workspace("stack", vars=cluster.vars)
    ws.apply()

    # The symptom.
    request = ws.state[REQUEST]
    assert cluster.signing_requests() == []
    ws.assert_idempotent()

    # The cause: the provider deletes the request once it is approved and signed.
    steps = {"update approval", "update status", "delete request"}
    tf.eventually(lambda: steps <= cluster.audited(request["id"]))

    # The fix: take the certificate from the state.
    assert cluster.signed(request["certificate"])


def test_the_log_lines_that_were_blamed_are_no_crash(tf, cluster):
    ws = tf.workspace("stack", vars=cluster.vars, env={"TF_LOG": "debug"})

    # Even a command that fails, with those lines in its log, is reported for its real cause.
    with pytest.raises(TerraformError, match="Unauthorized") as raised:
        ws.apply(vars={"token": "an-expired-token"})
    assert "plugin exited" in raised.value.result.stderr
    assert not isinstance(raised.value, ProviderCrashed)

    applied = ws.apply()
    assert "received EOF" in applied.stderr
    assert "plugin exited" in applied.stderr
