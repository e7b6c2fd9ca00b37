"""Terragrunt's units under a mock."""

import pytest

from pytest_tfharness import Harness, TerraformError, UsageError
from tests import tools
from tests.features.terragrunt.live import Live, dependency
from tests.features.terragrunt.test_units import FROM_FIRST


@pytest.fixture
def live(tmp_path):
    return Live(tmp_path)


def test_units_that_a_stack_file_generates_work_with_a_mock(tf, live):
    source = 'terraform { source = "${find_in_parent_folders("modules")}//file" }\n'
    unit = f'include "root" {{ path = find_in_parent_folders("root.hcl") }}\n{source}'
    stack = 'unit "%s" {\nsource = "../units/%s"\npath = "%s"\nvalues = { word = "hello" }\n}\n'
    live.write(
        {
            "units/first/terragrunt.hcl": unit + "inputs = { content = values.word }",
            "units/second/terragrunt.hcl": unit + dependency("first") + FROM_FIRST,
            "prod/terragrunt.stack.hcl": "".join(stack % (name, name, name) for name in ("first", "second")),
        }
    )
    second = tf.terragrunt(live.folder / "prod/.terragrunt-stack/second", mock="local")
    tf.apply_all(second)
    assert (second.outputs["content"], second.dependencies["first"].mocked, live.made) == ("hello!", {"local"}, {})
    assert [path.name for path in (live.folder / "prod").iterdir()] == ["terragrunt.stack.hcl"]
    with pytest.raises(UsageError, match=r'generates no unit "secnd"'):
        tf.terragrunt(live.folder / "prod/secnd")


def test_a_mock_that_the_unit_does_not_use_leaves_its_hooks_the_engine(live, tmp_path):
    asking = live.hook("after", "ask", "apply", then=f"$TG_CTX_TF_PATH output -raw content > {tmp_path}/said")
    elsewhere = live.hook("before", "elsewhere", "plan", then="$TG_CTX_TF_PATH -chdir=other plan")
    with Harness(engine=tools.TERRAFORM, mock=["aws"]) as harness:
        ws = harness.terragrunt(live.unit("it", terraform=asking + elsewhere))
        ws.apply()
        assert (tmp_path / "said").read_text() == "made"
        with pytest.raises(TerraformError, match="these are to be mocked: aws"):
            ws.plan()


def test_under_a_mock_a_hook_can_format_but_not_reach_the_provider(one_tf, live, tmp_path):
    script = f"$TG_CTX_TF_PATH fmt && touch {tmp_path}/formatted && $TG_CTX_TF_PATH apply -auto-approve"
    ws = one_tf.terragrunt(live.unit("it", terraform=live.hook("before", "own", "init", then=script)), mock="local")
    with pytest.raises(TerraformError, match=r"does not run `apply` .*: the workspace mocks \S+/hashicorp/local"):
        ws.plan()
    assert ((tmp_path / "formatted").exists(), live.made) == (True, {})
