"""A teardown starts no engine if its destroy would only empty the state, with nobody to see it."""

import json

import pytest

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.state import State
from pytest_tfharness.supervisor.commands.inert import acts_on_destroy, is_inert
from tests.engine_turns import on_one_engine
from tests.relay.rig import binary_of
from tests.stack_texts import FILE, PET

AWS = "registry.terraform.io/hashicorp/aws"
RANDOM = "registry.terraform.io/hashicorp/random"
TIME = "registry.terraform.io/hashicorp/time"
CONDITION = "condition = true\nerror_message = 1"


def configuration_of(folder, hcl):
    (folder / ("main.tf.json" if hcl.startswith("{") else "main.tf")).write_text(hcl)
    return read_configuration(folder, tofu=False)


def entry_with(**fields):
    return Entry("id", "name", "test", "source", "folder", {}, "tree", **fields)


def state_with(provider, kind, **attributes):
    block = {"mode": "managed", "type": kind, "name": "it", "provider": f'module.a.provider["{provider}"].west'}
    return State({"resources": [{**block, "instances": [{"attributes": attributes}]}]})


@pytest.mark.parametrize(
    ("block", "inert"),
    [
        ('resource "random_pet"', True),
        ('resource "tls_private_key"', True),
        ('resource "time_static"', True),
        ('resource "null_resource"', True),
        ('resource "aws_vpc"', True),
        ('data "aws_ami"', True),
        ('ephemeral "random_password"', True),
        ('data "archive_file"', True),
        ('data "local_file"', True),
        ('resource "local_file"', False),
        ('resource "archive_file"', False),
        ('resource "template_dir"', False),
        ('resource "google_project"', False),
        ('data "google_project"', False),
        ('data "external"', False),
        ('data "tls_certificate"', False),
        ('ephemeral "vault_token"', False),
    ],
)
def test_only_mocked_and_listed_types_are_inert(tmp_path, block, inert):
    assert is_inert(entry_with(mocked=[AWS]), configuration_of(tmp_path, f'{block} "it" {{}}'), State({})) == inert


@pytest.mark.parametrize(
    ("provider", "kind", "inert"),
    [
        (RANDOM, "random_pet", True),
        (RANDOM, "random_lease_that_a_fork_added", False),
        ("registry.opentofu.org/hashicorp/random", "random_pet", True),
        ("terraform.io/builtin/terraform", "terraform_data", True),
        (AWS, "aws_vpc", True),
        (AWS, "aws_subnet", False),
        ("registry.terraform.io/acme/random", "random_pet", False),
        ("example.test/hashicorp/random", "random_pet", False),
        ("example.test/acme/terraform", "terraform_data", False),
    ],
)
def test_what_only_the_state_has_counts_by_its_providers_whole_address(tmp_path, provider, kind, inert):
    entry = entry_with(mocked_types={AWS: ["aws_vpc"]})
    assert is_inert(entry, configuration_of(tmp_path, ""), state_with(provider, kind)) == inert


@pytest.mark.parametrize(
    ("hcl", "acts"),
    [
        ('resource "a" "b" {\nprovisioner "local-exec" {}\n}', False),
        ('resource "a" "b" {\nlifecycle { prevent_destroy = true }\n}', False),
        (f'check "it" {{\nassert {{\n{CONDITION}\n}}\n}}', False),
        ('resource "a" "b" {\nprovisioner "local-exec" { when = destroy }\n}', True),
        ('removed {\nfrom = a.b\nprovisioner "local-exec" { when = destroy }\n}', True),
        ('action "a" "b" {}', True),
        (f'resource "a" "b" {{\nlifecycle {{\npostcondition {{\n{CONDITION}\n}}\n}}\n}}', True),
        (f'output "it" {{\nprecondition {{\n{CONDITION}\n}}\n}}', True),
        (json.dumps({"data": {"a": {"b": {"lifecycle": {"precondition": {"condition": True}}}}}}), True),
    ],
)
def test_what_in_a_configuration_acts_on_a_destroy(tmp_path, hcl, acts):
    assert acts_on_destroy(configuration_of(tmp_path, hcl), State({})) == acts


@pytest.mark.parametrize(("duration", "acts"), [(None, False), ("30s", True)])
def test_a_sleep_that_another_stack_may_need_acts_on_a_destroy(tmp_path, duration, acts):
    state = state_with(TIME, "time_sleep", destroy_duration=duration)
    assert acts_on_destroy(configuration_of(tmp_path, ""), state) == acts


@pytest.fixture
def deletes(monkeypatch):
    """Gives the addresses that the engine deletes while a function runs. The function gets the workspace."""

    def during(ws, work):
        results, listener = [], ws._runner.state.session.listener
        monkeypatch.setattr(listener, "finished", lambda stack, result, native: results.append(result))
        work(ws)
        return [e.address for result in results for e in result.events if e.type == "apply_complete"]

    return during


def tear_down(ws):
    with ws:
        pass
    assert not ws.path.exists()


def test_teardown_leaves_an_inert_stack_to_go_with_its_folder_and_destroy_does_not(tf, deletes):
    ws = tf.workspace(hcl=PET + 'resource "terraform_data" "it" {}')
    ws.apply()
    assert deletes(ws, lambda ws: ws.destroy(targets="random_pet.name")) == ["random_pet.name"]
    ws.apply()
    assert deletes(ws, tear_down) == []


@on_one_engine
def test_one_real_object_in_the_last_apply_brings_the_engine_whatever_is_edited_later(tf, deletes, tmp_path):
    ws = tf.workspace(hcl=PET + FILE, vars={"path": tmp_path / "made"})
    ws.apply()
    (ws.path / "main.tf").write_text(PET)
    assert sorted(deletes(ws, tear_down)) == ["local_file.it", "random_pet.name"]


@on_one_engine
@pytest.mark.parametrize("witness", ["probe", "fault", "state server", "own build"])
def test_whoever_could_see_the_destroy_gets_one(tf, deletes, witness):
    arguments = {}
    if witness == "state server":
        arguments["backend"] = tf.state_server()
    elif witness == "own build":
        arguments["dev_overrides"] = {"hashicorp/random": binary_of("random").rpartition("/")[0]}
    ws = tf.workspace(hcl=PET, **arguments)
    if witness == "fault":
        with ws.provider("random").fail("plan"):
            assert not ws.plan(check=False).ok
    ws.apply()
    if witness == "probe":
        ws.probe("random_pet", lambda pet: False)
    assert deletes(ws, tear_down) == ["random_pet.name"]
