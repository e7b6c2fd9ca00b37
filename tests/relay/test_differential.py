"""The relay must never change an answer. Each scenario runs with it and without, and all that is seen is compared."""

import json
import os
import re
import urllib.request

import pytest

from example_stacks.forum.cluster import cluster_in
from example_stacks.forum.servers import free_ports, running
from pytest_tfharness import Harness, UsageError
from tests import tools
from tests.api.test_cases import CASES, prepare
from tests.relay.rig import topics

pytestmark = [pytest.mark.slow, pytest.mark.alternate]

# The cases need no provider, so each gets a resource of a real one. Its seed makes it come out the same twice.
WITNESS = 'resource "random_integer" "witness" {\n  min  = 1\n  max  = 1000000\n  seed = "fixed"\n}\n'


class Transcript:
    """Runs a workspace's commands, and keeps what they answer, less what differs between any two runs."""

    def __init__(self, tf, relayed):
        self.answers = []
        self._tf = tf
        self._relayed = relayed

    def workspace(self, *args, **options):
        self.ws = self._tf.workspace(*args, **options)
        return self.ws

    def plan(self, **options):
        plan = self.ws.plan(check=False, **options)
        raw = {name: value for name, value in plan.raw.items() if name != "timestamp"} if plan.ok else {}
        # The engine lists these in the order of a Go map.
        for name in raw.keys() & {"relevant_attributes", "checks"}:
            raw[name] = sorted(raw[name], key=json.dumps)
        self._keep(plan.result, plan=raw)
        return plan

    def apply(self, plan=None):
        return self._keep_with_state(self.ws.apply(plan, check=False))

    def destroy(self):
        return self._keep_with_state(self.ws.destroy(check=False))

    def was_relayed(self, name, *wanted):
        """Each of `wanted` is a call's action and resource type. Without the relay there must be none to see."""
        if self._relayed:
            assert set(wanted) <= {(call.action, call.resource_type) for call in self.ws.provider(name).calls}
        else:
            with pytest.raises(UsageError, match="runs natively"):
                _ = self.ws.provider(name).calls

    def _keep_with_state(self, result):
        state = self.ws.state.raw
        self._keep(result, resources=state.get("resources"), outputs=state.get("outputs"))
        return result

    def _keep(self, result, **seen):
        raw = [event["diagnostic"] for event in result.events if event.type == "diagnostic"] or result.diagnostics
        seen.update(command=result.command[0], exit_code=result.exit_code, diagnostics=sorted(map(str, raw)))
        text = re.sub(rf"{re.escape(str(tools.HOME.runs))}/[\w-]+/\w+", "WORKSPACE", json.dumps(seen, default=str))
        self.answers.append(_without_random_ids(json.loads(text)))


def _without_random_ids(value):
    """The engine gives each `terraform_data` a random id, and Kubernetes each object a uid and a version."""
    if isinstance(value, list):
        return [_without_random_ids(item) for item in value]
    if isinstance(value, dict):
        random = ["id"] if "triggers_replace" in value else ["uid", "resource_version"]
        return {key: _without_random_ids(item) for key, item in value.items() if key not in random}
    return value


@pytest.fixture
def compare(engine_path):
    def run(scenario):
        answers = {}
        for mode in ("relay", "native"):
            with Harness(engine=engine_path, mirror=tools.MIRROR, providers=mode) as tf:
                scenario(transcript := Transcript(tf, mode == "relay"))
            answers[mode] = transcript.answers
        assert answers["relay"]
        assert answers["relay"] == answers["native"]

    return run


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_case(compare, case, tmp_path, monkeypatch):
    described = prepare(case, tmp_path / "case", monkeypatch)

    def scenario(run):
        files = {"witness.tf": WITNESS}
        run.workspace(tmp_path / "case" / described["root"], vars=described["variables"], files=files)
        plan = run.plan()
        result = run.apply(plan) if plan.ok else plan.result
        assert result.ok == ("error" not in described)
        if result.command[0] != "init":
            run.was_relayed("random", ("create", "random_integer") if result.ok else ("schema", None))

    compare(scenario)


def test_two_aws_regions_by_alias(compare, aws):
    hcl = """
    provider "aws" {
      region = "us-east-1"
    }
    provider "aws" {
      alias  = "europe"
      region = "eu-west-1"
    }
    resource "aws_sns_topic" "east" {
      name = "east"
    }
    resource "aws_sns_topic" "europe" {
      provider = aws.europe
      name     = "europe"
    }
    output "arns" {
      value = [aws_sns_topic.east.arn, aws_sns_topic.europe.arn]
    }
    """

    def scenario(run):
        run.workspace(hcl=hcl)
        assert run.apply(run.plan()).ok
        assert (topics(aws, "us-east-1"), topics(aws, "eu-west-1")) == (["east"], ["europe"])
        assert run.destroy().ok
        assert (topics(aws, "us-east-1"), topics(aws, "eu-west-1")) == ([], [])
        run.was_relayed("aws", ("create", "aws_sns_topic"), ("delete", "aws_sns_topic"))

    compare(scenario)


