"""Deleting objects from their receipts, with no engine."""

import json
import threading
from dataclasses import replace

import msgspec
import pytest

from example_stacks.forum.cluster import cluster_in
from pytest_tfharness.journal.provider_values import attributes, digest
from pytest_tfharness.relay.records import Configurations, Target
from tests.relay.rig import PATIENCE, PET, SALT, binary_of, debugged_provider, eventually, topics

FILES = 'resource "local_file" "a" {\n count = 25\n filename = "made${count.index}"\n content = "x"\n}'
SLOW = 'resource "time_sleep" "a" {\n count = 12\n destroy_duration = "1h"\n}'


def all_gone(receipts):
    assert receipts
    return dict.fromkeys(each.number for each in receipts)


def test_what_a_killed_engine_made_is_deleted(make_stack, relay, engine_path):
    stack = make_stack(FILES, "local", engine=engine_path)
    fault = stack.arm("hold", "call:create", nth=20)
    running = stack.start_recorded()
    assert fault.sprung.result(PATIENCE)
    running.process.kill()
    running.wait()
    running.service.drained.result(PATIENCE)
    receipts = stack.receipts.surviving
    assert len(receipts) == len(list(stack.path.glob("made*"))) >= 19

    assert stack.delete(receipts) == all_gone(receipts)
    assert list(stack.path.glob("made*")) == []
    eventually(lambda: not relay.running)


def test_an_object_that_the_provider_no_longer_finds_is_skipped(make_stack):
    stack = make_stack(FILES.replace("25", "1"), "local")
    receipts = stack.record().surviving
    # The provider takes a file with other content for someone else's, though its delete would remove it.
    (stack.path / "made0").write_text("theirs")
    assert stack.delete(receipts) == all_gone(receipts)
    assert (stack.path / "made0").read_text() == "theirs"


def test_each_object_is_deleted_through_the_alias_that_made_it(aws, make_stack, engine_path):
    hcl = """
    provider "aws" { region = "us-east-1" }
    provider "aws" {
      alias  = "europe"
      region = "eu-west-1"
    }
    resource "aws_sns_topic" "east" { name = "same" }
    resource "aws_sns_topic" "europe" {
      provider = aws.europe
      name     = "same"
    }
    """
    stack = make_stack(hcl, "aws", engine=engine_path, once=False)
    europe, east = sorted(stack.record().surviving, key=lambda each: attributes(each.value)["arn"])
    assert europe.configuration != east.configuration
    assert europe.identity
    assert stack.delete([europe]) == all_gone([europe])
    assert (topics(aws, "us-east-1"), topics(aws, "eu-west-1")) == (["same"], [])
    assert stack.delete([europe, east]) == all_gone([europe, east])
    assert topics(aws, "us-east-1") == []


def kubernetes_stack(make_stack, cluster, resource):
    settings = {name: json.dumps(value) for name, value in cluster.vars.items()}
    provider = f"""
    provider "kubernetes" {{
      host                   = {settings["host"]}
      cluster_ca_certificate = {settings["authority"]}
      token                  = {settings["token"]}
    }}
    """
    stack = make_stack(provider + resource, "kubernetes")
    stack.env = {name: value for name, value in stack.env.items() if not name.startswith("KUBE")}
    return stack


@pytest.mark.slow
def test_a_protocol_6_provider_deletes_and_its_refusal_is_reported(make_stack, tmp_path):
    hcl = """
    resource "kubernetes_manifest" "a" {
      manifest = {
        apiVersion = "v1"
        kind       = "ConfigMap"
        metadata   = { name = "a", namespace = "default" }
        data       = { word = "first" }
      }
    }
    """
    with cluster_in(tmp_path) as cluster:
        stack = kubernetes_stack(make_stack, cluster, hcl)
        [receipt] = stack.record().surviving
        assert attributes(receipt.value) == stack.state["resources"][0]["instances"][0]["attributes"]
        assert "first" in str(cluster.get("/api/v1/namespaces/default/configmaps/a")[1])
        assert stack.delete([receipt]) == all_gone([receipt])
        assert "NotFound" in str(cluster.get("/api/v1/namespaces/default/configmaps/a")[1])
    assert "connection refused" in stack.delete([receipt])[receipt.number]


def test_the_object_of_a_failed_create_is_tainted_and_can_be_deleted(make_stack, tmp_path):
    hcl = """
    resource "kubernetes_service_v1" "a" {
      metadata { name = "never-balanced" }
      spec {
        type = "LoadBalancer"
        port { port = 80 }
      }
      timeouts { create = "1s" }
    }
    """
    with cluster_in(tmp_path) as cluster:
        stack = kubernetes_stack(make_stack, cluster, hcl)
        assert stack.start_recorded().wait().code == 1
        [receipt], [instance] = stack.receipts.surviving, stack.state["resources"][0]["instances"]
        assert (receipt.tainted, digest(attributes(receipt.value))) == (True, digest(instance["attributes"]))
        assert stack.delete([receipt]) == all_gone([receipt])
        assert "never-balanced" not in str(cluster.get("/api/v1/namespaces/default/services")[1])


def test_an_attached_provider_deletes_and_stays_up(make_stack, tmp_path):
    stack = make_stack(PET)
    with debugged_provider([binary_of("random"), "-debug"], tmp_path / "log") as (process, entries):
        stack.targets = [Target(stack.address("random"), attach=next(iter(entries.values())))]
        receipts = stack.record().surviving
        assert stack.delete(receipts) == all_gone(receipts)
        assert process.poll() is None
    assert "cannot attach" in stack.delete(receipts)[receipts[0].number]


def test_an_unknown_value_that_a_failed_create_left_does_not_stop_the_delete(make_stack):
    stack = make_stack('resource "time_sleep" "a" { create_duration = "1ms" }', "time")
    [receipt] = stack.record().surviving
    value = msgspec.msgpack.encode({**attributes(receipt.value), "destroy_duration": msgspec.msgpack.Ext(0, b"\0")})
    assert stack.delete([replace(receipt, value=value)]) == all_gone([receipt])


@pytest.mark.parametrize("reason", ["did not finish in 1 s", "was interrupted"])
def test_a_slow_delete_is_given_up(make_stack, relay, reason):
    stack = make_stack(SLOW, "time")
    receipts = stack.record().surviving
    stop = threading.Event()
    if reason == "was interrupted":
        threading.Thread(target=lambda: eventually(lambda: len(relay.launched) == 2) and stop.set()).start()
    outcomes = stack.delete(receipts, timeout=1 if "finish" in reason else PATIENCE, stop=stop)
    assert [reason in outcome for outcome in outcomes.values()] == [True] * 12
    eventually(lambda: not relay.running)


def test_a_delete_that_cannot_start_says_why(make_stack, tmp_path):
    stack = make_stack(PET, "random")
    [receipt] = stack.record().surviving
    stack.targets = [replace(stack.targets[0], binary=str(tmp_path / "absent"))]
    assert "cannot start the provider" in stack.delete([receipt])[receipt.number]
    assert "made by a/b/c" in stack.delete([replace(receipt, provider="a/b/c")])[receipt.number]
    stack.configurations = Configurations(SALT)
    assert "not known" in stack.delete([receipt])[receipt.number]
