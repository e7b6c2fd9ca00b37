"""The engine gets the same answers through the relay as from providers that it launches."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest

from pytest_tfharness.relay.records import Target
from tests import tools
from tests.relay.rig import PET, binary_of

REPORT = """
import json, os
print(json.dumps({"provider": str(os.getppid()), "cwd": os.getcwd(), "env": json.dumps(dict(os.environ))}))
"""


def reporter(name, extra=""):
    return f"""
    data "external" "{name}" {{
      program = {json.dumps([sys.executable, "-c", REPORT])}
      {extra}
    }}
    output "{name}" {{ value = data.external.{name}.result }}
    """


def cached(outcome, method):
    return [call.cached for call in outcome.calls if call.method == method]


def test_calls_name_their_method_action_and_type(make_stack, engine_path):
    stack = make_stack(PET, "random", engine=engine_path)
    calls = stack.apply().calls
    stack.write("")
    calls += stack.apply().calls

    seen = {(call.method, call.action, call.resource_type) for call in calls}
    assert seen >= {
        ("GetProviderSchema", "schema", None),
        ("ConfigureProvider", "configure", None),
        ("ValidateResourceConfig", "validate", "random_pet"),
        ("PlanResourceChange", "plan", "random_pet"),
        ("ApplyResourceChange", "create", "random_pet"),
        ("ReadResource", "read", "random_pet"),
        ("ApplyResourceChange", "delete", "random_pet"),
    }
    assert json.loads(json.dumps(asdict(calls[0])))["provider"] == stack.address("random")
    assert stack.state["resources"] == []


def test_a_second_command_gets_schema_and_validation_from_the_caches(make_stack):
    first, second = make_stack(PET, "random"), make_stack(PET, "random")
    second.env["PYTEST_CURRENT_TEST"] = "another"
    assert cached(first.apply(), "GetProviderSchema") == [False]
    again = second.apply()
    assert cached(again, "GetProviderSchema") == cached(again, "GetResourceIdentitySchemas") == [True]
    assert all(cached(again, "ValidateProviderConfig"))

    second.env["SOME_ENDPOINT"] = "elsewhere"
    assert cached(second.apply(), "ValidateProviderConfig")[0] is False


def test_a_replaced_binary_is_asked_for_its_own_schema(make_stack, tmp_path):
    stack = make_stack(PET, "random")
    binary = shutil.copy(binary_of("random"), tmp_path / "provider")
    stack.targets = [replace(stack.targets[0], binary=str(binary))]
    assert stack.run("validate").code == 0
    os.unlink(binary)
    shutil.copy(binary_of("null"), binary)
    assert "Invalid resource type" in stack.run("validate").stderr


@pytest.mark.parametrize(
    ("block", "hint"),
    [('resource "random_pxtt"', 'Did you mean \\"random_pet\\"'), ('data "random_pet"', "Did you intend")],
)
def test_a_wrong_type_gets_the_native_diagnostic(make_stack, engine_path, block, hint):
    stack = make_stack(f'{block} "a" {{}}', "random", engine=engine_path)
    relayed = stack.run("validate", "-json").stdout
    assert hint in relayed
    assert relayed == stack.native("validate", "-json").stdout


def test_a_schema_that_depends_on_the_environment_is_not_reused_in_another(make_stack):
    stack = make_stack(
        """
        terraform {
          required_providers {
            vault = { version = "3.0.1" }
          }
        }
        provider "vault" { token = "t" }
        data "vault_generic_secret" "a" { path = "a" }
        """
    )
    stack.targets = [Target(stack.address("vault"), binary_of("vault", "3.0.1"))]
    stack.env.pop("VAULT_ADDR", None)
    without = stack.run("validate", "-json")
    assert "Missing required argument" in without.stdout
    assert without.stdout == stack.native("validate", "-json").stdout

    stack.env["VAULT_ADDR"] = "http://127.0.0.1"
    assert stack.run("validate").code == 0


def test_a_validation_with_diagnostics_is_not_remembered(make_stack):
    hcl = """
    provider "tls" {
      proxy { url = "not a url" }
    }
    resource "tls_private_key" "a" { algorithm = "ED25519" }
    """
    stack = make_stack(hcl, "tls")
    first, second = stack.run("validate", "-json"), stack.run("validate", "-json")
    assert (first.code, first.stdout) == (1, second.stdout)
    assert cached(second, "ValidateProviderConfig") == [False]


def test_a_protocol_6_provider_and_its_functions_work(make_stack, engine_path):
    hcl = """
    terraform {
      required_providers {
        kubernetes = { source = "hashicorp/kubernetes" }
      }
    }
    output "kind" {
      value = provider::kubernetes::manifest_decode("apiVersion: v1\\nkind: Pod\\nmetadata: {}").kind
    }
    """
    stack = make_stack(hcl, "kubernetes", engine=engine_path)
    assert "CallFunction" in {call.method for call in stack.apply().calls}
    assert stack.outputs == {"kind": "Pod"}


@pytest.mark.compat
def test_each_supported_engine_works(make_stack, tf):
    stack = make_stack(PET, "random", engine=tf.engine.path)
    stack.apply()
    assert stack.run("plan", "-detailed-exitcode").code == 0


def test_a_value_larger_than_grpc_allows_by_default_goes_both_ways(make_stack):
    hcl = """
    resource "local_sensitive_file" "a" {
      filename = "copy"
      content  = file("big")
    }
    """
    stack = make_stack(hcl, "local")
    (stack.path / "big").write_text(text := os.urandom(2_300_000).hex())
    stack.apply()
    assert (stack.path / "copy").read_text() == text


def test_providers_get_the_native_folder_and_environment(make_stack):
    stack = make_stack(reporter("a"), "external")
    stack.apply()
    relayed = stack.outputs["a"]
    stack.native("apply", "-auto-approve")
    native = stack.outputs["a"]

    assert relayed["cwd"] == native["cwd"]
    ours, theirs = json.loads(relayed["env"]), json.loads(native["env"])
    differing = {name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)}
    assert differing <= {"PLUGIN_CLIENT_CERT", "PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_PROTOCOL_VERSIONS"}


def test_each_configuration_gets_its_own_process(make_stack, engine_path):
    hcl = 'provider "external" { alias = "b" }' + reporter("a") + reporter("b", "provider = external.b")
    stack = make_stack(hcl, "external", engine=engine_path, once=False)
    stack.apply()
    assert stack.outputs["a"]["provider"] != stack.outputs["b"]["provider"]


@pytest.mark.parametrize("once", [True, False])
def test_a_configuration_keeps_its_process_from_plan_to_apply(make_stack, relay, once):
    make_stack(PET, "random", once=once).apply()
    assert len(relay.launched) == 1


def test_a_configuration_that_changes_between_plan_and_apply_gets_a_new_process(make_stack, relay):
    hcl = """
    resource "terraform_data" "a" {}
    provider "tls" {
      proxy { from_env = terraform_data.a.id == "" }
    }
    resource "tls_private_key" "a" { algorithm = "ED25519" }
    """
    make_stack(hcl, "tls").apply()
    assert len(relay.launched) == 2


def test_showing_a_plan_needs_no_process_and_matches_the_native_one(make_stack, relay, engine_path):
    stack = make_stack(PET, "random", engine=engine_path)
    stack.native("version")
    stack.run("plan", "-out=plan")
    before = len(relay.launched)
    shown = stack.run("show", "-json", "plan", schema_only=True)
    assert len(relay.launched) == before
    assert json.loads(shown.stdout) == json.loads(stack.native("show", "-json", "plan").stdout)


def test_a_nested_engine_gets_the_whole_schema_and_its_own_process_and_springs_no_trap(make_stack):
    command = f"MARK=inner '{tools.TERRAFORM}' -chdir=inner apply -auto-approve"
    hcl = f"""
    resource "terraform_data" "a" {{
      provisioner "local-exec" {{ command = {json.dumps(command)} }}
    }}
    """
    stack = make_stack(hcl + reporter("outer") + PET, "external", "random")
    inner = stack.path / "inner"
    inner.mkdir()
    (inner / "main.tf").write_text(reporter("inner") + 'resource "random_uuid" "a" {}')
    fault = stack.arm("fail", "type:random_uuid")
    calls = stack.apply().calls

    seen = json.loads((inner / "terraform.tfstate").read_text())["outputs"]["inner"]["value"]
    env = json.loads(seen["env"])
    assert (seen["cwd"], env["MARK"]) == (str(inner.resolve()), "inner")
    assert "TF_REATTACH_PROVIDERS" not in env
    assert seen["provider"] != stack.outputs["outer"]["provider"]
    assert not fault.sprung.done()
    assert "random_uuid" not in {call.resource_type for call in calls}


def test_each_engine_that_a_wrapper_runs_counts_as_the_command(make_stack):
    stack = make_stack(PET, "random")
    stack.wrapper = ["/bin/sh", "-c", '"$0" validate && "$0" "$@"; exit $?']
    assert "create" in {call.action for call in stack.apply().calls}


def test_commands_from_many_threads_keep_their_calls_apart(make_stack):
    stacks = [make_stack(f'resource "random_pet" "a" {{ count = {n} }}', "random") for n in (1, 2, 3, 30)]
    with ThreadPoolExecutor(4) as threads:
        outcomes = list(threads.map(lambda stack: stack.apply(prepare_next=True), stacks))
    assert [sum(call.action == "create" for call in each.calls) for each in outcomes] == [1, 2, 3, 30]
