"""The `tf_defaults` fixture, overridden as users would."""

import pytest

from tests.project import passed

STACK = '''
STACK = """
variable "region" { default = "none" }
variable "tags" { default = {} }
resource "terraform_data" "it" { input = var.region }
output "region" { value = var.region }
"""
'''


@pytest.mark.alternate
def test_every_workspace_gets_the_defaults_and_its_own_arguments_win(project):
    project.write(
        {
            "conftest.py": """
            import pytest

            @pytest.fixture(scope="session")
            def tf_defaults():
                return {
                    "vars": {"region": "north", "tags": {"team": "a"}, "of_another_stack": 1, "droped": 1},
                    "env": {"TF_VAR_from_env": "default", "TF_VAR_dropped": "default"},
                }
            """,
            "own.tfvars": 'region = "from-file"',
            "later/main.tf": 'variable "of_another_stack" {}',
            "test_it.py": STACK
            + '''
import pytest

ENV = """
variable "from_env" {}
variable "dropped" { default = "unset" }
"""

@pytest.fixture(scope="module")
def of_fixture(tf):
    return tf.workspace(hcl=STACK)

def test_vars(tf, of_fixture):
    ws = tf.workspace(hcl=STACK)
    assert ws.plan().variables == {"region": "north", "tags": {"team": "a"}}
    ws.vars["tags"]["team"] = "changed"
    assert of_fixture.vars == tf.workspace(hcl=STACK).vars == {"region": "north", "tags": {"team": "a"}}
    assert tf.workspace(hcl=STACK, vars={"region": "own"}).vars["region"] == "own"
    assert tf.workspace(hcl=STACK, var_files="own.tfvars").plan().outputs["region"] == "from-file"
    assert tf.shared("one", hcl=STACK).outputs["region"] == "north"
    ws.use_source("later")
    assert ws.vars == {"of_another_stack": 1}

def test_a_default_gives_way_to_an_edited_file_and_to_the_test(tf):
    def region(ws, text):
        (ws.path / "it.tfvars").write_text(text)
        return ws.plan().variables["region"]

    ws = tf.workspace(hcl=STACK, files={"it.tfvars": ""}, var_files="it.tfvars")
    assert [region(ws, 'region = "edited"'), region(ws, "")] == ["edited", "north"]
    assert region(ws.twin(), 'region = "edited"') == "edited"
    ws.vars["region"] = "north"
    assert region(ws, 'region = "edited"') == "north"
    del ws.vars["region"]
    assert [region(ws, ""), region(ws.twin(), "")] == ["none", "none"]

def test_env(tf):
    ws = tf.workspace(hcl=ENV, env={"TF_VAR_dropped": None})
    assert ws.plan().variables == {"from_env": "default", "dropped": "unset"}
''',
        }
    )
    result = project.pytest()
    passed(result, 3)
    assert 'tf_defaults sets "droped", which stack "stack-2" does not declare.' in result.stdout


@pytest.mark.compat
def test_overrides_can_nest_have_any_scope_and_be_made_from_a_stack(one_project):
    one_project.write(
        {
            "stacks.py": STACK,
            "conftest.py": """
            import pytest
            from stacks import STACK

            @pytest.fixture(scope="session")
            def base(tf):
                return tf.shared("base", hcl=STACK, vars={"region": "of-base"})

            @pytest.fixture(scope="session")
            def tf_defaults(base):
                return {"vars": {"region": base.ref("region")}}
            """,
            "a/conftest.py": """
            import pytest

            @pytest.fixture
            def tf_defaults(tf_defaults, request):
                return {"vars": {**tf_defaults["vars"], "tags": {"test": request.node.name}}}
            """,
            "a/test_a.py": """
            import pytest
            from pytest_tfharness import UsageError
            from stacks import STACK

            def test_first(tf):
                assert tf.workspace(hcl=STACK).plan().variables == {"region": "of-base", "tags": {"test": "test_first"}}
                tf.shared("tagged", hcl=STACK)
                tf.shared("plain", hcl='output "a" { value = 1 }')

            def test_second(tf):
                tf.shared("plain", hcl='output "a" { value = 1 }')
                with pytest.raises(UsageError, match="test_first, with different vars from tf_defaults"):
                    tf.shared("tagged", hcl=STACK)
            """,
            "b/test_b.py": """
            from stacks import STACK

            def test_elsewhere(tf):
                assert list(tf.workspace(hcl=STACK).vars) == ["region"]
            """,
        }
    )
    passed(one_project.pytest(), 3)


def test_a_bad_override_is_explained(one_project):
    one_project.write(
        {
            "test_it.py": """
            import pytest

            @pytest.fixture(params=[None, {"var": {}}, {"env": ["A=1"]}])
            def tf_defaults(request):
                return request.param

            def test_it(tf, tf_defaults):
                pass
            """
        }
    )
    said = one_project.pytest().stdout
    assert "3 errors" in said
    assert "the tf_defaults fixture must give a dict, not NoneType" in said
    assert 'cannot give "var".' in said
    assert 'Did you mean "vars"?' in said
    assert "in tf_defaults, env= takes a mapping, not a list" in said
