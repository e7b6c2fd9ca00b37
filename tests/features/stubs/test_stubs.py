"""A stub gives outputs in place of a module, shows nowhere, and tells what it was given."""

import json

import pytest

from pytest_tfharness import UNKNOWN, TerraformError, UsageError
from tests.config.folders import write
from tests.repositories import commit

# Nothing listens on that port, so a test fails if it needs this module.
NOWHERE = "127.0.0.1:1/acme/cluster/aws"
APP = f"""
variable "word" {{
  default   = "planted-password"
  sensitive = true
}}
variable "zone" {{ default = "a" }}
resource "null_resource" "first" {{}}
module "cluster" {{
  source     = "{NOWHERE}"
  version    = "1.0.0"
  providers  = {{
    null = null
  }}
  depends_on = [null_resource.first]
  settings   = {{ id = null_resource.first.id, size = 3, zone = var.zone }}
  word       = var.word
}}
output "endpoint" {{ value = module.cluster.endpoint }}
"""
TEXT = '${a} %{b} $${c} "\\\n'


def call(name, source, more=""):
    return f'module "{name}" {{\n  source = "{source}"\n  {more}\n}}\n'


@pytest.mark.compat
def test_a_stub_gives_its_outputs_and_shows_nowhere(tf):
    outputs = {"endpoint": {TEXT: [TEXT, 1.5, None]}, "unused": {"a"}}
    ws = tf.workspace(hcl=APP, stubs={"module.cluster": outputs})
    assert ws.plan().actions == {"null_resource.first": "create"}
    ws.apply()
    assert (list(ws.state), ws.outputs["endpoint"]) == (["null_resource.first"], outputs["endpoint"])
    assert (ws.path / "main.tf").read_text().splitlines()[17] == APP.splitlines()[17]


@pytest.mark.alternate
def test_the_inputs_are_those_of_the_last_plan_or_apply(tf):
    ws = tf.workspace(hcl=APP, stubs={"module.cluster": {"endpoint": tf.unknown("e")}})
    with pytest.raises(UsageError, match="needs a plan or an apply"):
        ws.stub_inputs("module.cluster")
    assert ws.plan(vars={"word": "another-password", "zone": tf.unknown("z")}).outputs["endpoint"] is UNKNOWN
    (ws.path / "main.tf").write_text((ws.path / "main.tf").read_text().replace("size = 3", "size = 4"))
    given = ws.stub_inputs("module.cluster")
    assert given["settings"]["id"] is given["settings"]["zone"] is UNKNOWN
    assert (given["settings"]["size"], given["word"]) == (3, "another-password")
    assert "another-password" not in repr(given)
    ws.apply()
    ws.assert_idempotent()
    first = ws.state["null_resource.first"]["id"]
    ws.destroy()
    assert ws.stub_inputs("module.cluster") == {
        "settings": {"id": first, "size": 4, "zone": "a"},
        "word": "planted-password",
    }


@pytest.mark.alternate
def test_instances_in_json_and_override_files_have_their_own_outputs_and_inputs(tf):
    body = {"source": NOWHERE, "version": "1.0.0", "for_each": {"a": 1, "b": 2}, "size": "${each.value}"}
    body |= {"token": "a${var.token}", "both": ["${var.token}", "${each.key}"]}
    files = {
        "keyed.tf.json": json.dumps({"module": {"keyed": body}}),
        "override.tf": call("counted", NOWHERE, "count = 2\n  at = { index = count.index, token = var.token }"),
    }
    hcl = call("counted", "./missing") + 'variable "token" { ephemeral = true }\n'
    hcl += 'output "all" { value = [module.keyed, module.counted] }'
    stubs = {"module.keyed": {"id": "any"}, 'module.keyed["b"]': {"id": "b"}}
    stubs |= {"module.counted[0]": {"id": 0}, "module.counted[1]": {"id": 1}}
    ws = tf.workspace(hcl=hcl, files=files, stubs=stubs, vars={"token": "planted-token"})
    assert ws.plan().outputs["all"] == [{"a": {"id": "any"}, "b": {"id": "b"}}, [{"id": 0}, {"id": 1}]]
    assert ws.stub_inputs('module.keyed["b"]') == {"size": 2, "token": None, "both": [None, "b"]}
    assert ws.stub_inputs("module.counted") == [{"at": {"index": index, "token": None}} for index in (0, 1)]
    (ws.path / "override.tf").write_text((ws.path / "override.tf").read_text().replace("count = 2", "count = 3"))
    with pytest.raises(TerraformError, match=r"module\.counted has no outputs for its instance 2"):
        ws.plan()


