import pytest

from tests.features.terragrunt.live import Live


@pytest.fixture
def live(tmp_path):
    return Live(tmp_path)
