import os
import re
import subprocess
from pathlib import Path

import pytest

from pytest_tfharness import CleanupFailed, TerraformError, UsageError
from tests.config.folders import write
from tests.engine_turns import on_one_engine
from tests.repositories import commit
from tests.stack_texts import FILE, PET


def failure(assertion, *args, **arguments):
    with pytest.raises(AssertionError) as failed:
        assertion(*args, **arguments)
    return str(failed.value)


@pytest.mark.compat
def test_idempotence_names_the_attribute_that_forces_a_replacement(tf):
    restless = 'resource "random_pet" "name" {\n keepers = { at = timestamp() }\n}'
    ws = tf.workspace(hcl='module "db" { source = "./db" }', files={"db/main.tf": restless}, name="db")
    with pytest.raises(UsageError, match="Call apply"):
        ws.assert_idempotent()
    ws.apply()
    assert re.fullmatch(
        r'a second apply of "db" would change 1 resource:\n'
        r"  replace  module\.db\.random_pet\.name\n"
        r'           keepers\.at: "20.*Z" -> \(known after apply\)   forces replacement',
        failure(ws.assert_idempotent),
    )


def test_idempotence_covers_outputs(tf):
    ws = tf.workspace(hcl='output "now" {\n value = timestamp()\n}')
    ws.apply()
    assert re.search(r"1 output:\n  update   output\.now\n +value: .* -> \(known", failure(ws.assert_idempotent))


@pytest.mark.compat
def test_drift(tf, tmp_path):
    ws = tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}, name="file")
    ws.apply()
    ws.assert_no_drift()
    (tmp_path / "made").unlink()
    assert ws.plan().drift == {"local_file.it": "delete"}
    assert not ws.plan(refresh_only=True).empty
    assert failure(ws.assert_no_drift) == '1 resource of "file" changed outside the engine:\n  delete   local_file.it'


def test_replacements_and_destroys(tf):
    ws = tf.workspace(hcl=PET, name="pet")
    ws.apply()
    ws.plan().assert_no_replacements()
    ws.plan().assert_no_destroys()

    longer = ws.plan(vars={"length": 3})
    details = "1 resource:\n  replace  random_pet.name\n           length: 2 -> 3   forces replacement"
    assert failure(longer.assert_no_replacements) == f'the plan for "pet" would replace {details}'
    assert failure(longer.assert_no_destroys) == f'the plan for "pet" would destroy {details}'

    (ws.path / "main.tf").write_text(
        PET.replace('"name" {\n  length', '"new" {\n length').replace("pet.name", "pet.new")
    )
    renamed = ws.plan()
    renamed.assert_no_replacements()
    assert "delete   random_pet.name\n           because the configuration no longer" in failure(
        renamed.assert_no_destroys
    )


IMPORTABLE = """
resource "random_integer" "fine" {
  min = 1
  max = 9
}
resource "random_string" "lossy" {
  length  = 6
  special = false
}
resource "random_pet" "never" {}
"""


@pytest.mark.compat
def test_importability(tf):
    ws = tf.workspace(hcl=IMPORTABLE)
    ws.apply()
    before = ws.state.serial
    ws.assert_importable("random_integer.fine", f"{ws.state['random_integer.fine']['result']},1,9")
    assert "special: true -> false   forces replacement" in failure(ws.assert_importable, "random_string.lossy")
    ws.assert_importable("random_string.lossy", ignore="special")
    assert "random_pet.never cannot be imported" in failure(ws.assert_importable, "random_pet.never")
    assert ws.state.serial == before


def test_an_import_that_differs_only_in_what_is_unknown_fails(tf):
    ws = tf.workspace(hcl='resource "terraform_data" "it" { input = timestamp() }')
    ws.apply()
    assert "input: null -> (known after apply)" in failure(ws.assert_importable, "terraform_data.it")


def test_a_scratch_import_stays_away_from_the_backend(tf):
    server = tf.state_server()
    ws = tf.workspace(hcl='resource "random_uuid" "it" {}', backend=server)
    ws.apply()
    before = server.requests
    ws.assert_importable("random_uuid.it")
    assert server.requests == before


