"""What Terragrunt gives a unit's commands: inputs, arguments, hooks and dependencies."""

import pytest

from pytest_tfharness import CommandTimeout, Harness, OutputUnavailable, TerraformError, UsageError
from pytest_tfharness.features.terragrunt.reading import fetching_part
from tests import tools
from tests.features.terragrunt.live import dependency

FROM_FIRST = 'inputs = { content = "${dependency.first.outputs.content}!" }'


def test_hooks_run_in_their_order_around_each_command_and_the_teardown(tf, live):
    hooks = [
        live.hook("after", "fetched", "init-from-module"),
        live.hook("before", "b1", "plan", "apply", "destroy"),
        live.hook("before", "b2", "apply"),
        live.hook("after", "a1", "init", "apply", "destroy"),
    ]
    with tf.terragrunt(live.unit("it", terraform="".join(hooks))) as ws:
        ws.apply(ws.plan())
    assert live.logged == [
        *("fetched init-from-module", "a1 init", "b1 plan"),
        *("b1 apply", "b2 apply", "a1 apply it"),
        *("b1 destroy it", "a1 destroy"),
    ]


def test_each_source_of_a_value_has_its_place_and_teardown_repeats_the_applys(tf, live):
    names = ("input", "auto", "extra", "given")
    module = "".join(f'variable "{name}" {{}}\noutput "{name}" {{ value = var.{name} }}\n' for name in names)
    module += 'variable "only_in_apply" {}\nvariable "none" { default = 1 }\noutput "none" { value = var.none }\n'
    extra = 'extra_arguments "it" {\ncommands = ["plan", "apply"]\narguments = ["-var", "only_in_apply=x y"]\n'
    extra += 'required_var_files = ["${get_terragrunt_dir()}/extra.tfvars"]\nenv_vars = { TF_WORKSPACE = "blue" }\n}'
    unit = live.unit("it", "inputs = { none = null, " + ", ".join(f'{name} = "input"' for name in names) + " }", extra)
    live.write(
        {
            "modules/file/more.tf": module + 'output "named" { value = terraform.workspace }',
            "it/terraform.tfvars": "".join(f'{name} = "auto"\n' for name in names[1:]),
            "it/extra.tfvars": "".join(f'{name} = "extra"\n' for name in names[2:]),
        }
    )
    with tf.terragrunt(unit, vars={"given": "given"}) as ws:
        ws.apply(ws.plan())
        assert dict(ws.outputs) == {**{name: name for name in names}, "none": None, "named": "blue", "content": "made"}
    assert live.made == {}


@pytest.mark.parametrize("setting", ['arguments = ["-state", "%s"]', 'env_vars = { TF_CLI_ARGS = "-state-out=%s" }'])
def test_extra_arguments_cannot_lead_to_another_state(one_tf, live, tmp_path, setting):
    extra = f'extra_arguments "it" {{\ncommands = ["apply", "destroy"]\n{setting % (tmp_path / "real.tfstate")}\n}}'
    ws = one_tf.terragrunt(live.unit("it", terraform=extra))
    ws.apply()
    assert (list(ws.state), (tmp_path / "real.tfstate").exists()) == (["local_file.it"], False)


def test_a_hook_finds_the_plan_where_the_unit_has_it_saved(one_tf, live):
    extra = 'extra_arguments "it" {\ncommands = ["plan"]\narguments = ["-out=tfplan"]\n}\n'
    reading = live.hook("after", "policy", "plan", then="$TG_CTX_TF_PATH show -json tfplan | grep local_file.it")
    assert one_tf.terragrunt(live.unit("it", terraform=extra + reading)).plan().actions == {"local_file.it": "create"}


def test_dependencies_without_mocks_are_applied_first_and_destroyed_last(live):
    gone = live.hook("after", "gone", "destroy")
    live.unit("zeroth", terraform=gone)
    live.unit("first", 'dependencies { paths = ["../zeroth"] }', gone)
    generated = 'generate "it" {\npath = "it.tf"\nif_exists = "skip"\n'
    generated += 'contents = "output \\"generated\\" { value = \\"${dependency.first.outputs.content}\\" }"\n}\n'
    reading = live.hook("before", "${dependency.first.outputs.content}", "destroy").replace('_hook "${', '_hook "{')
    absent = dependency("absent", "enabled = false")
    with Harness(engine=tools.TERRAFORM) as own:
        first = own.terragrunt(live.folder / "first", vars={"content": "mine"})
        second = own.terragrunt(live.unit("second", dependency("first") + absent + generated + FROM_FIRST, reading))
        assert second.dependencies == {"first": first}
        with pytest.raises(OutputUnavailable, match="it is not applied"):
            second.plan()
        assert [ws.name for ws in own.apply_all(second)] == ["zeroth", "first", "second"]
        assert (second.outputs["content"], second.outputs["generated"]) == ("mine!", "mine")
    assert live.logged == ["mine destroy first second zeroth", "gone destroy zeroth", "gone destroy"]


