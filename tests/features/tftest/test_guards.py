"""What guards an apply also guards the runs of a test file, although the engine keeps no state of them."""

from pathlib import Path

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.relay.rig import binary_of
from tests.supervisor.commands.test_accounts import OURS, STACK, THEIRS, has_bus
from tests.supervisor.commands.test_overwrites import FILE, NATIVE, relayed_and_native
from tests.supervisor.teardown.test_protections import LOGS, TABLE, left

pytestmark = pytest.mark.alternate


@relayed_and_native
def test_a_test_file_overwrites_nothing(tf, theirs, env):
    ws = tf.workspace(hcl=FILE, files={"a.tftest.hcl": 'run "a" {}'}, vars={"path": str(theirs)}, env=env)
    with pytest.raises(TerraformError, match="would overwrite"):
        ws.test()


def test_a_test_file_is_refused_if_its_provider_cannot_be_relayed(tf, theirs):
    overrides = {"hashicorp/local": Path(binary_of("local")).parent}
    files = {"a.tftest.hcl": 'run "a" {}'}
    ws = tf.workspace(hcl=FILE, files=files, vars={"path": str(theirs)}, dev_overrides=overrides)
    with pytest.raises(UsageError, match=r"whether local_file overwrites what exists.*dev_overrides"):
        ws.test()


@pytest.mark.parametrize(
    ("stack", "env"),
    [(LOGS, {}), pytest.param(LOGS, NATIVE, marks=pytest.mark.slow), pytest.param(TABLE, {}, marks=pytest.mark.slow)],
    ids=["abandoned", "native", "refused"],
)
def test_what_a_test_file_leaves_is_deleted_from_its_receipt(tf, aws, stack, env):
    with tf.workspace(hcl=stack, files={"a.tftest.hcl": 'run "a" {}'}, env=env) as ws:
        ws.test(check=False)
        assert len(left(aws)) == 1
    assert left(aws) == []


@pytest.mark.slow
@pytest.mark.parametrize("namesake", [False, True])
def test_a_test_file_that_changes_account_deletes_its_own_object_only(tf, aws, namesake):
    if namesake:
        aws("events", account=THEIRS).create_event_bus(Name="orders")
    runs = "".join(f'run "in_{it}" {{\nvariables {{ account = "{it}" }}\n}}\n' for it in (OURS, THEIRS))
    with tf.workspace(hcl=STACK, files={"a.tftest.hcl": runs}) as ws:
        assert ws.test(check=False).ok != namesake
    assert (has_bus(aws, OURS), has_bus(aws, THEIRS)) == (False, namesake)
