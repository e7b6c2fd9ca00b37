import shlex

import pytest

from tests.project import passed

pytestmark = pytest.mark.slow


def test_a_reproduction_passes_as_generated_with_the_commands_it_gives(project):
    assert project.tfharness("new", "Crash on refresh").returncode == 0
    text = (project.folder / "test_crash_on_refresh.py").read_text()
    install, test = (shlex.split(line) for line in text.split("\n") if line.startswith(("    tfharness", "    pytest")))
    assert "random@3.9.0" in install
    assert project.tfharness(*install[1:], env={"TFH_CHANNEL": str(project.folder)}).returncode == 0
    passed(project.pytest(*test[1:], env={"TFH_ENGINE": None, "TFH_MIRROR": None}))


def test_an_existing_file_is_not_overwritten(one_project):
    one_project.write({"test_bug.py": "mine"})
    result = one_project.tfharness("new", "bug")
    assert (result.returncode, (one_project.folder / "test_bug.py").read_text()) == (2, "mine")
    assert "already exists" in result.stdout
