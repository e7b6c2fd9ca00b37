"""The same test, as each tool's documentation would write it: create a stack, read an output, destroy it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.lab import OUR_PLUGINS, pytest_command

PET = """
resource "random_pet" "name" {}

output "name" {
  value = random_pet.name.id
}
"""

AWS = """
provider "aws" {
  region = "us-east-1"
}

resource "random_pet" "name" {}

resource "aws_ssm_parameter" "name" {
  name  = "/bench/${random_pet.name.id}"
  type  = "String"
  value = random_pet.name.id
}

resource "aws_sns_topic" "name" {
  name = random_pet.name.id
}

output "name" {
  value = aws_sns_topic.name.name
}
"""

_OURS = """
import pytest

@pytest.mark.parametrize("number", range({tests}))
def test_stack(tf, number):
    ws = tf.workspace("stack"{arguments})
    ws.apply()
    assert "-" in ws.outputs["name"]
"""

# By default tftest deletes .terraform and the lock file after each test. Keeping them can only help it.
_TFTEST = """
import pytest
import tftest

@pytest.fixture
def output():
    tf = tftest.TerraformTest("stack", binary={engine!r})
    tf.setup(cleanup_on_exit=False)
    tf.apply()
    yield tf.output()
    tf.destroy()

@pytest.mark.parametrize("number", range({tests}))
def test_stack(output, number):
    assert "-" in output["name"]
"""

_PYTEST_TERRAFORM = """
import pytest
from pytest_terraform import terraform

@terraform("stack", replay=False)
@pytest.mark.parametrize("number", range({tests}))
def test_stack(stack, number):
    assert "-" in stack.outputs["name"]["value"]
"""

_TEST_FILE = """
run "create" {
  assert {
    condition     = strcontains(output.name, "-")
    error_message = "The name has one word."
  }
}
"""


@dataclass(frozen=True)
class Contender:
    """`once` is what only a cold run has to do first."""

    files: dict[str, str]
    command: Sequence[str]
    once: Sequence[Sequence[str]] = ()


def ours(engine: str, tests: int, *flags: str, arguments: str = "") -> Contender:
    return Contender(
        {"test_it.py": _OURS.format(arguments=arguments, tests=tests)}, [*pytest_command(*OUR_PLUGINS), *flags]
    )


def _tftest(engine: str, tests: int) -> Contender:
    return Contender({"test_it.py": _TFTEST.format(tests=tests, engine=engine)}, pytest_command())


def _pytest_terraform(engine: str, tests: int) -> Contender:
    command = [*pytest_command("terraform", "xdist"), f"--tf-binary={engine}"]
    return Contender({"test_it.py": _PYTEST_TERRAFORM.format(tests=tests)}, command)


def _terraform_test(engine: str, tests: int) -> Contender:
    files = {f"stack/tests/{number}.tftest.hcl": _TEST_FILE for number in range(tests)}
    return Contender(files, [engine, "-chdir=stack", "test", "-no-color"], [[engine, "-chdir=stack", "init"]])


CONTENDERS: dict[str, Callable[[str, int], Contender]] = {
    "relay": ours,
    # With no relay, nothing can look for a topic whose name is known only after apply, so the look is waived.
    "native": lambda engine, tests: ours(engine, tests, "--tfh-providers=native", arguments=", destroy_imported=True"),
    "tftest": _tftest,
    "pytest-terraform": _pytest_terraform,
    "terraform-test": _terraform_test,
}
