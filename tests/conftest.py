import contextlib
import os

import pytest
from hypothesis import settings

from tests import tools
from tests.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

os.environ.update(CHECKPOINT_DISABLE="1", AWS_EC2_METADATA_DISABLED="true", TFH_MIRROR=str(tools.MIRROR))


@pytest.fixture(params=[tools.TERRAFORM, tools.TOFU], ids=["terraform", "tofu"])
def engine_path(request):
    """Each engine's binary, for tests that run it without the `tf` fixture."""
    assert request.param.exists(), f"{request.param} is missing: scripts/tox installs it"
    return request.param


@pytest.fixture
def project(tf, tmp_path):
    """A user's project, on each engine."""
    with contextlib.closing(Project(tmp_path, tf.engine.path)) as found:
        yield found


@pytest.fixture
def one_project(tmp_path):
    """A user's project, for what does not depend on the engine."""
    with contextlib.closing(Project(tmp_path, tools.TERRAFORM)) as found:
        yield found
