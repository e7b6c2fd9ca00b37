from decimal import Decimal

import pytest

from pytest_tfharness import UNKNOWN, OutputUnavailable, TerraformError, UsageError
from tests.stack_texts import ECHO, FILE, PET, require_destroy

pytestmark = pytest.mark.compat

TWO = 'resource "random_pet" "a" {}\nresource "random_pet" "b" {}\noutput "b" {\n value = random_pet.b.id\n}'


def test_plan_apply_read_destroy(tf):
    ws = tf.workspace(hcl=PET, vars={"length": 3})
    plan = ws.plan()
    assert plan.actions == {"random_pet.name": "create"}
    assert plan["random_pet.name"].before is None
    assert plan["random_pet.name"].after == {
        "id": UNKNOWN, "keepers": None, "length": 3, "prefix": None, "separator": "-"
    }  # fmt: skip
    assert not plan.empty
    assert len(ws.state) == 0

    result = ws.apply(plan)
    assert (result.ok, result.exit_code, result.unrecorded) == (True, 0, [])
    assert [event.address for event in result.events if event.type == "apply_complete"] == ["random_pet.name"]
    pet = ws.state["random_pet.name"]
    assert (pet.type, pet.name, pet.module, pet.key, pet.tainted, pet.deposed) == (
        "random_pet",
        "name",
        "",
        None,
        False,
        (),
    )
    assert ws.outputs["name"] == pet["id"]
    assert ws.plan().empty

    ws.destroy()
    assert len(ws.state) == 0


def test_values_come_back_exactly(tf, tmp_path):
    value = {"big": 2**70 + 1, "tiny": 1e-9, "fine": Decimal("0.12345678901234567890123"), "tenth": 0.1, "no": False}
    ws = tf.workspace(hcl=ECHO, vars={"value": {**value, "path": tmp_path, "pair": (1, "a"), "set": {"b", "a"}}})
    ws.apply()
    expected = {**value, "path": str(tmp_path), "pair": [1, "a"], "set": ["a", "b"]}
    assert repr(ws.outputs["value"]) == repr(dict(sorted(expected.items())))


@pytest.mark.tfharness(terraform=">=1.4")
def test_a_dynamic_attribute_loses_its_wrapper_and_a_lookalike_does_not(tf):
    lookalike = {"type": "string", "value": "x"}
    hcl = """
    variable "it" {}
    resource "terraform_data" "dynamic" { input = var.it }
    resource "random_pet" "plain" { keepers = var.it }
    """
    ws = tf.workspace(hcl=hcl, vars={"it": lookalike})
    ws.apply()
    assert ws.state["terraform_data.dynamic"]["output"] == lookalike
    assert ws.state["random_pet.plain"]["keepers"] == lookalike


@pytest.mark.tfharness(terraform=">=1.6")
def test_floats_of_any_size_come_back_equal(tf):
    floats = [6.02e23, 1e300, -(2.0**63), 5e-324, 1 / 3, 1.0]
    ws = tf.workspace(hcl=ECHO, vars={"value": floats})
    ws.apply()
    assert ws.outputs["value"] == floats


def test_the_tests_values_beat_files_and_a_commands_values_beat_those(tf, tmp_path):
    (tmp_path / "given.tfvars").write_text("length = 5\n")
    ws = tf.workspace(hcl=PET, var_files=tmp_path / "given.tfvars", files={"terraform.tfvars": "length = 6"})

    def planned(**arguments):
        return ws.plan(**arguments)["random_pet.name"].after["length"]

    assert planned() == 5
    ws.vars["length"] = 4
    assert planned(vars={"length": 3}) == 3
    assert planned() == 4
    ws.apply(ws.plan())
    assert ws.state["random_pet.name"]["length"] == 4


def test_the_variables_of_the_last_apply_serve_destroy_and_the_assertions(tf, tmp_path):
    ws = tf.workspace(hcl=FILE)
    ws.apply(vars={"path": tmp_path / "made"})
    ws.assert_idempotent()
    ws.destroy()
    assert not (tmp_path / "made").exists()


def test_targets_replace_and_destroy_plans(tf):
    ws = tf.workspace(hcl=TWO)
    ws.apply(targets="random_pet.a", parallelism=1)
    assert list(ws.state) == ["random_pet.a"]
    assert ws.plan(replace=["random_pet.a"]).actions == {"random_pet.a": "replace", "random_pet.b": "create"}
    assert ws.plan(destroy=True).actions == {"random_pet.a": "delete"}


def test_run_passes_words_as_they_are(tf):
    ws = tf.workspace(hcl='resource "random_pet" "it" {\n for_each = toset(["a b"])\n}')
    ws.apply()
    ws.run("state", "mv", 'random_pet.it["a b"]', 'random_pet.it["$(x); y"]')
    assert list(ws.state) == ['random_pet.it["$(x); y"]']
    assert ws.run("plan", "-detailed-exitcode", check=False).exit_code == 2