@pytest.fixture
def vault(tmp_path, monkeypatch):
    """The port of a Vault server on loopback, whose token is "root"."""
    for name in [name for name in os.environ if name.startswith("VAULT_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    port = free_ports(2)[0]
    with running(
        "vault",
        *("server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root", f"-dev-listen-address=127.0.0.1:{port}"),
        folder=tmp_path,
        ready=lambda: "Root Token" in (tmp_path / "vault.log").read_text(),
    ):
        yield port


def test_a_provider_configured_from_another_resources_output(compare, vault):
    hcl = """
    variable "port" {}
    resource "random_integer" "port" {
      min = var.port
      max = var.port
    }
    provider "vault" {
      address = "http://127.0.0.1:${random_integer.port.result}"
      token   = "root"
    }
    resource "vault_policy" "reader" {
      name   = "reader"
      policy = "# allows nothing"
    }
    """

    def policies():
        url = f"http://127.0.0.1:{vault}/v1/sys/policy"
        with urllib.request.build_opener().open(urllib.request.Request(url, None, {"X-Vault-Token": "root"})) as reply:
            return json.load(reply)["policies"]

    def scenario(run):
        # Natively, nothing could look for the policy before the address is known.
        run.workspace(hcl=hcl, vars={"port": vault}, destroy_imported=True)
        # One command, so that the address is unknown when it plans and known when it applies.
        assert run.apply().ok
        assert "reader" in policies()
        assert run.plan().empty
        assert run.destroy().ok
        assert "reader" not in policies()
        run.was_relayed("vault", ("create", "vault_policy"))

    compare(scenario)


def test_a_resource_removed_from_the_configuration(compare, tmp_path):
    note = tmp_path / "note"
    gone = f'resource "local_file" "note" {{\n  filename = {json.dumps(str(note))}\n  content = "hello"\n}}\n'
    gone += 'resource "random_shuffle" "deck" {\n  input = ["a", "b", "c"]\n  seed = "fixed"\n}\n'

    def scenario(run):
        ws = run.workspace(hcl=WITNESS + gone)
        assert run.apply().ok
        (ws.path / "main.tf").write_text(WITNESS)
        plan = run.plan()
        assert plan.actions == {"local_file.note": "delete", "random_shuffle.deck": "delete"}
        assert run.apply(plan).ok
        assert not note.exists()
        run.was_relayed("random", ("delete", "random_shuffle"))

    compare(scenario)


def test_drift(compare, tmp_path):
    note = tmp_path / "note"
    hcl = f'resource "local_file" "note" {{\n  filename = {json.dumps(str(note))}\n  content = "hello"\n}}\n'

    def scenario(run):
        run.workspace(hcl=hcl)
        assert run.apply().ok
        assert run.plan().empty
        note.write_text("changed by hand")
        plan = run.plan()
        assert (plan.drift, plan.actions) == ({"local_file.note": "delete"}, {"local_file.note": "create"})
        assert run.apply(plan).ok
        assert note.read_text() == "hello"
        run.was_relayed("local", ("read", "local_file"))

    compare(scenario)


def test_a_provider_function(compare):
    hcl = """
    terraform {
      required_providers {
        time = { source = "hashicorp/time" }
      }
    }
    variable "moment" {}
    output "weekday" {
      value = provider::time::rfc3339_parse(var.moment).weekday_name
    }
    """

    def scenario(run):
        ws = run.workspace(hcl=hcl, vars={"moment": "2024-02-29T12:00:00Z"})
        assert run.apply(run.plan()).ok
        assert ws.outputs["weekday"] == "Thursday"
        assert not run.plan(vars={"moment": "teatime"}).ok
        run.was_relayed("time", ("function", None))

    compare(scenario)


def test_a_protocol_6_provider(compare, tmp_path):
    hcl = """
    terraform {
      required_providers {
        kubernetes = { source = "hashicorp/kubernetes" }
      }
    }
    variable "host" {}
    variable "authority" {}
    variable "token" {}
    variable "name" { default = "settings" }
    variable "word" { default = "first" }
    provider "kubernetes" {
      host                   = var.host
      cluster_ca_certificate = var.authority
      token                  = var.token
    }
    resource "kubernetes_config_map_v1" "settings" {
      metadata {
        name = var.name
      }
      data = provider::kubernetes::manifest_decode("apiVersion: v1\\nkind: A\\nmetadata: {name: ${var.word}}").metadata
    }
    """

    def stored():
        return json.loads(cluster.get("/api/v1/namespaces/default/configmaps/settings")[1]).get("data")

    def scenario(run):
        ws = run.workspace(hcl=hcl, vars=cluster.vars, env={n: None for n in os.environ if n.startswith("KUBE")})
        assert "Unauthorized" in str(run.apply(run.plan(vars={"token": "a-wrong-one"})).errors[0])
        assert not run.plan(vars={"name": "Not a name"}).ok
        for word in ("first", "second"):
            ws.vars["word"] = word
            assert run.apply(run.plan()).ok
            assert stored() == {"name": word}
        assert run.destroy().ok
        assert stored() is None
        changes = [(action, "kubernetes_config_map_v1") for action in ("create", "update", "delete")]
        run.was_relayed("kubernetes", ("function", None), *changes)

    with cluster_in(tmp_path) as cluster:
        compare(scenario)


def test_mistakes_in_the_configuration(compare):
    mistakes = [
        'resource "random_pte" "a" {}',
        'resource "random_pet" "a" {\n  lenght = 2\n}',
        'resource "random_integer" "a" {}',
        'data "random_pet" "a" {}',
    ]

    def scenario(run):
        ws = run.workspace(hcl=WITNESS)
        for mistake in mistakes:
            (ws.path / "mistake.tf").write_text(mistake)
            assert not run.plan().ok
        run.was_relayed("random", ("schema", None))

    compare(scenario)