def test_an_output_with_no_mock_can_be_an_operand(one_tf, live):
    live.write({"modules/file/more.tf": 'output "db" { value = { port = 80 } }\noutput "on" { value = true }'})
    live.write({"modules/file/zones.tf": 'output "zones" { value = ["a", "b"] }'})
    live.unit("first")
    inputs = """
    inputs = {
      content = dependency.first.outputs["db"].port + 1
      name    = "${!dependency.first.outputs.on}-${join("", dependency.first.outputs.zones)}"
    }"""
    hook = live.hook("before", "port", "apply", then="test ${dependency.first.outputs.on && true} = true")
    hook += live.hook("before", "zones", "apply", then="test ${dependency.first.outputs.zones[1]} = b")
    inputs += '\ngenerate "it" {\npath = "it.tf"\nif_exists = "skip"\ncontents = <<EOT\n'
    inputs += 'output "port" { value = ${dependency.first.outputs.db.port} }\nEOT\n}'
    second = one_tf.terragrunt(live.unit("second", dependency("first") + inputs, hook))
    one_tf.apply_all(second)
    assert (live.made, second.outputs["port"]) == ({"first": "made", "false-ab": "81"}, 80)


def test_a_unit_can_generate_all_of_its_code_and_use_an_experiment(one_tf, live):
    code = 'variable "it" { type = any }\nvariable "mine" {}\noutput "it" { value = [var.it, var.mine] }'
    generated = f'generate "main" {{\npath = "main.tf"\nif_exists = "skip"\ncontents = <<EOT\n{code}\nEOT\n}}\n'
    live.write({"own/terragrunt.hcl": generated + "inputs = { it = deep_merge({ a = 1 }, { b = 2 }) }"})
    ws = one_tf.terragrunt(live.folder / "own", vars={"mine": "x"}, env={"TG_EXPERIMENT": "deep-merge"})
    ws.apply()
    assert ws.outputs["it"] == [{"a": 1, "b": 2}, "x"]
    live.write({"empty/terragrunt.hcl": ""})
    with pytest.raises(UsageError, match=r'unit "empty" .* has no code'):
        one_tf.terragrunt(live.folder / "empty")


def test_a_source_is_fetched_with_every_setting_and_not_linked_to_the_users_store():
    given = {"source": "tfr:///a/b/c", "version": "~> 1", "mutable": None, "extra_arguments": {"it": {}}}
    fetching = fetching_part({"terraform": given}, [])["terraform"]
    assert fetching == {"source": "tfr:///a/b/c", "version": "~> 1", "mutable": True}


def test_a_unit_with_no_source_runs_its_own_files_and_can_check_an_import(one_tf, live):
    module = 'variable "size" {}\nresource "random_id" "it" { byte_length = var.size }\n'
    live.write({"own/main.tf": module, "own/terragrunt.hcl": "inputs = { size = 3 }", "own/terraform.tfstate": "real"})
    ws = one_tf.terragrunt(live.folder / "own")
    ws.apply()
    ws.assert_importable("random_id.it")
    assert ws.state["random_id.it"]["byte_length"] == 3


@pytest.mark.parametrize(("kind", "made"), [("before", {}), ("after", {"after": "made"})])
def test_a_failed_hook_fails_the_command_by_name(one_tf, live, kind, made):
    unit = live.unit(kind, terraform=live.hook(kind, "lint", "apply", then="echo no good >&2; exit 3"))
    with one_tf.terragrunt(unit) as ws:
        with pytest.raises(TerraformError, match=rf'(?s)stack "{kind}" failed.*Hook "lint".*exit code 3.*no good'):
            ws.apply()
        assert live.made == made
    assert live.made == {}


def test_an_engines_error_names_the_users_file_and_reaches_the_error_hook(one_tf, live):
    live.write({"modules/file/bad.tf": '\noutput "bad" { value = tonumber(var.name) }'})
    hooks = [
        live.hook("error", "matched", "plan", more='on_errors = [".*Invalid function argument.*"]'),
        live.hook("after", "only-on-success", "plan"),
    ]
    (error,) = one_tf.terragrunt(live.unit("it", terraform="".join(hooks))).plan(check=False).result.errors
    assert (error.file, error.line, live.logged) == (str(live.folder / "modules/file/bad.tf"), 2, ["matched plan"])


