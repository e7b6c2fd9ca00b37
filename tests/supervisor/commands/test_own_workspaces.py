"""Whose workspaces count as this run's."""

import pytest

from pytest_tfharness.engine.home import Home
from pytest_tfharness.journal.claims import FileClaims
from pytest_tfharness.journal.entry import load_entry
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.supervisor.commands.create_checks import Overwrites
from pytest_tfharness.supervisor.run_context import RunContext
from tests.journal.test_journal import SAMPLE


def stored(run, id):
    entry = load_entry(SAMPLE)
    entry.id = id
    run.folder_of(entry).mkdir(parents=True)
    run.save(entry)
    return entry


@pytest.mark.parametrize("relation", ["another worker's", "needed", "unrelated"])
def test_another_runs_file_is_ours_only_if_that_run_works_with_this_one(tmp_path, monkeypatch, relation):
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    home = Home.locate()
    run, other = RunFolder(home.runs / "1"), RunFolder(home.runs / "2")
    entry, writer = stored(run, "own"), stored(other, "writer")
    entry.needs = ["writer"] if relation == "needed" else []
    (file := tmp_path.resolve() / "file").touch()
    FileClaims(other.folder_of(writer)).add(file, left_by_provider=False)
    context = RunContext(
        home,
        run,
        Settings(None, True, "never", 60, 60, None),
        lambda: [run, other] if relation == "another worker's" else [run],
    )

    refused = Overwrites(context, entry).ours().claim_file("local_file", tmp_path, "file")

    assert refused == (file if relation == "unrelated" else None)
