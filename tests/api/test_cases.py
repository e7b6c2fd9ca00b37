"""Each folder in tests/cases/ shows a fault that was reported against another Terraform wrapper."""

import json
import os
import shutil
from pathlib import Path

import pytest

from pytest_tfharness import TerraformError
from tests.stack_texts import require_destroy

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/*/case.json"))


def prepare(case, folder, monkeypatch):
    """Copy the case into `folder` with its links and environment, and return its description."""
    described = json.loads((case / "case.json").read_text("utf-8"))
    shutil.copytree(case, folder)
    for path, target in described.get("symlinks", {}).items():
        (folder / path).symlink_to(target)
    for name, value in described["env"].items():
        monkeypatch.setenv(name, value)
    return described


def fingerprint(folder):
    paths = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes())
        for path in paths
    }


def test_all_twenty_cases_are_here():
    assert len(CASES) == 20


@pytest.mark.compat
@pytest.mark.tfharness(terraform=">=1.5")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(tf, case, tmp_path, monkeypatch):
    source = tmp_path / "case"
    described = prepare(case, source, monkeypatch)
    before = fingerprint(source)
    with tf.workspace(source / described["root"], vars=described["variables"]) as ws:
        if "error" in described:
            with pytest.raises(TerraformError, match=described["error"]):
                ws.apply()
        else:
            ws.apply()
            assert dict(ws.outputs) == described["outputs"]
            assert sorted(ws.state) == described["addresses"]
        require_destroy(ws)
    assert not ws.path.exists()
    assert fingerprint(source) == before
