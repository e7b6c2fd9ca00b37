import os

import pytest


@pytest.fixture
def plain_env():
    """The environment for an engine that a test runs itself, as the reporter did, without the harness."""
    ours = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return {**ours, "CHECKPOINT_DISABLE": "1"}