def test_a_scratch_import_destroys_nothing(tf, tmp_path):
    ws = tf.workspace(hcl=FILE + 'resource "terraform_data" "it" {}', vars={"path": tmp_path / "made"})
    ws.apply()
    ws.assert_importable("terraform_data.it")
    assert (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("prod.tfvars", ""),
        ("envs/prod.tfvars", ""),
        ("prod.tfvars", "{folder}/app/"),
        ("prod.tfvars", "{relative}/app/"),
    ],
)
@on_one_engine
def test_a_variables_file_belongs_to_the_version_in_the_copy(tf, tmp_path, name, way):
    def at_v1(*names):
        start = way.format(folder=tmp_path, relative=os.path.relpath(tmp_path, Path(__file__).parent))
        return tf.workspace(tmp_path / "app", git_ref="v1", var_files=[start + name for name in names])

    stack = 'variable "size" {}\nvariable "zone" {}\noutput "it" { value = "${var.size} ${var.zone}" }'
    write(tmp_path / "app", {"main.tf": stack, name: 'size = "old"', "legacy.tfvars": 'zone = "a"'})
    commit(tmp_path, "v1")
    (tmp_path / "app/legacy.tfvars").unlink()
    write(tmp_path / "app", {name: 'size = "new"', "untracked.tfvars": 'zone = "b"'})

    assert at_v1(name, "legacy.tfvars").plan().outputs["it"] == "old a"
    ws = at_v1(name, "untracked.tfvars")
    assert ws.plan().outputs["it"] == "old b"
    ws.use_source(tmp_path / "app")
    assert ws.plan().outputs["it"] == "new b"
    (ws.path / name).write_text('size = "edited"')
    assert ws.plan().outputs["it"] == "edited b"
    with pytest.raises(UsageError, match=r"no variables file .*nowhere\.tfvars"):
        at_v1("nowhere.tfvars").plan()


@on_one_engine
def test_a_variables_file_keeps_its_place_and_the_tests_own_is_todays(tf, tmp_path):
    stack = 'variable "size" {}\noutput "it" { value = var.size }'
    write(tmp_path, {"a/main.tf": stack, "b/main.tf": stack, "outside.tfvars": 'size = "old"'})
    write(tmp_path, {"a/prod.tfvars": 'size = "a"', "b/prod.tfvars": 'size = "b"'})
    commit(tmp_path, "v1")
    write(tmp_path, {"outside.tfvars": 'size = "new"'})

    ws = tf.workspace(tmp_path / "a", var_files=tmp_path / "a/prod.tfvars")
    ws.use_source(tmp_path / "b")
    assert ws.plan().outputs["it"] == "a"
    for name, size in ((tmp_path / "outside.tfvars", "new"), ("../outside.tfvars", "old")):
        assert tf.workspace(tmp_path / "a", git_ref="v1", var_files=name).plan().outputs["it"] == size
        ws = tf.workspace(tmp_path / "a", var_files=name)
        assert ws.plan().outputs["it"] == "new"
        ws.use_source(tmp_path / "a", git_ref="v1")
        assert ws.plan().outputs["it"] == size


def test_an_upgrade_from_a_git_ref(tf, tmp_path):
    def git(*args):
        subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.test", *args], cwd=tmp_path, check=True)

    stack, module = tmp_path / "stack", tmp_path / "module"
    stack.mkdir(), module.mkdir()
    (stack / "main.tf").write_text('module "m" { source = "../module" }')
    (module / "main.tf").write_text('resource "random_pet" "old" {}')
    git("init", "-q"), git("add", "."), git("commit", "-qm", "First"), git("tag", "v1")
    (module / "main.tf").write_text(
        'resource "random_pet" "new" {}\nmoved {\n from = random_pet.old\n to = random_pet.new\n}'
    )

    ws = tf.workspace(stack)
    with pytest.raises(UsageError, match='has no ref "v9"'):
        ws.use_source(stack, git_ref="v9")
    ws.use_source(stack, git_ref="v1")
    ws.apply()
    path = ws.path
    ws.use_source(stack)
    plan = ws.plan()
    assert (plan.actions, plan.moved) == ({}, {"module.m.random_pet.old": "module.m.random_pet.new"})
    assert not plan.empty
    ws.apply(plan)
    assert (list(ws.state), ws.path) == (["module.m.random_pet.new"], path)


GUARDED = {
    "main.tf": """
        variable "sizes" {}
        module "outer" {
          source   = "./outer"
          for_each = var.sizes
          size     = each.value
        }
    """,
    "outer/main.tf": 'variable "size" {}\nmodule "inner" {\n source = "../inner"\n size = var.size\n}',
    "inner/main.tf": """
        variable "size" {
          validation {
            condition     = var.size < 9
            error_message = "Too big."
          }
        }
        resource "random_pet" "it" {
          length = var.size
          lifecycle {
            precondition {
              condition     = var.size != 7
              error_message = "Seven is unlucky."
            }
            postcondition {
              condition     = length(split("-", self.id)) != 3
              error_message = "Three words came out."
            }
          }
        }
    """,
}


