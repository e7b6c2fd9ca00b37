import pytest

from tests.features.reuse.loop import Loop


@pytest.fixture
def loop(project):
    return Loop(project)


@pytest.fixture
def one_loop(one_project):
    return Loop(one_project)
