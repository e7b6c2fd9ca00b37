"""Terraform writes a large inert stack's state seldom, and not after each resource. Each write raises the serial."""

import json
import signal
import subprocess
import sys

import pytest

from pytest_tfharness.supervisor.commands.large_stacks import LARGE
from pytest_tfharness.supervisor.state.served_file import ServedFile
from tests import tools
from tests.engine_turns import on_one_engine
from tests.project import until
from tests.scene import Scene

SIZE = LARGE["apply"] + 1
# It writes every 20 seconds, so no test within its time limit sees this many writes.
FEW = 20
MANY = 'variable "size" {}\nresource "null_resource" "it" { for_each = { for n in range(var.size) : n => n } }\n'
CALLER = 'variable "size" {}\nmodule "many" {\nsource = "./many"\nsize = var.size\n}\n'


def on_disk(root):
    return json.loads((root / "terraform.tfstate").read_text())


@on_one_engine
@pytest.mark.parametrize("backend", ["", 'terraform {\nbackend "s3" {}\n}'], ids=["no backend", "its own backend"])
def test_nothing_shows_of_the_second_start_and_the_state_stays_a_local_file(tf, backend):
    ws = tf.workspace(files={"main.tf": CALLER + backend, "many/main.tf": MANY}, vars={"size": SIZE})
    lineage = ws.state.lineage
    kinds = [event.type for event in ws.apply().events]
    assert (kinds.count("version"), kinds.count("apply_complete")) == (1, SIZE)
    assert [call.action for call in ws.provider("null").calls].count("plan") == 2 * SIZE
    assert (len(ws.state), ws.state.lineage) == (SIZE, lineage)
    assert 0 < ws.state.serial < FEW
    assert on_disk(ws.path) == ws.state.raw

    plain = subprocess.run([tf.engine.path, "state", "list"], cwd=ws.path, capture_output=True, text=True)
    assert len(plain.stdout.splitlines()) == SIZE, plain.stderr
    ws.destroy()
    assert len(ws.state) == 0
    assert ws.state.serial < FEW
    ws.apply(vars={"size": 1})
    assert len(ws.state) == 1


@on_one_engine
def test_a_stack_that_grows_large_installs_no_provider_from_elsewhere(tf, tmp_path):
    (cache := tmp_path / "plugin-cache").mkdir()
    (config := tmp_path / "cli.tfrc").write_text(
        f'provider_installation {{\n  filesystem_mirror {{ path = "{tools.MIRROR}" }}\n}}\n'
    )
    env = {"TF_CLI_CONFIG_FILE": str(config), "TF_PLUGIN_CACHE_DIR": str(cache)}
    ws = tf.workspace(hcl=MANY, vars={"size": SIZE}, env=env)
    ws.apply(vars={"size": 1})
    ws.apply()
    assert (len(ws.state), list(cache.iterdir())) == (SIZE, [])
    assert ws.state.serial < FEW


@pytest.mark.slow
@on_one_engine
def test_the_apply_of_a_large_saved_plan_writes_seldom_too(tf):
    ws = tf.workspace(hcl=MANY, vars={"size": LARGE["plan"]})
    ws.apply(ws.plan())
    assert len(ws.state) == LARGE["plan"]
    assert on_disk(ws.path)["serial"] < FEW


@on_one_engine
def test_a_command_that_the_test_can_follow_writes_as_ever(tf):
    ws = tf.workspace(hcl=MANY, vars={"size": SIZE})
    assert ws.start_apply().wait().ok
    assert ws.state.serial > SIZE


@pytest.mark.slow
def test_a_sweep_finishes_after_everything_was_killed_in_such_an_apply(one_project):
    # The engine reads this pipe itself, once an object exists.
    gate = """
    output "held" { value = file("${var.gates}/apply${substr(null_resource.it[0].id, 0, 0)}") }
    variable "gates" {}
    """
    test = f"def test_it(tf): tf.workspace('many', vars=dict(size={SIZE}, gates=VARS['gates'])).apply()"
    scene = Scene(one_project, test, hold="apply")
    one_project.write({"many/main.tf": MANY + gate})
    scene.start()

    def created():
        return sum(
            out.read_text().count('"apply_complete"') for out in one_project.home.glob("runs/*/*/commands/0*.out")
        )

    until(lambda: created() == SIZE or scene.pytest.poll() is not None, "every object to be created")
    (engine,) = (found for found in scene.supervisor().children() if found.name() == "terraform")
    assert "served" in engine.environ()["TF_DATA_DIR"]
    scene.kill_everything()
    engine.send_signal(signal.SIGKILL)
    scene.release("apply")

    (entry,) = one_project.workspaces()
    listed = one_project.tfharness("exec", entry.parent.name, "--", "state", "list")
    assert listed.returncode == 0, listed.stdout
    swept = one_project.tfharness("sweep", "--yes")
    assert (swept.returncode, one_project.workspaces()) == (0, []), swept.stdout


def test_the_served_file_and_an_engine_that_opens_it_exclude_each_other(tmp_path):
    (file := tmp_path / "terraform.tfstate").write_text("{}")
    served, note = ServedFile(tmp_path / "server", file), tmp_path / ".terraform.tfstate.lock.info"
    script = "import fcntl, sys; file = open(sys.argv[1], 'r+'); fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)"
    engine = [sys.executable, "-S", "-c", f"{script}; print(flush=True); sys.stdin.read()", file]

    served.update(lock={"ID": "ours"})
    served.append(".tfstate", b'{"serial": 1}')
    assert (file.read_text(), json.loads(note.read_text())) == ('{"serial": 1}', {"ID": "ours"})
    assert b"BlockingIOError" in subprocess.run(engine, input=b"", capture_output=True).stderr
    served.update(lock=None)
    assert not note.exists()

    with subprocess.Popen(engine, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with pytest.raises(BlockingIOError):
            served.update(lock={"ID": "ours"})
    assert served.saved["lock"] is None