@pytest.mark.parametrize(
    ("size", "message", "block"),
    [(9, "Too big", "var.size"), (7, "unlucky", "random_pet.it"), (3, "Three words", "random_pet.it")],
    ids=["validation", "precondition", "postcondition"],
)
def test_an_expected_failure_is_found_by_message_and_address_at_any_depth(tf, size, message, block):
    ws = tf.workspace(files=GUARDED, vars={"sizes": {"good": 1, "bad": size}})
    with ws.expect_failure(message, address=f"module.outer.module.inner.{block}") as first:
        ws.apply()
    assert isinstance(first.error, TerraformError)

    def expecting(match, address):
        with ws.expect_failure(match, address=address) as expected:
            raise first.error
        return expected

    assert len(expecting(None, f'module.outer["bad"].module.inner.{block}').diagnostics) == 1
    assert "but it failed with" in failure(expecting, None, f'module.outer["good"].module.inner.{block}')
    assert re.search(f"matching 'other', but it failed with(?s:.*){message}", failure(expecting, "other", None))


def test_an_expected_failure_that_does_not_come(tf):
    ws = tf.workspace(hcl=PET, name="pet")
    with pytest.raises(AssertionError, match='expected "pet" to fail, but it succeeded'), ws.expect_failure():
        ws.plan()


def test_checks_and_warnings_are_data(tf):
    check = 'check "short" {\n assert {\n condition = var.length < 3\n error_message = "Long."\n }\n}'
    ws = tf.workspace(hcl=PET + check, vars={"length": 3})
    assert ws.plan().checks["check.short"].messages == ("Long.",)
    result = ws.apply()
    assert {(warning.address, warning.detail) for warning in result.warnings} == {("check.short", "Long.")}
    assert ws.state.checks["check.short"].status == "fail"
    assert ws.plan(vars={"length": 1}).checks["check.short"].status == "pass"


def test_probes_compare_the_state_with_reality(tf, tmp_path):
    ws = tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}, name="file")
    ws.apply()
    with pytest.raises(UsageError, match=r"no probe for local_file\.it"):
        ws.assert_exists()
    ws.probe("local_file", lambda resource: Path(resource["filename"]).exists())
    ws.assert_exists()
    (tmp_path / "made").unlink()
    expected = 'the state of "file" holds 1 resource that the probe cannot find:\n  local_file.it'
    assert failure(ws.assert_exists, "local_file.it") == expected


def test_probes_check_each_destroy(tf):
    ws = tf.workspace(hcl=PET)
    ws.probe("random_pet.name", lambda resource: True)
    ws.apply()
    assert "the probe still finds 1 resource:\n  random_pet.name" in failure(ws.destroy)
    ws.apply()
    with pytest.raises(CleanupFailed, match="the probe still finds") as failed, ws:
        pass
    assert failed.value.addresses == ["random_pet.name"]


def test_eventually(tf):
    answers = iter([OSError("not yet"), AssertionError(), 0, "ready"])

    def poll():
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    assert tf.eventually(poll, interval=0, ignore=OSError) == "ready"
    assert "It last returned []" in failure(tf.eventually, list, timeout=0)
    with pytest.raises(ZeroDivisionError):
        tf.eventually(lambda: 1 / 0)


READS = 'data "local_file" "it" {\n filename = "main.tf"\n}\n'


def test_a_checks_data_source_does_not_spoil_idempotence(tf):
    holds = 'assert {\n condition = data.local_file.it.id != ""\n error_message = "No."\n}'
    ws = tf.workspace(hcl=f'{PET}check "up" {{\n{READS}{holds}\n}}')
    ws.apply()
    assert ws.plan().actions == {"data.local_file.it": "read"}
    ws.assert_idempotent()


def test_an_expected_failure_is_found_after_a_data_source_was_read(tf):
    ws = tf.workspace(files={**GUARDED, "data.tf": READS}, vars={"sizes": {"bad": 9}})
    with ws.expect_failure(address='module.outer["bad"].module.inner.var.size') as expected:
        ws.apply()
    assert expected.diagnostics[0].detail.startswith("Too big")


def test_assertions_refuse_to_pass_on_nothing(tf):
    ws = tf.workspace(hcl=PET)
    with pytest.raises(UsageError, match='Did you mean "random_pet"'):
        ws.probe("random_pets", bool)
    ws.apply()
    ws.destroy()
    with pytest.raises(UsageError, match="needs an applied stack"):
        ws.assert_no_drift()


@pytest.mark.tfharness(terraform=">=1.10", opentofu=">=1.11")
def test_an_ephemeral_resource_is_no_change(tf):
    ws = tf.workspace(hcl='ephemeral "random_password" "it" { length = 9 }\nresource "random_pet" "name" {}')
    assert ws.plan().actions == {"random_pet.name": "create"}
    ws.apply()
    ws.assert_idempotent()
