"""`remote_states=`, and a `terraform_remote_state` that it does not cover."""

import pytest

from pytest_tfharness import OutputUnavailable, TerraformError, UsageError
from tests.offline.account import provisioned

READER = """
data "terraform_remote_state" "network" {
  backend   = "%s"
  workspace = "default"
  config    = { address = "%s" }
}
output "seen" { value = data.terraform_remote_state.network.outputs }
"""
PRODUCER = 'output "dsn" { value = "ours" }\noutput "zones" { value = toset(["a"]) }'


@pytest.mark.compat
def test_a_mapping_stands_for_the_outputs_with_no_mock(tf, account):
    given = {"dsn": "${text}", "ports": [1, 2.5], "tags": {"on": True, "off": None}}
    ws = tf.workspace(hcl=READER % ("s3", account.url), remote_states={"network": given})
    ws.apply()
    ws.assert_idempotent()
    assert (ws.outputs["seen"], account.connections) == (given, 0)


@pytest.mark.alternate
def test_a_workspace_becomes_a_dependency_and_may_go_before_its_reader(tf, account):
    net = tf.workspace(hcl=PRODUCER, name="net", backend=tf.state_server())
    files = {"m/main.tf": READER % ("http", account.url) + provisioned("true")}
    states = {"module.m.data.terraform_remote_state.network": net}
    hcl = 'module "m" { source = "./m" }\noutput "seen" { value = module.m.seen }'
    app = tf.workspace(hcl=hcl, files=files, mock="all", remote_states=states)
    with pytest.raises(OutputUnavailable, match=r'(?s)stack "net".*apply_all'):
        app.plan()
    assert list(tf.apply_all(app)) == [net, app]
    assert (app.outputs["seen"], account.connections) == ({"dsn": "ours", "zones": ["a"]}, 0)
    net.destroy()
    app.destroy()


def test_each_instance_can_have_its_own(one_tf):
    net = one_tf.workspace(hcl=PRODUCER)
    hcl = """
    data "terraform_remote_state" "env" {
      for_each = toset(["a", "b"])
      backend  = "s3"
    }
    output "seen" { value = [for each in data.terraform_remote_state.env : each.outputs.dsn] }
    """
    states = {"env": {"dsn": "rest"}, 'data.terraform_remote_state.env["b"]': {"dsn": net.ref("dsn", mock="mock")}}
    assert one_tf.workspace(hcl=hcl, remote_states=states).plan().outputs["seen"] == ["rest", "mock"]


def test_an_offline_workspace_reads_a_state_server_by_reference(one_tf):
    net = one_tf.workspace(hcl=PRODUCER, backend=one_tf.state_server())
    hcl = """
    variable "net" {}
    data "terraform_remote_state" "net" {
      backend = var.net.backend
      config  = var.net.config
    }
    output "dsn" { value = data.terraform_remote_state.net.outputs.dsn }
    """
    app = one_tf.workspace(hcl=hcl, vars={"net": net.remote_state}, mock="all")
    one_tf.apply_all(app)
    assert app.outputs["dsn"] == "ours"


@pytest.mark.alternate
@pytest.mark.parametrize(
    ("backend", "real", "error"),
    [("s3", [], UsageError), ("http", [], TerraformError), ("http", "programs", UsageError)],
)
def test_a_real_state_is_not_read(tf, account, backend, real, error):
    hcl = (READER % (backend, account.url)).replace("{ address", "{ retry_max = 0, address")
    with pytest.raises(error, match=r"(?s)offline.*remote_states=\{.*network"):
        tf.workspace(hcl=hcl, mock="all", real=real).plan()
    assert account.connections == 0


def test_a_real_state_is_read_if_backends_are_named(one_tf, account):
    ws = one_tf.workspace(hcl=READER % ("http", account.url), mock="all", real="backends")
    assert ws.plan().outputs["seen"] == {"dsn": "real"}


@pytest.mark.parametrize(
    ("states", "error"), [({"netwrk": {}}, 'Did you mean "network"'), ({"network": 1}, "not 'network' to a int")]
)
def test_a_mistake_is_refused(one_tf, states, error):
    with pytest.raises(UsageError, match=error):
        one_tf.workspace(hcl=READER % ("s3", ""), remote_states=states)
