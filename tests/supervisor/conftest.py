import pytest

from pytest_tfharness import Harness


@pytest.fixture
def apart(tf, tmp_path, monkeypatch):
    """A harness with a home of its own, for a teardown that is meant to fail."""
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    with Harness(engine=tf.engine.path) as harness:
        yield harness
