"""`tf.unknown` hides a variable's value from a plan, until an apply has had it."""

import json
from pathlib import Path

import pytest

from pytest_tfharness import UNKNOWN, Harness, TerraformError, UsageError
from pytest_tfharness.features.unknowns.detours import detoured

COUNTED = """variable "vpc_id" { type = string }

resource "null_resource" "group" {
  count = var.vpc_id == null ? 0 : 1
}
"""
KEPT = """
variable "id" {
  type = string
  validation {
    condition     = var.id != "bad"
    error_message = "That id is bad."
  }
}
resource "null_resource" "it" {
  triggers = { id = var.id }
  provisioner "local-exec" {
    when    = destroy
    command = "true"
  }
}
"""
PARTS = """
variable "list" { type = list(string) }
variable "set" { type = set(string) }
variable "map" { type = map(number) }
variable "loose" {}
variable "whole" {}
variable "anything" { type = map(any) }
variable "rules" { type = list(object({ name = string, ids = list(string) })) }
variable "secret" {
  type      = object({ user = string, word = string })
  sensitive = true
}
resource "null_resource" "secret" { triggers = var.secret }
output "list" { value = concat(var.list, []) }
output "set_size" { value = length(var.set) }
output "map" { value = var.map }
output "loose" { value = var.loose }
output "whole_size" { value = length(var.whole) }
output "anything" { value = var.anything }
output "rules" { value = var.rules }
"""


@pytest.mark.compat
def test_the_engines_count_error_is_found_where_the_user_wrote_it(tf, tmp_path):
    (tmp_path / "main.tf").write_text(COUNTED)
    ws = tf.workspace(tmp_path, vars={"vpc_id": tf.unknown("vpc-1")})
    for command in (ws.apply, ws.plan):
        with pytest.raises(TerraformError, match="Invalid count argument") as raised:
            command()
        (error,) = raised.value.result.errors
        assert (error.file, error.line) == (str(tmp_path / "main.tf"), 4)
        assert error.code.strip() == "count = var.vpc_id == null ? 0 : 1"
        assert "tfharness_" not in str(raised.value)
    assert ws.plan(vars={"vpc_id": "vpc-1"}).actions == {"null_resource.group[0]": "create"}
    assert (ws.path / "main.tf").read_text() == COUNTED


@pytest.mark.alternate
def test_a_value_is_known_once_applied_and_until_it_changes(tf):
    ws = tf.workspace(hcl=KEPT, vars={"id": tf.unknown("one")})
    plan = ws.plan()
    assert plan.actions == {"null_resource.it": "create"}
    assert plan["null_resource.it"].after["triggers"]["id"] is UNKNOWN
    ws.apply(plan)
    assert {address: found["triggers"] for address, found in ws.state.items()} == {"null_resource.it": {"id": "one"}}
    ws.assert_idempotent()
    ws.vars["id"] = tf.unknown("two")
    assert ws.plan()["null_resource.it"].after["triggers"]["id"] is UNKNOWN
    with ws.expect_failure("That id is bad", address="var.id"):
        ws.plan(vars={"id": tf.unknown("bad")})


@pytest.mark.compat
def test_only_the_marked_parts_are_unknown(tf):
    later = tf.unknown
    given = {
        "list": ["a", later("b")],
        "set": ["a", later("b")],
        "map": {"a": 1, "${b}": later("2")},
        "loose": {"a": [1, later(None)], "b": "text"},
        "whole": later(["a"]),
        "anything": {"a": ["x"], "b": [later("y")]},
        "rules": [{"name": "a", "ids": [later("i")]}, {"name": "b", "ids": later(["j"])}],
        "secret": {"user": "me", "word": later("planted-password")},
    }
    ws = tf.workspace(hcl=PARTS, vars=given)
    plan = ws.plan()
    shown = json.loads(json.dumps(plan.outputs, default=lambda value: "?" if value is UNKNOWN else value))
    assert shown == {
        "list": ["a", "?"],
        "set_size": "?",
        "map": {"a": 1, "${b}": "?"},
        "loose": {"a": [1, "?"], "b": "text"},
        "whole_size": "?",
        "anything": {"a": ["x"], "b": ["?"]},
        "rules": [{"name": "a", "ids": ["?"]}, {"name": "b", "ids": "?"}],
    }
    assert plan.raw["resource_changes"][0]["change"]["after_sensitive"]["triggers"] is True
    assert "planted-password" not in repr(plan.variables)
    ws.apply()
    assert (ws.outputs["map"], ws.outputs["set_size"], ws.outputs["whole_size"]) == ({"a": 1, "${b}": 2}, 2, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tf", 'locals {\n  a = "${@.x} var.x" # var.x\n  b = [@.x.y, var.xs, a.var.x, -@.x + 1]\n}\n'),
        ("a.tf", "locals {\n  a = [for var in @.x : var.x]\n  b = { for k, v in @.x : k => @.x[k] }\n}\n"),
        ("a.tf", "locals {\n  a = <<EOT\nvar.x %{ if @.x }${@.x}%{ endif } $${var.x}\nEOT\n}\n"),
        (
            "a.tf",
            'variable "y" {\n  validation { condition = var.x }\n}\nmodule "m" {\n  source = var.x\n  a = @.x\n}\n',
        ),
        ("a.tf.json", '{"locals": {"a": "var.x ${f(\\"a\\", @.x)}",\n"b": ["${@.x}"]}}'),
    ],
)
def test_references_and_nothing_else_take_the_detour(name, text):
    written = text.replace("@.", "var.").encode()
    assert detoured(written, Path(name), {"x"}).decode() == text.replace("@.", "local.tfharness_var_")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda tf, value: {value: 1}, "cannot be a dict's key"),
        (lambda tf, value: f"arn:{value}", "cannot be part of a text"),
        (lambda tf, value: tf.unknown(UNKNOWN), "takes the value that the apply is to get"),
        (lambda tf, value: tf.workspace(hcl=COUNTED, env={"A": value}), "can only be in a variable's value"),
        (lambda tf, value: tf.workspace(hcl=COUNTED, backend={"http": {"a": value}}), "can only be in a variable's"),
        (lambda tf, value: tf.workspace(hcl=COUNTED, vars={"vpc_id": tf.unknown(b"")}), "cannot carry a bytes"),
    ],
)
def test_a_bad_use_is_explained(one_tf, use, message):
    with pytest.raises(UsageError, match=message):
        use(one_tf, Harness.unknown("a"))
