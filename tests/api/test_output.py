"""Past a limit, what provisioners print stays on disk. Nothing else is ever left out."""

import json

import pytest

from pytest_tfharness.journal import output
from pytest_tfharness.journal.output import ProvisionerOutput

CHATTY = """
resource "terraform_data" "loud" {
  for_each = toset(["a \\"<b>\\\\ é"])
  provisioner "local-exec" { command = "seq 1 3000" }
}
resource "terraform_data" "next" {
  depends_on = [terraform_data.loud]
  provisioner "local-exec" { command = "seq 1 3000; exit ${var.code}" }
}
variable "code" { default = 0 }
output "done" { value = "yes" }
"""


@pytest.fixture(autouse=True)
def _small_limit(monkeypatch):
    monkeypatch.setattr(output, "HELD", 20_000)


def test_only_the_middle_of_the_chatter_is_left_out(tf):
    ws = tf.workspace(hcl=CHATTY)
    apply = ws.start_apply()
    assert "Executing" in apply.wait_for("provision_progress", "terraform_data.next").message
    apply.wait_for("apply_complete", "terraform_data.next")
    result = apply.wait()

    whole = [json.loads(line) for line in result.stdout_file.read_bytes().splitlines()]
    assert result.ok
    assert len(whole) - len(result.events) == result.omitted_lines > 5900
    assert [dict(event) for event in result.events if event.type != "provision_progress"] == [
        event for event in whole if event["type"] != "provision_progress"
    ]
    printed = [event["hook"]["output"] for event in result.events if event.type == "provision_progress"]
    assert (printed[1], printed[-1]) == ("1", "3000")
    assert str(result.stdout_file) in repr(result)
    assert len(ws.state) == 2


def test_without_json_the_summary_is_kept(tf):
    result = tf.workspace(hcl=CHATTY).run("apply", "-auto-approve")
    assert result.omitted_lines == result.stdout_file.read_bytes().count(b"\n") - result.stdout.count("\n") > 5000
    assert result.stdout.count("Creation complete") == 2
    assert "Resources: 2 added" in result.stdout


def test_an_error_after_the_chatter_is_kept(tf):
    result = tf.workspace(hcl=CHATTY, vars={"code": 3}).apply(check=False)
    assert result.omitted_lines
    assert [error.address for error in result.errors] == ["terraform_data.next"]


def test_data_is_never_cut_even_if_it_reads_like_chatter(tf):
    text = "a.b (local-exec): hello\n" * 3000
    ws = tf.workspace(hcl='variable "text" {}\noutput "text" { value = var.text }', vars={"text": text})
    ws.apply()
    result = ws.run("output", "-raw", "text")
    assert (result.stdout, result.omitted_lines, result.stdout_file) == (text, 0, None)


def test_a_line_is_judged_only_once_it_has_ended_however_long_it_is(tmp_path):
    path, chatter = tmp_path / "out", b"a.b (local-exec): "
    path.write_bytes(chatter + b"first\n" + chatter + b"x" * 200_000)
    sieve = ProvisionerOutput(path)
    lines, offset = sieve.lines_since(0)
    assert lines == chatter + b"first\n"
    with path.open("ab") as file:
        file.write(b"\n" + (data := b"y" * 200_000 + b"\n"))
    assert sieve.lines_since(offset)[0] == data
    assert sieve.excerpt(tail=1000).omitted_lines == 1
