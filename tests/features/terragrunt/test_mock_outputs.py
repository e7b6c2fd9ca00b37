"""Mock outputs serve plans as they do under plain Terragrunt, and never reach an apply."""

import json

import pytest

from pytest_tfharness import OutputUnavailable, UsageError
from pytest_tfharness.features.terragrunt.mock_outputs import (
    Consulted,
    Evaluation,
    find_mock_use,
    with_optional_merging,
)
from tests.features.terragrunt.live import dependency
from tests.features.terragrunt.test_units import FROM_FIRST

SHALLOW = 'mock_outputs = { other = "mock" }\nmock_outputs_merge_strategy_with_state = "shallow"\n'
OTHER = 'try(dependency.first.outputs.other, "none")'


def test_mock_outputs_serve_plans_only(one_tf, live):
    live.unit("first")
    generated = 'generate "it" {\npath = "it.tf"\nif_exists = "skip"\n'
    generated += 'contents = "output \\"generated\\" { value = \\"${dependency.first.outputs.content}\\" }"\n}\n'
    mocked = dependency("first", 'mock_outputs = { content = "mock" }')
    second = one_tf.terragrunt(live.unit("second", mocked + generated + FROM_FIRST))
    plan = second.plan()
    assert plan["local_file.it"].after["content"] == "mock!"
    with pytest.raises(UsageError, match='was made with a mock for "content" of its dependency "first"'):
        second.apply(plan)
    with pytest.raises(OutputUnavailable, match=r'its dependency "first", and it is not applied\. Its mock_outputs'):
        second.apply()
    assert live.made == {}
    one_tf.apply_all(second)
    assert (live.made, second.outputs["generated"]) == ({"first": "made", "second": "made!"}, "made")


def test_a_merged_mock_stops_only_an_apply_that_it_would_change(one_tf, live):
    def unit(name, settings, content, hooks=""):
        inputs = f"inputs = {{ content = {content}, unused = uuid() }}"
        return one_tf.terragrunt(live.unit(name, dependency("first", settings) + inputs, hooks))

    live.write({"modules/file/ids.tf": 'output "ids" { value = { web = "real" } }'})
    one_tf.terragrunt(live.unit("first")).apply()
    with pytest.raises(OutputUnavailable, match=r'(?s)would get a mock for "other".*They change inputs\.content\.'):
        unit("used", SHALLOW, OTHER, live.hook("before", "early", "apply")).apply()
    deep = 'mock_outputs = { ids = { batch = "mock" } }\nmock_outputs_merge_strategy_with_state = "deep_map_only"'
    nested = unit("nested", deep, "dependency.first.outputs.ids.batch")
    with pytest.raises(OutputUnavailable, match=rf'(?s)says:\s+\W*{live.folder}/nested/terragrunt.hcl:\d.*"batch"'):
        nested.apply()
    unit("for-plans", f'{SHALLOW}mock_outputs_allowed_terraform_commands = ["plan"]', OTHER).apply()
    unused = unit("unused", SHALLOW, "dependency.first.outputs.content")
    unused.apply(unused.plan())
    assert (live.made, live.logged) == ({"first": "made", "for-plans": "none", "unused": "made"}, [])


def test_a_merge_strategy_outside_the_copy_stops_an_apply(one_tf, live, tmp_path):
    (tmp_path / "outside").write_text(dependency("first", SHALLOW))
    one_tf.terragrunt(live.unit("first")).apply()
    rest = f'include "outside" {{ path = "{tmp_path}/outside" }}\ninputs = {{ content = {OTHER} }}'
    with pytest.raises(OutputUnavailable, match="It cannot be switched off"):
        one_tf.terragrunt(live.unit("second", rest)).apply()


def test_a_dependency_in_a_file_that_the_unit_reads_has_its_mocks_and_is_in_the_graph(one_tf, live):
    live.unit("first")
    blocks = dependency("first", 'mock_outputs = { content = "mock" }') + dependency("absent", "enabled = false")
    live.write({"second/needs.hcl": blocks})
    reading = 'locals { needs = read_terragrunt_config("needs.hcl") }\n'
    second = one_tf.terragrunt(live.unit("second", reading + FROM_FIRST.replace("${", "${local.needs.")))
    assert second.plan().variables["content"] == "mock!"
    one_tf.apply_all(second)
    assert live.made == {"first": "made", "second": "made!"}


@pytest.mark.parametrize(
    ("without", "again", "evidence"),
    [
        (Evaluation({"a": "1", "b": "1"}), None, None),
        (Evaluation({"a": "2", "b": "1"}), Evaluation({"a": "3", "b": "1"}), None),
        (Evaluation({"a": "2", "b": "2"}), Evaluation({"a": "3", "b": "1"}), "They change b."),
        (Evaluation({"a": "1"}), Evaluation({"a": "1", "b": "1"}), "They change b."),
        (Evaluation({"a": "2", "b": "1"}), Evaluation(problem="flaky"), "They change a."),
        (Evaluation(problem="no such output"), None, "Terragrunt says:\n  no such output"),
        (Evaluation({"a": "1", "b": "1"}, merging=["db"]), None, "It cannot be switched off"),
    ],
)
def test_a_mock_is_used_if_the_unit_differs_without_it(without, again, evidence):
    as_written = Evaluation({"a": "1", "b": "1"}, {"db": ["id", "port"]})
    use = find_mock_use(as_written, {False: without, True: again}.get, [Consulted("../db", "db", ["id"])])
    assert (use and (use.what, evidence in use.evidence)) == (evidence and ('"port" of its dependency "db"', True))


def test_each_way_to_write_a_merge_strategy_gets_the_switch():
    off = 'get_env("TFH_WITHOUT_MOCK_OUTPUTS", "") != "" ? '
    text = 'dependency "a" { mock_outputs_merge_with_state = %strue }\n# mock_outputs_merge_with_state = true\n'
    text += "\tmock_outputs_merge_strategy_with_state=%s(\nlocal.it\n)\n"
    changed = with_optional_merging((text % ("", "")).encode(), is_json=False)
    assert changed.decode() == text % (f"{off}false : ", f'{off}"no_merge" : ')
    settings = {"mock_outputs_merge_with_state": True, "mock_outputs_merge_strategy_with_state": "shallow"}
    changed = with_optional_merging(json.dumps(settings).encode(), is_json=True)
    assert list(json.loads(changed).values()) == [f"${{{off}false : true}}", f'${{{off}"no_merge" : "shallow"}}']
