"""`samples/runs-1` was left by release 0.1.0: one workspace kept, and one whose supervisor was killed in an apply."""

import json
import shutil
from pathlib import Path

from tests import tools
from tests.service import serving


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


def test_what_format_2_left_is_swept_whole_by_the_account_that_finds_it(one_project, tmp_path):
    """`samples/runs-2` has a kept key, a key that a kill lost, and a pet. They were made with "ours.first-key"."""
    shutil.copytree(Path(__file__).parent / "samples/runs-2", one_project.home / "runs")
    words = ["sweep", "--yes", "--json", "--engine", tools.TERRAFORM, "--mirror", tools.MIRROR]

    def sweep(**env):
        return {row["name"]: row["status"] for row in json.loads(one_project.tfharness(*words, env=env).stdout)}

    with serving(tmp_path / "service") as service:
        for name in ("kept", "lost"):
            service.put("ours", name, "ours")
        # The sample's address had to be one that is the same on every machine, so the service is its proxy.
        aimed = {"CONSUL_HTTP_ADDR": "consul.invalid:8500", "HTTP_PROXY": f"http://127.0.0.1:{service.server_port}"}

        assert sweep() == {"keys": "refused", "lost": "refused", "pet": "destroyed"}
        assert sweep(**aimed, CONSUL_HTTP_TOKEN="theirs") == {"keys": "failed", "lost": "failed"}
        assert sweep(**aimed, CONSUL_HTTP_TOKEN="ours.second-key") == {"keys": "destroyed", "lost": "destroyed"}
        assert service.keys("ours") == {}
