"""What a killed engine created, and no state holds, is destroyed from its receipts."""

import os

import pytest

from pytest_tfharness import CleanupFailed, Harness
from pytest_tfharness.journal.receipts import read_receipts
from tests.project import until
from tests.scene import Scene
from tests.stack_texts import PET

pytestmark = pytest.mark.slow

SLOW = 'resource "time_sleep" "slow" {\n create_duration = "1h"\n depends_on = [%s]\n}\n'
FILES = (
    """
variable "cloud" {}
resource "local_file" "it" {
  count    = 5
  filename = "${var.cloud}/${count.index}"
  content  = "the same, and so the same id"
}
"""
    + SLOW % "local_file.it"
)


def kill_at_the_sleep(ws, **arguments):
    apply = ws.start_apply(**arguments)
    apply.wait_for("apply_start", "time_sleep.slow")
    return apply.kill()


@pytest.fixture
def cloud(tmp_path):
    (tmp_path / "cloud").mkdir()
    return tmp_path / "cloud"


@pytest.mark.compat
@pytest.mark.parametrize("backend", ["local", "server", "real"])
def test_finished_creates_are_destroyed_and_a_test_can_still_see_that_they_were_lost(tf, cloud, backend):
    server = tf.state_server()
    chosen = {"server": server, "real": {"http": dict(server.settings)}}.get(backend)
    with tf.workspace(hcl=FILES, vars={"cloud": cloud}, backend=chosen) as ws:
        lost = kill_at_the_sleep(ws).unrecorded
        assert sorted([*lost, *ws.state]) == [*(f"local_file.it[{n}]" for n in range(5)), "time_sleep.slow"]
        assert len(list(cloud.iterdir())) == 5
    assert list(cloud.iterdir()) == []


def test_what_was_lost_is_destroyed_after_another_apply(tf, cloud):
    with tf.workspace(hcl=FILES, vars={"cloud": cloud / "first"}, backend=tf.state_server()) as ws:
        kill_at_the_sleep(ws)
        ws.run(
            "apply", "-auto-approve", "-lock=false", "-target=local_file.it", f"-var=cloud={cloud}/second", check=False
        )
    assert [path for path in cloud.rglob("*") if path.is_file()] == []


def test_a_replacement_with_the_same_id_is_not_taken_for_the_one_in_the_state(tf, cloud):
    with tf.workspace(hcl=FILES, vars={"cloud": cloud / "first"}, backend=tf.state_server()) as ws:
        ws.apply(targets="local_file.it")
        kill_at_the_sleep(ws, vars={"cloud": cloud / "second"})
    assert [path for path in cloud.rglob("*") if path.is_file()] == []


def test_a_create_in_flight_gets_its_time_and_is_then_destroyed(project):
    scene = Scene(project, hold="apply")
    with Harness(engine=project.env["TFH_ENGINE"]) as own:
        apply = own.workspace(project.folder / "stack", vars=scene.vars).start_apply()
        scene.reach("apply", alive=lambda: apply.running)
        assert "local_file.slow" in apply.kill().unrecorded
        scene.release("apply")
    assert ((scene.cloud / "late").is_dir(), scene.resources()) == (True, [])


def test_a_create_that_never_reached_the_provider_is_no_leak(tf):
    with tf.workspace(hcl=PET) as ws:
        held = ws.provider("random").hold("create")
        apply = ws.start_apply()
        held.wait()
        apply.wait_for("apply_start")
        assert apply.kill().unrecorded == ["random_pet.name"]
    assert not ws.path.exists()


def test_with_native_providers_what_was_lost_is_named(tf, cloud, own_home):
    own = Harness(engine=tf.engine.path, providers="native")
    kill_at_the_sleep(own.workspace(hcl=FILES, vars={"cloud": cloud}, backend=own.state_server()))
    with pytest.raises(CleanupFailed, match=r"local_file.it\[4\]: it was created with id"):
        own.close()


CHAIN = "".join(
    f"""
    resource "null_resource" "{name}" {{
      for_each   = toset(["k $${{x}}"])
      depends_on = [{before}]
      provisioner "local-exec" {{
        when    = destroy
        command = "echo '{name} ${{each.key}}' >> $LOG"
      }}
    }}
    """
    for name, before in [("z", ""), ("m", "null_resource.z"), ("a", "null_resource.m")]
)


@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
def test_lost_objects_destroy_provisioners_run_in_order(tf, tmp_path, served):
    files = {
        "main.tf": 'module "chain" {\n source = "./chain"\n count = 1\n}\n' + SLOW % "module.chain",
        "chain/main.tf": CHAIN,
    }
    with tf.workspace(files=files, env={"LOG": tmp_path / "log"}, backend=tf.state_server() if served else None) as ws:
        kill_at_the_sleep(ws)
    assert (tmp_path / "log").read_text().splitlines() == ["a k ${x}", "m k ${x}", "z k ${x}"]


