import pytest

from pytest_tfharness import Harness, OutputUnavailable, StateUnreadable, TerraformError, UsageError
from tests.stack_texts import FILE, PET


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a stack"),
        ({"source": "../casse"}, r'no stack "../casse"(?s:.*)Did you mean "../cases"'),
        ({"source": __file__}, "Give the folder that holds it"),
        ({"source": PET}, "Pass inline configuration as hcl="),
        ({"source": "."}, "no .*configuration"),
        ({"hcl": 'resource "a" "b" {\n  x = = 1\n}'}, r"(?<!/)main\.tf:2"),
        ({"hcl": PET, "vars": {"lenght": 1}}, r'no variable "lenght"(?s:.*)Did you mean "length"\? \(main.tf:2\)'),
        ({"hcl": PET, "vars": {"length": object()}}, 'cannot pass "length"'),
        ({"hcl": PET, "vars": ["length"]}, "vars= takes a mapping"),
        ({"hcl": PET, "var_files": ["nope.tfvars"]}, 'no variables file "nope.tfvars"'),
        ({"hcl": PET, "env": {"A": 1.5}}, "must be text"),
        ({"hcl": PET, "backend": "kept"}, 'Did you mean "keep"'),
        ({"hcl": PET, "backend": {"bucket": "b"}}, "declares no backend"),
        ({"hcl": PET, "needs": ["net"]}, "needs= takes workspaces"),
    ],
)
def test_a_bad_workspace_is_refused(tf, arguments, message):
    with pytest.raises(UsageError, match=message):
        tf.workspace(**arguments)


def test_bad_arguments_to_a_command_are_refused(tf):
    ws = tf.workspace(hcl=PET)
    with pytest.raises(TypeError, match="target"):
        ws.apply(target="random_pet.name")
    with pytest.raises(UsageError, match='Did you mean "length"'):
        ws.plan(vars={"lenght": 1})
    with pytest.raises(UsageError, match="not a duration"):
        ws.apply(timeout="soon")
    with pytest.raises(UsageError, match="one word each"):
        ws.run("state list")
    with pytest.raises(UsageError, match="regular expression"):
        ws.apply(retry="(")
    assert len(ws.state) == 0


def test_a_wrong_address_or_attribute_suggests_the_nearest(tf):
    ws = tf.workspace(hcl=PET)
    plan = ws.plan()
    ws.apply(plan)
    for look_up, nearest in [
        (lambda: ws.state["random_pet.nam"], "random_pet.name"),
        (lambda: ws.state["random_pet.name"]["lenght"], "length"),
        (lambda: plan["random_pets.name"], "random_pet.name"),
        (lambda: plan["random_pet.name"].after["seperator"], "separator"),
    ]:
        with pytest.raises(KeyError, match=f'Did you mean "{nearest}"'):
            look_up()


@pytest.mark.parametrize(
    ("content", "why"), [("", "is empty"), ('{"version": 4, "se', "is torn"), ("[]", "not a state")]
)
def test_a_damaged_state_is_never_read_as_an_empty_one(tf, tmp_path, content, why):
    with tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}) as ws:
        ws.apply()
        (ws.path / "terraform.tfstate").write_text(content)
        for use in (lambda: ws.state, ws.plan, ws.apply):
            with pytest.raises(StateUnreadable, match=why):
                use()
        with pytest.raises(OutputUnavailable) as unavailable:
            dict(ws.outputs)
        assert unavailable.value.reason == "state-unreadable"
    assert not (tmp_path / "made").exists()


def test_a_workspace_cannot_be_used_after_its_block(tf):
    with tf.workspace(hcl=PET) as ws:
        ws.apply()
    assert len(ws.state) == 0
    with pytest.raises(UsageError, match="has been torn down"):
        ws.apply()


@pytest.mark.parametrize(
    ("says", "message"),
    [
        ("Terraform v1.2.9", "too old: 1.3 or later"),
        ("OpenTofu v1.8.0", "too old: 1.9"),
        ("hello", "neither Terraform"),
    ],
)
def test_an_unfit_engine_is_refused(tmp_path, says, message):
    engine = tmp_path / "engine"
    engine.write_text(f"#!/bin/sh\necho '{says}'\n")
    engine.chmod(0o755)
    with pytest.raises(UsageError, match=message):
        Harness(engine=engine)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (None, "tfharness install terraform"),
        ("terafrom", 'Did you mean "terraform"'),
        ("tofu@1.9.9", "install tofu@1.9.9"),
    ],
)
def test_a_missing_engine_says_how_to_get_one(tmp_path, monkeypatch, spec, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("TFH_HOME", str(tmp_path))
    with pytest.raises(UsageError, match=message):
        Harness(engine=spec)


def test_a_variables_file_that_does_not_parse_fails_the_plan_whatever_the_exit_code(tf, tmp_path):
    (tmp_path / "broken.tfvars").write_text("\nlength = 3 4")
    with pytest.raises(TerraformError, match=f"at {tmp_path}/broken.tfvars:2") as failed:
        tf.workspace(hcl=PET, var_files=tmp_path / "broken.tfvars").plan()
    assert "exit 0" not in str(failed.value)


@pytest.mark.alternate
def test_a_missing_variable_gets_advice_that_fits_a_test(tf):
    with pytest.raises(TerraformError, match="In a test, give a variable in vars="):
        tf.workspace(hcl='variable "needed" {}').plan()


def test_a_value_that_fails_a_validation_is_reported_at_the_rule(tf, tmp_path):
    (tmp_path / "main.tf").write_text(FILE)
    (error,) = tf.workspace(tmp_path, vars={"path": "x", "content": "forbidden"}).plan(check=False).result.errors
    # OpenTofu itself points at the variable.
    line = 7 if tf.engine.name == "terraform" else 5
    assert (error.address, error.file, error.line) == ("var.content", str(tmp_path / "main.tf"), line)


def test_an_empty_list_of_targets_does_not_mean_the_whole_stack(one_tf):
    with one_tf.workspace(hcl='resource "terraform_data" "it" {}') as ws:
        for command in (ws.plan, ws.apply, ws.destroy, ws.start_plan, ws.start_apply, ws.start_destroy):
            for nothing in ([], set(), iter([])):
                with pytest.raises(UsageError, match="targets= is empty"):
                    command(targets=nothing)
        with pytest.raises(UsageError, match="empty list of files"):
            ws.test([])
        assert ws.plan(targets=()).actions == {"terraform_data.it": "create"}
