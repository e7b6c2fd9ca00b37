"""`samples/runs-1` was left by release 0.1.0: one workspace kept, and one whose supervisor was killed in an apply."""

import json
import shutil
from pathlib import Path

from tests import tools


def test_what_format_1_left_is_listed_and_swept_and_its_imports_are_spared(one_project, tmp_path):
    shutil.copytree(Path(__file__).parent / "samples/runs-1", one_project.home / "runs")
    cloud = tmp_path / "cloud"
    cloud.mkdir()
    for name in ("kept-local-terraform", "killed-terraform", "theirs"):
        (cloud / name).touch()
    one_project.env["CLOUD"] = str(cloud)

    listed = json.loads(one_project.tfharness("list", "--json").stdout)
    swept = one_project.tfharness(
        "sweep", "--yes", "--ignore-environment", "--engine", tools.TERRAFORM, "--mirror", tools.MIRROR
    )

    assert [(row["id"], row["status"]) for row in listed] == [("714e1e12", "kept"), ("7eb138d5", "abandoned")]
    assert all("terraform_data.first" in row["resources"] for row in listed)
    assert swept.returncode == 0, swept.stdout
    assert [path.name for path in cloud.iterdir()] == ["theirs"]
    assert not one_project.workspaces()
