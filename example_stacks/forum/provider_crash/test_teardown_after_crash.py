"""What teardown does with a stack on which destroy crashes too."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tfharness import CleanupFailed, Harness

STACK = Path(__file__).parent / "stack"
STALE = "vault_raft_snapshot_agent_config.s3_backups"


@pytest.mark.parametrize("providers", ["relay", "native"])
def test_bystanders_are_removed_and_the_culprit_is_reported(tf, vault, make_stale, providers):
    with Harness(engine=tf.engine.path, providers=providers) as harness:
        ws = harness.workspace(STACK, vars=vault.vars, destroy_imported=True)
        ws.apply(targets="vault_policy.team")
        make_stale(ws)
        assert vault.policies() == {"billing", "search", "web"}

        with pytest.raises(CleanupFailed) as raised, ws:
            pass

    assert vault.policies() == set()
    assert raised.value.addresses == [STALE]

    # The state is kept, so the user can forget the culprit and finish the job.
    workspace = re.search(r"tfharness sweep --yes (\w+)", str(raised.value))[1]
    tfharness("exec", workspace, "--", "state", "rm", STALE)
    tfharness("sweep", "--yes", workspace)
    assert not ws.path.exists()


def tfharness(*args):
    subprocess.run([sys.executable, "-m", "pytest_tfharness", *args], check=True)
