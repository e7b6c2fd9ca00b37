"""Where the records go when there is no TFH_HOME."""

import json
import os
import shutil
import sys
from pathlib import Path

import platformdirs.macos
import pytest

from pytest_tfharness.engine import home
from pytest_tfharness.engine.home import Home
from tests import tools
from tests.project import passed
from tests.repositories import script

ON_A_MAC = "Library/Application Support/tfharness/runs"
OURS = ".local/state/tfharness/runs"


@pytest.fixture
def locate(tmp_path, monkeypatch):
    def locate(user, *, mac=False, **env):
        for name in [name for name in os.environ if name.startswith(("TFH_HOME", "XDG_"))]:
            monkeypatch.delenv(name)
        for name, folder in {"HOME": user, **env}.items():
            monkeypatch.setenv(name, str(tmp_path / folder))
        monkeypatch.setattr(platformdirs, "PlatformDirs", platformdirs.macos.MacOS if mac else platformdirs.unix.Unix)
        return Home.locate()

    (tmp_path / "var").mkdir()
    monkeypatch.setattr(home, "LAST_RESORT", tmp_path / "var")
    return locate


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ({}, [f"me/{OURS}"]),
        ({"XDG_STATE_HOME": "state"}, ["state/tfharness/runs"]),
        ({"XDG_STATE_HOME": "my state"}, [f"me/{OURS}", "my state/tfharness/runs"]),
        ({"mac": True}, [f"me/{OURS}", f"me/{ON_A_MAC}"]),
        ({"TFH_HOME": "as given", "mac": True}, ["as given/runs"]),
    ],
)
def test_the_default_has_no_space_and_the_former_place_is_remembered(locate, tmp_path, options, places):
    assert locate("me", **options).all_runs == [tmp_path / place for place in places]


@pytest.mark.parametrize("spoil", [lambda path: path.chmod(0o777), lambda path: path.rmdir() or path.symlink_to("..")])
def test_a_user_with_a_space_gets_a_folder_elsewhere_if_it_is_theirs_alone(locate, tmp_path, spoil):
    runs, former = locate("Jo Doe").all_runs
    assert (runs.parents[1], former) == (tmp_path / "var", tmp_path / "Jo Doe" / OURS)
    spoil(runs.parent)
    assert locate("Jo Doe").all_runs == [former]


def test_what_is_in_the_former_place_is_mentioned_listed_and_swept(one_project, tmp_path):
    user, cloud = tmp_path / "me", tmp_path / "cloud"
    shutil.copytree(Path(__file__).parents[1] / "journal/samples/runs-1", user / ON_A_MAC)
    cloud.mkdir()
    for name in ("kept-local-terraform", "killed-terraform"):
        (cloud / name).touch()
    # On Linux, this gives platformdirs the folder that it has on a Mac.
    state = {"XDG_STATE_HOME": str((user / ON_A_MAC).parents[1])} if sys.platform == "linux" else {}
    env = {"TFH_HOME": None, "HOME": str(user), "XDG_CACHE_HOME": None, "CLOUD": str(cloud), **state}
    script(one_project.folder / "stack/hello.sh", "true")
    provisioner = 'provisioner "local-exec" { command = "${abspath(path.module)}/hello.sh" }'
    stack = f'resource "terraform_data" "it" {{\n  {provisioner}\n}}\n'
    one_project.write({"stack/main.tf": stack, "test_it.py": "def test_it(tf): tf.workspace('stack').apply()"})

    passed(result := one_project.pytest(env=env))
    listed = json.loads(one_project.tfharness("list", "--json", env=env).stdout)
    swept = one_project.tfharness("sweep", "--yes", "--ignore-environment", "--engine", tools.TERRAFORM, env=env)

    assert "earlier runs left 2 workspaces" in result.stdout
    assert [row["id"] for row in listed] == ["714e1e12", "7eb138d5"]
    assert (swept.returncode, os.listdir(cloud), os.listdir(user / ON_A_MAC)) == (0, [], []), swept.stdout
