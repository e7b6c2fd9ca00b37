import pytest

from example_stacks.forum.containers import image_of
from pytest_tfharness import Harness


@pytest.fixture(params=["process", "container"])
def job(request, tf):
    """A harness whose engine is a local process, then one whose engine is a container's PID 1."""
    if request.param == "process":
        yield tf
        return
    with image_of(tf.engine.path) as image, Harness(engine=f"docker:{image}") as harness:
        yield harness