def test_a_syntax_error_in_the_module_names_the_users_file(one_tf, live):
    live.write({"modules/file/bad.tf": '\nresource "terraform_data" "it" {{'})
    with pytest.raises(UsageError, match=f"^{live.folder}/modules/file/bad.tf:2: invalid HCL"):
        one_tf.terragrunt(live.unit("it"))


def test_a_hook_can_run_the_engine_on_the_workspaces_state(one_tf, live, tmp_path):
    asking = live.hook("after", "ask", "apply", then=f"$TG_CTX_TF_PATH output -raw content > {tmp_path}/said")
    one_tf.terragrunt(live.unit("it", terraform=asking)).apply()
    assert (tmp_path / "said").read_text() == "made"


def test_a_time_limit_stops_a_hook(one_tf, live):
    ws = one_tf.terragrunt(live.unit("it", terraform=live.hook("before", "slow", "plan", then="tail -f /dev/null")))
    with pytest.raises(CommandTimeout, match="timed out"):
        ws.plan(timeout=2)


def test_inputs_that_could_not_be_read_at_first_still_fail_and_are_masked(one_tf, live):
    failing = 'variable "key" { sensitive = true }\noutput "bad" { value = tonumber(nonsensitive(var.key)) }'
    live.write({"modules/file/bad.tf": failing})
    first = one_tf.terragrunt(live.unit("first", 'inputs = { key = "123456789", content = "[80]" }'))
    first.apply()
    inputs = dependency("first")
    inputs += 'inputs = { key = "key-${uuid()}", content = jsondecode(dependency.first.outputs.content)%s + 1 }'
    with pytest.raises(TerraformError, match="Unsupported attribute"):
        one_tf.terragrunt(live.unit("wrong", inputs % ".absent")).plan()
    with pytest.raises(TerraformError, match="cannot convert") as failed:
        one_tf.terragrunt(live.unit("it", inputs % "[0]")).plan()
    assert "key-" not in str(failed.value)


def test_an_input_to_a_sensitive_variable_is_masked(one_tf, live):
    failing = 'variable "key" { sensitive = true }\noutput "bad" { value = tonumber(nonsensitive(var.key)) }'
    live.write({"modules/file/bad.tf": failing})
    with pytest.raises(TerraformError, match="cannot convert") as failed:
        one_tf.terragrunt(live.unit("it", 'inputs = { key = "key-${uuid()}" }')).plan()
    assert "key-" not in str(failed.value)


@pytest.mark.parametrize(
    ("units", "message"),
    [
        ({"it": dependency("absent")}, r'(?s)unit "it".*live/absent'),
        ({"it": dependency("other"), "other": dependency("it")}, 'cycle: "it" -> "other" -> "it"'),
        ({"it": 'dependencies { paths = ["../it"] }'}, 'cycle: "it" -> "it"'),
        ({"it": "locals { a = absent() }"}, r'(?s)unit "it".*live/it/terragrunt.hcl line 6'),
        ({"it": 'download_dir = "/nonexistent"'}, 'download_dir of unit "it" is outside its copy'),
        ({"it/below": ""}, "has no terragrunt.hcl.\n  These subfolders have one: below"),
        ({"it2": ""}, 'Did you mean ".*it2"'),
    ],
)
def test_a_unit_that_cannot_be_read_is_refused_with_the_cause(live, units, message):
    for name, rest in units.items():
        live.unit(name, rest)
    # In a harness that has had a unit of this name, it would get another.
    with Harness(engine=tools.TERRAFORM) as own, pytest.raises(UsageError, match=message):
        own.terragrunt(live.folder / "it")


def test_other_mistakes_say_what_to_do(one_tf, live):
    unit = live.unit("it")
    with pytest.raises(UsageError, match=r"use tf\.terragrunt\(\)"):
        one_tf.workspace(unit)
    with pytest.raises(UsageError, match='uses no provider "aws" to mock'):
        one_tf.terragrunt(unit, mock="aws")
    with pytest.raises(UsageError, match=r'declares no variable "nme"\.\n  Did you mean "name"'):
        one_tf.terragrunt(unit, vars={"nme": "x"})
    with pytest.raises(UsageError, match=r"twin\(\) cannot be used"):
        one_tf.terragrunt(unit).twin()
