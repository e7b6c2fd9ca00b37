"""Many configurations of one provider: how many processes and open files they take."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import certifi
import pytest

from tests.relay.rig import PATIENCE, eventually

pytestmark = pytest.mark.alternate

# The limit is the whole process's, so the relay gets a process of its own.
UNDER_A_LIMIT = """
import json, pathlib, resource, sys
from tests.relay.rig import Stack, WatchedRelay

engine, folder, limit, hcl = sys.argv[1:]
relay = WatchedRelay(pathlib.Path(folder, "schemas"))
stack = Stack(pathlib.Path(engine), relay, pathlib.Path(folder, "stack"), hcl, "random", once=False)
stack.wrapper = ["/bin/sh", "-c", 'ulimit -Sn 256 && exec "$0" "$@"']
resource.setrlimit(resource.RLIMIT_NOFILE, (int(limit), resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
outcome = stack.start_recorded().wait()
relay.close()
errors = [f"{each['summary']} {each['detail']}" for each in outcome.diagnostics]
print(json.dumps([outcome.code, errors or [outcome.stderr], len(outcome.deaths), stack.receipts.unanswered.total()]))
"""


def python(code, *args):
    argv = [sys.executable, "-c", code, *map(str, args)]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=3 * PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def aliases(count):
    block = 'provider "random" {{ alias = "a{0}" }}\nresource "random_pet" "p{0}" {{ provider = random.a{0} }}\n'
    return "".join(map(block.format, range(count)))


def proxied(alias, port):
    return f'provider "tls" {{\n alias = "{alias}"\n proxy {{ url = "http://127.0.0.1:{port}" }}\n}}\n'


def key(name, alias, extra=""):
    return f'resource "tls_private_key" "{name}" {{\n provider = tls.{alias}\n algorithm = "ED25519"\n {extra}\n}}\n'


@pytest.mark.parametrize(
    "hcl",
    [aliases(8), "".join(proxied(f"a{n}", n) + key(f"k{n}", f"a{n}") for n in range(8))],
    ids=["alike", "different"],
)
def test_there_is_about_one_process_for_each_alias(make_stack, relay, engine_path, hcl):
    stack = make_stack(hcl, "tls" if "tls" in hcl else "random", engine=engine_path, once=False)
    stack.apply()
    assert len(stack.state["resources"]) == 8
    assert len(relay.launched) <= 8 + 2


def test_a_process_that_planned_with_unknown_values_ends_when_the_apply_begins(make_stack, relay, engine_path):
    hcl = 'resource "terraform_data" "port" { input = 1 }\n' + proxied("a", "${terraform_data.port.output}")
    hcl += key("first", "a") + key("second", "a", "depends_on = [tls_private_key.first]")
    stack = make_stack(hcl, "tls", engine=engine_path, once=False)
    second = stack.arm("hold", "call:create", nth=2)
    running = stack.start_apply()
    assert second.sprung.result(PATIENCE)
    eventually(lambda: len(relay.launched) > len(relay.running) == 1)
    stack.faults.release(second)
    assert (running.wait().code, len(stack.state["resources"])) == (0, 3)


def test_an_alias_whose_process_was_taken_for_finished_gets_another_configured_alike(aws, make_stack, engine_path):
    # The second alias connects while the first is idle, and turns out to have the same block.
    hcl = """
    provider "aws" { region = "eu-west-1" }
    data "aws_region" "first" {}
    provider "aws" {
      alias  = "later"
      region = data.aws_region.first.region
    }
    data "aws_region" "second" { provider = aws.later }
    data "aws_region" "third" { depends_on = [data.aws_region.second] }
    output "region" { value = data.aws_region.third.region }
    """
    stack = make_stack(hcl, "aws", engine=engine_path, once=False)
    stack.apply()
    assert stack.outputs == {"region": "eu-west-1"}


def test_thirty_aliases_work_under_256_open_files(engine_path):
    test = f"""
    import resource

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    from pytest_tfharness import Harness

    with Harness(engine={str(engine_path)!r}, providers="relay") as tf:
        ws = tf.workspace(hcl={aliases(30)!r})
        ws.apply()
        print(len(ws.state), sum(call.action == "create" for call in ws.provider("random").calls))
    """
    assert python(textwrap.dedent(test)).split() == ["30", "30"]


@pytest.mark.parametrize("limit", [30, 60, 100, 150])
def test_running_out_of_open_files_ends_the_command_and_says_so(engine_path, tmp_path, limit):
    code, errors, deaths, unanswered = json.loads(python(UNDER_A_LIMIT, engine_path, tmp_path, limit, aliases(30)))
    assert (code, deaths, unanswered) == (1, 0, 0)
    assert [error for error in errors if f"the limit is {limit}" in error and "`ulimit -n`" in error], errors


@pytest.mark.slow
@pytest.mark.usefixtures("aws")
def test_a_provider_that_cannot_be_configured_twice_gets_a_new_process(one_tf):
    """With a bundle of certificates, this version fails to change the client that it made the first time."""
    hcl = 'terraform {\n required_providers { aws = { version = "5.100.0" } }\n}\nresource "aws_sns_topic" "it" {}'
    with one_tf.workspace(hcl=hcl, env={"AWS_CA_BUNDLE": certifi.where()}) as ws:
        assert ws.apply().ok
