"""The package as a user installs it, outside the checkout."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.project import passed
from tests.whole.test_docs import follow

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
WHICH_COPY = """
import sys

import pytest_tfharness

def test_the_installed_copy_is_loaded(tf):
    assert pytest_tfharness.__file__.startswith(sys.prefix)
    assert sys.prefix.endswith("environment")
"""


def call(*argv, cwd=None):
    subprocess.run([str(word) for word in argv], cwd=cwd, check=True)


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_passes_the_readmes_test_and_loads_in_each_way(one_project, tmp_path, monkeypatch, form):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT / "pytest_tfharness", source / "pytest_tfharness", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if form == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
        (requirement,) = (source / "dist").iterdir()
    else:
        for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "Release"]):
            call("git", "-c", "user.name=t", "-c", "user.email=t@example.test", *args, cwd=source)
        requirement = f"git+{source.as_uri()}"

    # The dependencies are borrowed from this environment, so that nothing is downloaded.
    environment = tmp_path / "environment"
    venv.create(environment)
    python = environment / "bin/python"
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    call(python, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation", "-I", requirement)
    assert (packages / "pytest_tfharness/py.typed").exists()
    assert (packages / "pytest_tfharness/testrun/timeline.css").exists()
    call(environment / "bin/tfharness", "list")

    monkeypatch.setattr(sys, "executable", str(python))
    # Like a new reader, it has no configuration, no cloud credentials and no way to the checkout.
    (one_project.folder / "pytest.ini").unlink()
    one_project.env = {
        name: value for name, value in one_project.env.items() if not name.startswith(("AWS_", "PYTHONPATH", "PYTEST_"))
    } | {"AWS_EC2_METADATA_DISABLED": "true"}
    follow(ROOT / "README.md", one_project)

    one_project.write({"test_which_copy.py": WHICH_COPY})
    beside = one_project.pytest("-p", "tfharness")
    passed(beside, 2)
    assert "terraform-0." in beside.stdout, "pytest-terraform is meant to be installed too"
    no_autoload = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    passed(one_project.pytest("-p", "tfharness", "-W", "error", env=no_autoload), 2)
    one_project.write({"conftest.py": 'pytest_plugins = ["pytest_tfharness.plugin"]'})
    passed(one_project.pytest("test_which_copy.py", env=no_autoload))
    passed(one_project.pytest("test_which_copy.py"))
