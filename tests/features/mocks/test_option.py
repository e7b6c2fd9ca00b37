"""`--tfh-mock`, the marker that skips under it, and the summary of what was approximated."""

STACK = """
resource "aws_sfn_state_machine" "it" {
  name       = "orders"
  role_arn   = "arn:aws:iam::123456789012:role/chosen"
  definition = "{}"
}
output "arn" { value = aws_sfn_state_machine.it.arn }
"""

TESTS = """
import pytest

LOOKUP = '''
data "aws_sfn_state_machine" "it" { name = "orders" }
output "role" { value = data.aws_sfn_state_machine.it.role_arn }
'''

@pytest.mark.parametrize("number", range(4))
def test_the_default_reaches_a_shared_stack_and_a_workspace(tf, number):
    shared = tf.shared("machine", "stack")
    assert shared.outputs["arn"].startswith("arn:aws:states:")
    ws = tf.workspace(hcl=LOOKUP, needs=[shared])
    assert ws.plan().outputs["role"].endswith("role/chosen")
    assert shared.mocked == ws.mocked == {"aws"}

def test_a_stack_need_not_use_the_provider(tf):
    assert tf.workspace(hcl='resource "random_pet" "it" {}').mocked == set()

def test_only_real_undoes_the_option(tf):
    assert (tf.workspace("stack", mock=[]).mocked, tf.workspace("stack", real="aws").mocked) == ({"aws"}, set())

@pytest.mark.tfharness(mock=False)
def test_skipped(tf):
    raise AssertionError
"""


def test_the_option_mocks_each_stack_and_the_summary_says_once_what_was_approximated(one_project):
    one_project.write({"stack/main.tf": STACK, "test_it.py": TESTS})
    result = one_project.pytest("--tfh-mock", "aws", "-n", "2", "-rs")
    assert "6 passed, 1 skipped" in result.stdout, result.stdout
    assert "needs real providers" in result.stdout
    assert result.stdout.count("hashicorp/aws approximates aws_sfn_state_machine") == 1, result.stdout


def test_a_misspelt_name_does_not_leave_the_provider_real(one_project):
    test = """def test_it(tf): tf.workspace(hcl='resource "random_pet" "it" {}').apply()"""
    one_project.write({"test_it.py": test})
    result = one_project.pytest("--tfh-mock", "randon")
    assert (result.returncode, 'would run "random" for real' in result.stdout) == (1, True), result.stdout
