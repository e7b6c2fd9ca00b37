"""An address in `targets=` or `replace=` that matches nothing is an error."""

import pytest

from pytest_tfharness import UsageError
from tests.config.folders import write
from tests.engine_turns import on_one_engine
from tests.repositories import commit

FILES = {
    "main.tf": """
        variable "name" { default = "a" }
        resource "random_pet" "db" { prefix = var.name }
        resource "random_pet" "web" { count = 2 }
        resource "random_pet" "off" { count = 0 }
        data "local_file" "note" { filename = "main.tf" }
        module "zone" {
          source   = "./zone"
          for_each = toset(["a.b c"])
        }
    """,
    "old.tf": 'resource "random_pet" "old" {}',
    "zone/main.tf": 'module "rack" { source = "../rack" }',
    "rack/main.tf": 'resource "random_pet" "host" { for_each = toset(["x"]) }',
}
HOST = 'module.zone["a.b c"].module.rack.random_pet.host["x"]'


@on_one_engine
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("random_pet.database", "random_pet.db"),
        ("local_file.note", "data.local_file.note"),
        ("module.zones", "module.zone"),
        ("random_pet", "random_pet.db"),
        (HOST.replace("host", "hots"), "module.zone.module.rack.random_pet.host"),
        (HOST.replace("rack", "rake"), "module.zone.module.rack.random_pet.host"),
    ],
)
def test_a_block_that_the_stack_lacks_is_refused_before_anything_runs(tf, given, meant):
    ws = tf.workspace(files=FILES)
    for command in (
        lambda: ws.plan(targets=given),
        lambda: ws.apply(targets=["random_pet.db", given]),
        lambda: ws.apply(replace=given),
        lambda: ws.start_destroy(targets=given),
        lambda: ws.run("plan", "-exclude", given),
    ):
        with pytest.raises(UsageError, match=f'Did you mean "{meant}"'):
            command()
    assert not ws.state


@pytest.mark.compat
def test_keys_are_checked_against_the_plan_and_the_state(tf):
    ws = tf.workspace(files=FILES)
    real = [HOST, 'module.zone[ "a.b c" ]', "random_pet.web[1]", "random_pet.off", "data.local_file.note"]
    assert set(ws.plan(targets=real).actions) == {HOST, "random_pet.web[1]"}
    with pytest.raises(UsageError, match=r"random_pet\.web\[2\], which matches no instance"):
        ws.apply(targets=["random_pet.web[2]", "random_pet.old"])
    ws.apply()
    (ws.path / "old.tf").unlink()
    plan = ws.plan(targets=[*real, "random_pet.old"], replace=HOST, refresh=False)
    assert plan.actions == {HOST: "replace", "random_pet.old": "delete"}
    for arguments, complaint in [
        ({"targets": HOST.replace('"x"', '"y"')}, r'Did you mean ".*host\["x"\]"'),
        ({"targets": "module.zone.module.rack"}, "matches no instance"),
        ({"replace": "random_pet.web"}, r'Did you mean "random_pet\.web\[\d\]"'),
        ({"replace": "random_pet.db", "targets": "random_pet.web"}, "leaves alone"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            ws.start_plan(**arguments).plan()


@on_one_engine
def test_a_fetched_module_is_checked_once_it_is_there(tf, tmp_path):
    write(tmp_path, {"main.tf": 'resource "random_pet" "db" {}'})
    commit(tmp_path, "v1")
    ws = tf.workspace(hcl=f'module "far" {{ source = "git::{tmp_path.as_uri()}" }}')
    with pytest.raises(UsageError, match=r'Did you mean "module\.far\.random_pet\.db"'):
        ws.plan(targets="module.far.random_pet.bd")
    assert ws.plan(targets="module.far.random_pet.db").actions
