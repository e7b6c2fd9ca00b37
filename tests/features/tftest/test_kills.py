"""What a killed `test` command created is destroyed from its receipts, or else reported."""

import pytest

from pytest_tfharness import CleanupFailed, Harness
from tests.stack_texts import PET
from tests.supervisor.teardown.test_recovery import FILES, SLOW

pytestmark = pytest.mark.slow


KILLING = """
resource "terraform_data" "killer" {
  depends_on = [local_file.it]
  provisioner "local-exec" { command = "kill -9 $PPID" }
}
"""
TEST_FILE = {"it.tftest.hcl": 'run "apply" {}\n'}


def test_what_a_killed_engine_test_created_is_destroyed(tf, tmp_path):
    (cloud := tmp_path / "cloud").mkdir()
    with tf.workspace(hcl=FILES.replace(SLOW % "local_file.it", KILLING), vars={"cloud": cloud}, files=TEST_FILE) as ws:
        assert ws.run("test", check=False).killed
        assert len(list(cloud.iterdir())) == 5
    assert list(cloud.iterdir()) == []


def test_a_killed_engine_test_with_native_providers_fails_the_teardown(tf, own_home):
    own = Harness(engine=tf.engine.path, providers="native")
    assert own.workspace(hcl=PET, files=TEST_FILE).run("test")
    own.workspace(hcl=PET + KILLING.replace("local_file.it", "random_pet.name"), files=TEST_FILE).run(
        "test", check=False
    )
    with pytest.raises(CleanupFailed, match="no receipt says what is left") as failed:
        own.close()
    assert failed.value.addresses == ["test"]
