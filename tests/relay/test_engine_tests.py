"""`terraform test` and `tofu test`, which configure a provider many times in one command."""

import json

from tests.relay.rig import PATIENCE, PET, eventually

PROXIED = """
variable "port" {}
provider "tls" {
  proxy { url = "http://127.0.0.1:${var.port}" }
}
resource "tls_private_key" "a" {
  algorithm = "ED25519"
  rsa_bits  = var.port
}
"""


def test_without_words_the_engine_gets_the_whole_schema(make_stack, engine_path):
    stack = make_stack(PET, "random", engine=engine_path)
    stack.words = None
    native = json.loads(stack.native("providers", "schema", "-json").stdout)
    for _ in ("from the provider", "from the cache"):
        assert json.loads(stack.run("providers", "schema", "-json").stdout) == native


def test_the_processes_of_finished_runs_are_ended_and_the_next_is_launched_ahead(make_stack, relay, engine_path):
    stack = make_stack(PROXIED, "tls", engine=engine_path, once=False)
    stack.words = None
    runs = [f'run "r{port}" {{\n variables {{ port = {port} }}\n}}\n' for port in range(1, 7)]
    (stack.path / "a.tftest.hcl").write_text("".join(runs))
    last = stack.arm("hold", "call:create", nth=len(runs))
    running = stack.start("test", "-no-color")
    assert last.sprung.result(PATIENCE)
    eventually(lambda: (len(relay.launched), len(relay.running)) == (len(runs) + 1, 2))
    stack.faults.release(last)
    outcome = running.wait()
    assert (outcome.code, outcome.deaths) == (0, [])
    assert "6 passed" in outcome.stdout
