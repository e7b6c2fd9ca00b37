import pytest

from pytest_tfharness import Harness
from tests import tools
from tests.features.terragrunt.live import Live


@pytest.fixture
def live(tmp_path):
    return Live(tmp_path)


@pytest.fixture
def one():
    """A harness for what does not depend on the engine."""
    with Harness(engine=tools.TERRAFORM) as harness:
        yield harness
