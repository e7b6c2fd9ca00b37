"""An `exclude` block keeps a unit out of a graph's commands, and not out of its teardown."""

import json

import pytest

from pytest_tfharness.config.files import parse
from pytest_tfharness.features.terragrunt.exclusion import Exclusion, allow_destroy
from tests.config.folders import write


def exclude(action, more="", condition="true"):
    return f'exclude {{\nif = {condition}\nactions = ["{action}"]\n{more}\n}}\n'


def after(*names):
    return f"dependencies {{ paths = {json.dumps([f'../{name}' for name in names])} }}\n"


def test_a_graph_passes_over_an_excluded_unit_and_teardown_does_not(one_tf, live):
    live.unit("its-own")
    flag = 'feature "wanted" { default = false }\n'
    live.unit("off", flag + after("its-own") + exclude("all", "exclude_dependencies = true", "!feature.wanted.value"))
    live.write({"guard.hcl": exclude("destroy", "no_run = true")})
    guarded = 'include "guard" { path = "../guard.hcl" }\n' + after("off")
    with one_tf.terragrunt(live.unit("app", guarded, live.hook("after", "gone", "destroy"))) as app:
        assert (list(one_tf.apply_all(app)), live.made) == ([app], {"app": "made"})
    assert (live.made, live.logged) == ({}, ["gone destroy"])


@pytest.mark.parametrize(
    ("actions", "covered"),
    [([], []), (["all"], ["plan", "apply"]), (["all_except_output"], ["plan", "apply"]), (["Plan", "init"], ["plan"])],
)
def test_the_actions_say_which_commands_are_excluded(actions, covered):
    assert list(filter(Exclusion(actions).covers, ["plan", "apply"])) == covered


def test_both_protections_are_lifted_in_each_file_that_can_have_the_last_word(tmp_path):
    guards = f"prevent_destroy = (\ntrue\n)\n{exclude('destroy')}inputs = {{}}"
    own = json.dumps({"prevent_destroy": True, "inputs": {}})
    write(tmp_path, {"terragrunt.hcl.json": own, "terragrunt.autoinclude.hcl": guards})
    for _ in range(2):
        allow_destroy(tmp_path / "terragrunt.hcl.json")
    file = tmp_path / "terragrunt.autoinclude.hcl"
    body = parse(file.read_bytes(), file).body
    conditions = [block.value("if") for block in body.blocks]
    assert (body.value("prevent_destroy"), conditions, body.value("inputs")) == (False, [False], {})
    lifted = {"prevent_destroy": False, "inputs": {}, "exclude": {"if": False, "actions": []}}
    assert json.loads((tmp_path / "terragrunt.hcl.json").read_text()) == lifted
