import pytest

from pytest_tfharness.engine.home import Home
from tests.config.folders import write


@pytest.fixture
def repo(tmp_path):
    """Marked as a repository, for tests that do not run git."""
    return write(tmp_path / "my repo é", {".git/HEAD": ""})


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "work/tree"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "work", tmp_path / "cache")
