"""Terragrunt, its functions and its hooks in an offline workspace."""

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.features.terragrunt.live import Live
from tests.offline.account import connecting


@pytest.fixture
def live(tmp_path, account, monkeypatch):
    for name, value in {"ENDPOINT_URL": account.url, "ACCESS_KEY_ID": "real", "SECRET_ACCESS_KEY": "real"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return Live(tmp_path)


@pytest.mark.parametrize("real", [[], ["programs"]], ids=["cut off", "real programs"])
def test_terragrunt_asks_the_mock_for_the_account_and_the_role(one_tf, live, account, real):
    rest = 'iam_role = "arn:aws:iam::999999999999:role/deploy"\n'
    rest += 'inputs = { content = "${get_aws_account_id()} ${get_aws_account_alias()}" }'
    with one_tf.terragrunt(live.unit("it", rest), mock="all", real=real) as ws:
        ws.apply()
        assert live.made == {"it": "123456789012 mock"}
    assert (live.made, account.connections) == ({}, 0)


def test_hooks_run_with_no_network_and_no_credentials(one_tf, live, account):
    check = f"! {connecting(account.port)} && ! env | grep =real$"
    hooks = "".join(live.hook("after", name, name, then=check) for name in ("init-from-module", "apply", "destroy"))
    hooks += live.hook("before", "needy", "plan", then=connecting(account.port))
    with one_tf.terragrunt(live.unit("it", terraform=hooks), mock="all") as ws:
        ws.apply()
        with pytest.raises(TerraformError, match=rf'(?s)Hook "needy".*bash to 127.0.0.1:{account.port}.*"programs"'):
            ws.plan()
    assert {line.split()[0] for line in live.logged} == {"init-from-module", "apply", "needy", "destroy"}
    assert account.connections == 0


def test_a_function_that_runs_a_program_is_cut_off_while_the_unit_is_read(one_tf, live, account):
    unit = live.unit("it", f'locals {{ it = run_cmd("sh", "-c", "{connecting(account.port)}") }}')
    with pytest.raises(UsageError, match=r'(?s)cannot read unit.*offline.*real=\["programs"\]'):
        one_tf.terragrunt(unit, mock="all")
    assert account.connections == 0


def test_a_real_provider_keeps_its_environment_and_remote_states_reach_the_unit(one_tf, live, account, monkeypatch):
    module = f"""
    provider "consul" {{ address = "127.0.0.1:{account.port}" }}
    data "terraform_remote_state" "net" {{ backend = "s3" }}
    data "consul_datacenters" "it" {{}}
    """
    monkeypatch.setenv("CONSUL_CACERT", "/no/such/certificate")
    live.write({"modules/file/more.tf": module})
    ws = one_tf.terragrunt(live.unit("it"), mock="all", real="consul", remote_states={"net": {}})
    assert [error.summary for error in ws.plan(check=False).result.errors if "such/certificate" in error.summary]
