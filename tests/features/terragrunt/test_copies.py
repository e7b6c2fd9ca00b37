"""A unit runs in a copy of its project."""

import subprocess
from pathlib import Path

import pytest

from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.terragrunt.units import reach_of_unit
from pytest_tfharness.staging.making import stage_project
from tests.api.test_staging_arguments import RENDERS
from tests.config.folders import call, write
from tests.repositories import commit
from tests.staging.projects import survey
from tests.staging.test_given_paths import working


@pytest.mark.alternate
def test_a_unit_with_absolute_paths_changes_neither_the_project_nor_its_remote(tf, live, tmp_path):
    hook = live.hook("after", "publish", "apply", then="touch $MARK; git push origin HEAD:refs/tags/pushed || true")
    unit = f'include {{ path = "../root.hcl" }}\nterraform {{\nsource = "{live.folder}/modules//file"\n{hook}}}'
    more = {"modules/file/more.tf": RENDERS + call(live.folder / "m"), "m/main.tf": RENDERS}
    live.write({"it/terragrunt.hcl": unit, "m/rendered": "committed", "modules/file/rendered": "committed", **more})
    commit(live.folder, "v1")
    subprocess.run("git clone -q --bare . ../remote; git remote add origin $PWD/../remote", shell=True, cwd=live.folder)
    before = survey(live.folder), survey(tmp_path / "remote")
    with tf.terragrunt(
        live.folder / "it", vars={"cloud": live.folder / "m"}, env={"MARK": live.folder / "m/mark"}
    ) as ws:
        ws.apply()
        assert (Path(ws.state["local_file.it"]["filename"]).parent / "mark").exists()
    assert (survey(live.folder), survey(tmp_path / "remote")) == before


def test_a_unit_outside_a_repository_has_the_project_that_is_copied_for_it(tmp_path):
    live = write(tmp_path / "live", {"root.hcl": "", "unit/terragrunt.hcl": "", "data/a": "mine"})
    home = Home(tmp_path / "work", tmp_path / "cache")
    copy = working(stage_project(live / "unit", tmp_path / "work/tree", reach_of_unit, tofu=False, home=home))
    assert copy.led_in(live / "data/a") == copy.staged.copy_of(live / "data/a")
    assert copy.led_in(tmp_path / "cloud") == tmp_path / "cloud"