ACCOUNTS = (
    """
resource "random_integer" "account" {
  min = 222222222222
  max = 222222222222
}
provider "aws" {
  alias = "one"
  assume_role {
    role_arn    = "arn:aws:iam::111111111111:role/deploy"
    external_id = join("-", ["a", "secret", "in", "the", "block"])
  }
}
provider "aws" {
  alias = "two"
  assume_role { role_arn = "arn:aws:iam::${random_integer.account.result}:role/deploy" }
}
resource "aws_ssm_parameter" "one" {
  provider   = aws.one
  name       = "namesake"
  type       = "String"
  value      = "on"
  depends_on = [random_integer.account]
}
resource "aws_ssm_parameter" "two" {
  provider = aws.two
  name     = "namesake"
  type     = "String"
  value    = "on"
}
"""
    + SLOW % "aws_ssm_parameter.one, aws_ssm_parameter.two"
)
KILLED = """
def test_it(tf):
    apply = tf.workspace("accounts", backend=tf.state_server()).start_apply()
    apply.wait_for("apply_start", "time_sleep.slow")
    apply.kill()
    (ROOT / "cloud").mkdir()
    (ROOT / "cloud/mark").touch()
    pause()
"""


@pytest.mark.parametrize("by", ["teardown", "sweep"])
@pytest.mark.alternate
def test_each_is_destroyed_through_the_provider_configuration_that_made_it(aws, project, by):
    project.env.update({name: value for name, value in os.environ.items() if name.startswith("AWS_")})
    clients = [aws("ssm", account=account) for account in ("111111111111", "222222222222", None)]
    clients[2].put_parameter(Name="namesake", Type="String", Value="theirs")
    scene = Scene(project, KILLED, hold="test")
    project.write({"accounts/main.tf": ACCOUNTS})
    scene.start()
    scene.reach("test")
    assert [len(ssm.describe_parameters()["Parameters"]) for ssm in clients] == [1, 1, 1]
    (entry,) = project.workspaces()
    stored = [path for path in entry.parent.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in stored if b"a-secret-in-the-block" in path.read_bytes()] == []

    if by == "sweep":
        (receipts,) = project.home.glob("runs/*/*/commands/*.receipts")
        until(lambda: not read_receipts(receipts).unanswered, "the sleep to be stopped")
        scene.kill_everything()
        result = project.tfharness("sweep", "--yes")
    else:
        scene.release("test")
        result = scene.finish()

    assert result.returncode == 0, result.stdout
    assert [len(ssm.describe_parameters()["Parameters"]) for ssm in clients] == [0, 0, 1]


def test_a_damaged_receipt_is_reported_and_kept(apart, cloud):
    ws = apart.workspace(hcl=FILES, vars={"cloud": cloud}, backend=apart.state_server())
    kill_at_the_sleep(ws)
    (receipts,) = cloud.parent.glob("home/runs/*/*/commands/*.receipts")
    until(lambda: not read_receipts(receipts).unanswered, "the sleep to be stopped")
    damaged = receipts.read_bytes().replace(b"cloud/3", b"cloud/!")
    receipts.write_bytes(damaged)
    with pytest.raises(CleanupFailed, match="they are damaged"), ws:
        pass
    assert ([path.name for path in cloud.iterdir()], receipts.read_bytes()) == (["3"], damaged)


def test_a_receipt_that_cannot_be_written_stops_the_command(tf, cloud):
    ws = tf.workspace(hcl=FILES, vars={"cloud": cloud})
    ws.init()
    commands = next(folder for folder in ws.path.parents if (folder / "entry.json").exists()) / "commands"
    (commands / "0002.receipts").symlink_to(cloud / "absent/file")
    result = ws.apply(targets="local_file.it", check=False)
    assert ("cannot write the receipts" in str(result.errors[0]), list(cloud.iterdir())) == (True, [])


def test_a_refused_state_does_not_overwrite_what_a_later_apply_stored(tf, tmp_path):
    stack = """
    variable "cloud" {}
    variable "name" {}
    resource "local_file" "first" {
      filename = "${var.cloud}/${var.name}"
      content  = var.name
    }
    resource "local_file" "second" {
      filename = "${var.cloud}/second"
      content  = "second"
    }
    """
    server = tf.state_server()
    with tf.workspace(hcl=stack, vars={"cloud": tmp_path / "cloud"}, backend=server) as ws:
        ws.apply(vars={"name": "one"}, targets="local_file.first")
        with server.fail("POST", status=403):
            assert not ws.apply(vars={"name": "two"}, check=False)
        ws.apply(vars={"name": "three"}, targets="local_file.first")
        # As a copy of the run's folder would.
        (ws.path / "errored.tfstate").touch()
    assert list(tmp_path.glob("cloud/*")) == []
