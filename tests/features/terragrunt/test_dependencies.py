"""The ways in which a unit can name the units that it depends on."""

import pytest

from pytest_tfharness import UsageError
from pytest_tfharness.features.terragrunt.stubs import has_stub, place_stubs, remove_stubs
from tests.config.folders import write
from tests.features.terragrunt.live import dependency
from tests.features.terragrunt.test_units import FROM_FIRST


def test_a_unit_evaluates_no_other_unless_it_reads_that(one_tf, live, tmp_path):
    noting = f'locals {{ word = run_cmd("sh", "-c", "pwd >> {tmp_path}/evaluated; echo hello") }}\n'
    first = one_tf.terragrunt(live.unit("first", noting))
    first.apply()
    (tmp_path / "evaluated").unlink()
    assert (
        one_tf.terragrunt(live.unit("second", dependency("first") + FROM_FIRST)).plan().variables["content"] == "made!"
    )
    assert not (tmp_path / "evaluated").exists()
    reading = 'inputs = { content = try(read_terragrunt_config("../first").locals.word, "a stub") }'
    assert one_tf.terragrunt(live.unit("third", dependency("first") + reading)).plan().variables["content"] == "hello"


def test_a_stub_hides_no_file_that_may_be_included_and_replaces_none(tmp_path):
    units = ["own", "plain", "parent", "parent/child"]
    write(tmp_path, {**{f"{name}/terragrunt.hcl": "" for name in units}, "json/terragrunt.hcl.json": "{}"})
    before = sorted(tmp_path.rglob("*"))
    assert place_stubs(tmp_path, tmp_path / "own") == [tmp_path / "parent/child", tmp_path / "plain"]
    assert has_stub(tmp_path / "plain")
    remove_stubs([tmp_path / name for name in (*units, "json")])
    assert sorted(tmp_path.rglob("*")) == before


def test_a_unit_can_be_a_file_of_another_name(one_tf, live):
    folder = live.unit("first", 'inputs = { content = "prod" }')
    (folder / "terragrunt.hcl").rename(folder / "prod.hcl")
    live.unit("first")
    block = 'dependency "first" { config_path = "../first/prod.hcl" }\n'
    second = one_tf.terragrunt(live.unit("second", block + FROM_FIRST))
    second.dependencies["first"].apply()
    assert second.plan().variables["content"] == "prod!"
    with pytest.raises(UsageError, match=r"needs both prod\.hcl and terragrunt\.hcl in .*first"):
        one_tf.terragrunt(live.unit("both", block + 'dependency "default" { config_path = "../first" }'))


def test_an_autoinclude_can_depend_on_a_whole_stack_that_is_not_generated_yet(one_tf, live):
    source = 'terraform { source = "${find_in_parent_folders("modules")}//file" }\n'
    autoinclude = dependency("prod") + "inputs = { content = dependency.prod.outputs.first.content }\n"
    live.write(
        {
            "units/first/terragrunt.hcl": f'include "root" {{ path = find_in_parent_folders("root.hcl") }}\n{source}',
            "prod/terragrunt.stack.hcl": 'unit "first" {\nsource = "../units/first"\npath = "first"\n}\n',
            "app/terragrunt.autoinclude.hcl": autoinclude,
        }
    )
    # Terragrunt 1.0 has both as an experiment.
    app = one_tf.terragrunt(live.unit("app"), env={"TG_EXPERIMENT": "stack-dependencies"})
    app.dependencies["prod/first"].apply(vars={"content": "from the stack"})
    assert app.plan().variables["content"] == "from the stack"
