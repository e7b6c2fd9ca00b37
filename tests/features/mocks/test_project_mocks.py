"""No flag, fixture or helper costs a test the mock that its project or its run has asked for."""

import pytest

from tests.project import passed

STACK = """
import pytest
from pytest_tfharness import Harness, UsageError

HCL = 'data "http" "it" { url = "%s" }'
"""


@pytest.mark.compat
def test_each_tf_defaults_counts_whether_or_not_it_has_run(one_project, account):
    one_project.write(
        {
            "stack.py": STACK % account.url,
            "conftest.py": """
            from stack import *

            MOCKED = ["http"]

            @pytest.fixture(scope="session")
            def base(tf):
                return tf.shared("base", hcl=HCL)

            @pytest.fixture(scope="session")
            def tf_defaults(base):
                return {"mock": MOCKED, "vars": {"unused": base.name}}
            """,
            "test_needed.py": "def test_it(tf, base): assert base.mocked == {'http'}",
            "hiding/test_hiding.py": """
            from stack import *

            @pytest.fixture
            def tf_defaults():
                return dict(mock=["random"])

            with Harness() as early:
                AT_IMPORT = early.workspace(hcl=HCL).mocked

            def test_a_helper_with_no_tf():
                with Harness(mock=[]) as own:
                    assert own.workspace(hcl=HCL).mocked == AT_IMPORT == {"http"}

            def test_it(tf):
                assert tf.workspace(hcl=HCL, mock=[]).mocked == {"http"}
            """,
            "copying/test_copying.py": """
            from stack import *

            @pytest.fixture
            def tf_defaults(tf_defaults):
                return {**tf_defaults, "real": ["http"]}

            def test_it(tf):
                assert tf.workspace(hcl=HCL).mocked == set()
                assert tf.workspace(hcl=HCL, real=[]).mocked == {"http"}
            """,
        }
    )
    passed(one_project.pytest(), 4)
    assert account.connections == 0


def test_defaults_that_cannot_be_read_in_advance_make_their_fixtures_offline(one_project, account):
    test = """
    from stack import *

    @pytest.fixture
    def base(tf):
        with pytest.raises(UsageError, match="a tf_defaults fixture that has not run may mock"):
            tf.workspace(hcl=HCL).plan()
        return tf.workspace(hcl=HCL, mock="http").plan()

    @pytest.fixture
    def tf_defaults(base):
        found = {"mock": "http"}
        return found

    def test_it(tf):
        assert tf.workspace(hcl=HCL).mocked == {"http"}
    """
    one_project.write({"stack.py": STACK % account.url, "test_it.py": test})
    passed(one_project.pytest())
    assert account.connections == 0


def test_the_ini_file_the_environment_and_the_flags_add_up(one_project):
    test = """
    from pytest_tfharness import Harness

    HCL = "".join(f'resource "{name}_it" "it" {{}}\\n' for name in ("aws", "google", "vault", "consul"))

    def test_it(tf):
        with Harness() as own:
            assert tf.workspace(hcl=HCL).mocked == own.workspace(hcl=HCL).mocked == {"aws", "google", "vault"}
    """
    one_project.write({"pytest.ini": "[pytest]\ntfh_mock = aws consul", "test_it.py": test})
    passed(one_project.pytest("--tfh-mock=vault", "--tfh-real=consul", env={"TFH_MOCK": "google"}))
    both = one_project.pytest("--tfh-mock=vault", "--tfh-real=vault")
    assert (both.returncode, "both as mocked and as real" in both.stdout) == (4, True)


def test_a_mock_in_the_defaults_reaches_each_workspace_and_skips_what_needs_real_providers(one_project):
    test = """
    import pytest

    PET = 'resource "random_pet" "it" {}'

    @pytest.fixture(scope="session")
    def tf_defaults():
        return {"mock": ["random"]}

    def test_mocked(tf):
        ws = tf.workspace(hcl=PET)
        assert ws.plan().actions == {"random_pet.it": "create"}
        assert (ws.mocked, tf.workspace(hcl=PET, mock=[]).mocked) == ({"random"}, {"random"})

    @pytest.mark.tfharness(mock=False)
    def test_real(tf):
        raise AssertionError
    """
    one_project.write({"test_it.py": test})
    passed(result := one_project.pytest("-rs"))
    assert "needs real providers, and tf_defaults mocks random" in result.stdout