def test_an_edit_to_the_copy_is_picked_up(tf):
    ws = tf.workspace(hcl=PET)
    ws.apply()
    (ws.path / "main.tf").write_text('resource "null_resource" "other" {}')
    assert ws.plan().actions == {"null_resource.other": "create", "random_pet.name": "delete"}


def test_a_failure_holds_each_diagnostic_unwrapped_at_the_users_own_path(tf, tmp_path):
    (tmp_path / "main.tf").write_text('\nresource "random_pet" "it" {\n  lenth = 2\n}\n')
    ws = tf.workspace(tmp_path)
    with pytest.raises(TerraformError, match='An argument named "lenth" is not expected here') as failed:
        ws.apply()
    (diagnostic,) = failed.value.diagnostics
    assert (diagnostic.file, diagnostic.line) == (str(tmp_path / "main.tf"), 3)
    assert "   3 |   lenth = 2" in str(failed.value)
    assert ws.validate(check=False).errors == [diagnostic]


def test_a_failure_of_init_is_unwrapped_too(tf):
    ws = tf.workspace(hcl='terraform {\n required_providers {\n  random = { version = "0.0.1" }\n }\n}')
    with pytest.raises(TerraformError, match=r"no available releases match the given constraints 0\.0\.1"):
        ws.plan()


def test_a_failed_plan_never_looks_empty(tf, tmp_path):
    plan = tf.workspace(hcl=FILE, vars={"path": tmp_path, "content": "forbidden"}).plan(check=False)
    assert not plan.ok
    assert "not allowed" in plan.diagnostics[0].detail
    for member in ("actions", "empty", "outputs", "drift", "raw"):
        with pytest.raises(TerraformError, match="not allowed"):
            getattr(plan, member)


def test_a_plan_belongs_to_its_workspace_and_fixes_its_arguments(tf):
    ws, other = tf.workspace(hcl=PET), tf.workspace(hcl=PET)
    plan = ws.plan()
    with pytest.raises(UsageError, match="a plan that this workspace"):
        other.apply(plan)
    with pytest.raises(UsageError, match="Give them to plan"):
        ws.apply(plan, vars={"length": 1})


def test_retry_repeats_only_listed_errors(tf):
    ws = tf.workspace(hcl=PET)
    ws.provider("random").fail("create", message="Throttling: slow down")
    assert ws.apply(retry="Throttl").attempts == 2

    ws.provider("random").fail("delete", message="AccessDenied")
    with pytest.raises(TerraformError, match="AccessDenied") as failed:
        ws.destroy(retry=["Throttl"])
    assert failed.value.result.attempts == 1


def test_a_deposed_object_does_not_hide_the_current_one(tf):
    ws = tf.workspace(hcl='resource "random_pet" "it" {\n lifecycle {\n create_before_destroy = true\n }\n}')
    ws.apply()
    old = ws.state["random_pet.it"]["id"]
    ws.provider("random").fail("delete")
    assert not ws.apply(replace="random_pet.it", check=False).ok
    current = ws.state["random_pet.it"]
    assert [found["id"] for found in current.deposed] == [old]
    assert current["id"] != old
    ((address, action),) = ws.plan().actions.items()
    assert (address.startswith("random_pet.it (deposed object "), action) == (True, "delete")


@pytest.mark.tfharness(terraform=">=1.10", opentofu=">=1.11")
def test_an_ephemeral_variable_reaches_a_saved_plans_apply(tf):
    ws = tf.workspace(
        hcl=PET + 'variable "key" {\n ephemeral = true\n type = string\n}', vars={"key": "k", "length": 1}
    )
    assert ws.apply(ws.plan()).ok
    require_destroy(ws)


@pytest.mark.tfharness(terraform=False)
def test_an_encrypted_state_is_read_and_destroyed(tf, tmp_path):
    encryption = """
    terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase = "a made-up passphrase"
          iterations = 200000
        }
        method "aes_gcm" "it" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.it }
      }
    }
    """
    with tf.workspace(hcl=FILE + encryption, vars={"path": tmp_path / "made"}) as ws:
        ws.apply()
        assert "encrypted_data" in (ws.path / "terraform.tfstate").read_text()
        assert list(ws.state) == ["local_file.it"]
    assert not (tmp_path / "made").exists()


@pytest.mark.compat
def test_a_refresh_does_not_turn_an_unknown_output_into_none(tf):
    ws = tf.workspace(hcl=PET + 'output "known" { value = 1 }')
    ws.apply(refresh_only=True)
    with pytest.raises(OutputUnavailable, match="not applied"):
        ws.outputs["name"]


@pytest.mark.parametrize("how", ["vars", "var_files"])
def test_a_variable_that_names_a_sibling_folder_leads_to_a_copy(tf, tmp_path, how):
    files = {"stack/main.tf": FILE, "out/notes": "the user's", "test.tfvars": 'path = "../out/notes"'}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    given = {"vars": {"path": "../out/notes"}, "var_files": tmp_path / "test.tfvars"}
    with tf.workspace(tmp_path / "stack", **{how: given[how]}) as ws:
        ws.apply()
        assert (ws.path / "../out/notes").read_text() == "made"
    assert (tmp_path / "out/notes").read_text() == "the user's"
