import subprocess

import pytest


@pytest.fixture
def start_pull(tf, plain_env):
    """Start `terraform state pull > FILE` in a folder, as the orchestrator does."""

    def start(folder, file):
        return subprocess.Popen(["sh", "-c", '"$0" state pull > "$1"', tf.engine.path, file], cwd=folder, env=plain_env)

    return start