@pytest.mark.alternate
def test_one_of_two_calls_of_a_module_can_have_a_stub_inside(tf, tmp_path):
    outer = call("inner", "../inner", 'name = file("${path.module}/name.txt")') + 'variable "ok" { default = true }\n'
    outer += 'output "said" { value = var.ok ? module.inner.said : module.inner.sayd }'
    write(
        tmp_path,
        {
            "root/main.tf": call("a", "../outer", "for_each = { x = 1 }")
            + call("b", "../outer")
            + 'output "said" { value = [module.a["x"].said, module.b.said] }',
            "outer/main.tf": outer,
            "outer/name.txt": "pet",
            "inner/main.tf": 'variable "name" {}\noutput "said" { value = "real" }\noutput "sayd" { value = "" }',
        },
    )
    ws = tf.workspace(tmp_path / "root", stubs={"module.a.module.inner": {"said": "stub", "sayd": ""}})
    assert ws.plan().outputs["said"] == ["stub", "real"]
    assert ws.stub_inputs("module.a.module.inner") == {"x": {"name": "pet"}}
    with pytest.raises(TerraformError, match=r'stub for module\.a\.module\.inner has no output "said"') as raised:
        tf.workspace(tmp_path / "root", stubs={"module.a.module.inner": {"sayd": ""}}).plan()
    assert 'It has "sayd"' in str(raised.value)
    assert {(error.file, error.line) for error in raised.value.result.errors} == {(str(tmp_path / "outer/main.tf"), 6)}


def test_a_call_inside_a_remote_module_can_be_a_stub(tf, tmp_path):
    inner = call("inner", NOWHERE, 'version = "1.0.0"\n  size = 1') + 'output "said" { value = module.inner.said }'
    main = (
        call("one", "./part") + call("two", "./part") + 'output "said" { value = [module.one.said, module.two.said] }'
    )
    write(tmp_path, {"main.tf": main, "part/main.tf": inner})
    hcl = (
        call("outer", f"git::{commit(tmp_path, 'v1').as_uri()}?ref=v1") + 'output "said" { value = module.outer.said }'
    )
    stubs = {f"module.outer.module.{name}.module.inner": {"said": name} for name in ("one", "two")}
    ws = tf.workspace(hcl=hcl, stubs=stubs)
    ws.apply()
    assert ws.outputs["said"] == ["one", "two"]
    assert ws.stub_inputs("module.outer.module.one.module.inner") == {"size": 1}
    # The cache of modules has not been given the edited one.
    with pytest.raises(UsageError, match=r'Did you mean "module\.outer\.module\.one\.module\.inner"'):
        tf.workspace(hcl=hcl, stubs={"module.outer.module.one.module.iner": {}}).plan()
    assert not tf.workspace(hcl=hcl).init(check=False).ok


@pytest.mark.alternate
def test_a_stub_takes_references_and_lasts_through_a_twin_and_a_new_source(tf, tmp_path):
    network = tf.workspace(hcl='output "id" { value = "real" }')
    used = call("net", NOWHERE, "count = 1") + 'output "id" { value = module.net[0].id }'
    write(tmp_path, {"v1/main.tf": used, "v2/main.tf": f"{used}\n# Changed", "v3/main.tf": 'output "id" { value = 3 }'})
    ws = tf.workspace(tmp_path / "v1", stubs={"module.net[0]": {"id": network.ref("id", mock="mock")}})
    assert ws.plan().outputs == {"id": "mock"}
    tf.apply_all(ws)
    assert ws.twin().plan().outputs == {"id": "real"}
    ws.use_source(tmp_path / "v2")
    assert ws.plan().empty
    ws.use_source(tmp_path / "v3")
    assert ws.plan().outputs == {"id": 3}


@pytest.mark.parametrize(
    ("stubs", "message"),
    [
        ({"module.clutser": {}}, 'no module call "module.clutser".\n  Did you mean "module.cluster"'),
        ({"cluster": {}}, 'Did you mean "module.cluster"'),
        ({"null_resource.first": {}}, "is not the address of a module call"),
        ({"module.cluster": "text"}, "takes a dict of outputs, not a str"),
        ({"module.cluster": {"a b": 1}}, "cannot be the name of an output"),
        ({"module.cluster": {"a": b""}}, "cannot carry a bytes"),
        ({"module.cluster[0]": {}}, "has neither count nor for_each"),
        ({"module.a[0].module.b": {}}, "only the last call"),
        ({"module.a": {}, "module.a.module.b": {}}, "would never be called"),
        ({"module.a[0]": {"id": 1}, "module.a[1]": {}}, r'module.a\[1\] lacks the output "id"'),
        (["module.cluster"], "stubs= takes a mapping"),
    ],
)
def test_a_bad_stub_is_explained(one_tf, stubs, message):
    with pytest.raises(UsageError, match=message):
        one_tf.workspace(hcl=APP, stubs=stubs)


@pytest.mark.alternate
def test_an_import_into_a_stub_is_passed_over_and_any_other_is_kept(tf):
    keyed = 'import {\nfor_each = { a = ["x"] }\nto = module.a[each.value[0]].terraform_data.it\nid = "1"\n}\n'
    targets = ['module.a["y"].terraform_data.it', "terraform_data.own"]
    files = {"more.tf.json": json.dumps({"import": [{"to": target, "id": "2"} for target in targets]})}
    hcl = call("a", NOWHERE, 'for_each = toset(["x", "y"])') + keyed + 'resource "terraform_data" "own" {}'
    plan = tf.workspace(hcl=hcl, files=files, stubs={"module.a": {}}).plan()
    assert [address for address in plan if plan[address].importing] == ["terraform_data.own"]


def test_inputs_are_only_for_a_stub(one_tf):
    with pytest.raises(UsageError, match=r'no stub for "module\.clutser" in stubs=.\n  Did you mean "module\.cluster"'):
        one_tf.workspace(hcl=APP, stubs={"module.cluster": {}}).stub_inputs("module.clutser")
