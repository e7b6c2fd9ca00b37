import pytest

from pytest_tfharness import UsageError
from pytest_tfharness.engine.command import CommandSpec


def parse(line, **env):
    return CommandSpec.parse(line.split(), env)


@pytest.mark.parametrize(
    "spec",
    [
        parse("apply -target=a.b"),
        parse("apply --target a.b"),
        parse("apply -exclude-file list"),
        parse("apply -refresh-only=true"),
        parse("apply -state-out=elsewhere"),
        parse("apply", TF_CLI_ARGS="-target='a.b[\"x y\"]'"),
        parse("apply", TF_CLI_ARGS_apply="-target a.b"),
        parse("apply unknown.plan"),
        parse("apply ours.plan").of_saved_plan(parse("plan -target=a.b")),
    ],
)
def test_a_narrowed_apply_is_not_whole(spec):
    assert not spec.whole


@pytest.mark.parametrize(
    "spec",
    [
        parse("apply -refresh-only=false"),
        parse("apply -var -target=a.b"),
        parse("apply -lock-timeout 5s"),
        parse("apply", TF_CLI_ARGS_plan="-target=a.b"),
        parse("apply -refresh-only=false", TF_CLI_ARGS="-refresh-only"),
        parse("apply ours.plan").of_saved_plan(parse("plan")),
    ],
)
def test_a_flag_that_only_looks_narrowing_leaves_it_whole(spec):
    assert spec.whole


def test_a_destroy_is_one_however_it_is_spelt():
    saved = parse("apply ours.plan").of_saved_plan(parse("plan --destroy"))
    assert all(
        s.destroys for s in (parse("destroy"), parse("apply -destroy"), parse("apply", TF_CLI_ARGS="-destroy"), saved)
    )
    assert not parse("apply -destroy=false").destroys


def test_an_unknown_command_is_assumed_to_create_and_help_is_not():
    assert parse("teleport").provisions
    assert not parse("apply -help").changes_state


def test_our_flags_go_before_the_operands():
    assert parse("state rm a.b").argv(["-x"]) == ["state", "rm", "-x", "a.b"]


def test_an_unclosed_quote_in_the_environment_is_named():
    with pytest.raises(UsageError, match="TF_CLI_ARGS_state_rm cannot be split"):
        parse("state rm a.b", TF_CLI_ARGS_state_rm="'")
