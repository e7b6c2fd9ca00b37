"""Which records show that an object or a file is this run's."""

import json
from dataclasses import replace

import pytest

from pytest_tfharness.journal.created import Creator
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.journal.ownership import observe
from pytest_tfharness.model.state import State
from pytest_tfharness.resource_types import facts_of

AWS = "registry.terraform.io/hashicorp/aws"
TOPIC = {"id": "topic", "name": "alerts", "arn": "arn:aws:sns:eu-west-1:111:alerts"}


def workspace(folder, kind=None, attributes=None, *, owner="ours", readable=True, **fields):
    (folder / "tree").mkdir(parents=True)
    block = {"mode": "managed", "type": kind, "name": "it", "provider": f'module.a.provider["{AWS}"].west'}
    resources = [{**block, "instances": [{"attributes": attributes}]}] if kind else []
    raw = {"version": 4, "lineage": "a", "resources": resources}
    if readable:
        (folder / "last-good-default.tfstate").write_text(json.dumps(raw))
    ledger = Ledger(objects=[replace(found, owner=owner) for found in observe(State(raw))])
    return Creator(Entry("id", "name", "test", "source", "folder", {}, "tree", ledgers=[ledger], **fields), folder)


def ours_with(tmp_path, *others):
    return Ours(workspace(tmp_path / "own"), lambda: iter(others))


@pytest.mark.parametrize(
    ("recorded", "found", "is_ours"),
    [
        ({}, TOPIC, True),
        ({}, {**TOPIC, "id": "as the import spells it"}, True),
        ({}, {**TOPIC, "arn": "arn:aws:sns:eu-west-1:222:alerts"}, False),
        ({}, {"id": "other", "name": "other"}, False),
        ({"readable": False}, TOPIC, True),
        ({"readable": False}, {**TOPIC, "id": "other"}, False),
        ({"owner": "imported"}, TOPIC, False),
        ({"owner": "doubtful"}, TOPIC, False),
        ({"mocked": [AWS]}, TOPIC, False),
    ],
)
def test_an_object_is_ours_if_a_workspace_really_created_that_very_one(tmp_path, recorded, found, is_ours):
    ours = ours_with(tmp_path, workspace(tmp_path / "other", "aws_sns_topic", TOPIC, **recorded))

    assert ours.has_object("aws_sns_topic", {"name": found["name"]}, found) == is_ours


def test_an_import_that_is_to_be_destroyed_was_not_created(tmp_path):
    other = workspace(tmp_path / "other", "aws_sns_topic", TOPIC, owner="imported")
    other.entry.ledgers[0].reassign("imported", "ours")

    assert not ours_with(tmp_path, other).has_object("aws_sns_topic", {"name": "alerts"}, TOPIC)


@pytest.mark.parametrize(
    ("path", "value", "scopes"),
    [
        ("name", "alerts", [{"region": "eu-west-1", "account_id": "111"}]),
        ("arn", TOPIC["arn"], [{}]),
        ("name", "other", []),
    ],
)
def test_a_parents_name_means_it_only_in_its_own_account_and_region(tmp_path, path, value, scopes):
    ours = ours_with(tmp_path, workspace(tmp_path / "other", "aws_sns_topic", TOPIC))

    assert ours.parents(facts_of(AWS), (f"aws_sns_topic.{path}",), value) == scopes


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("inside", None),
        ("../../new", None),
        ("../../theirs", "theirs"),
        ("link", "theirs"),
        ("folder/theirs", "theirs"),
        ("../../dangling", "dangling"),
        ("../../older", None),
    ],
)
def test_a_file_is_judged_by_where_it_really_is(tmp_path, name, refused):
    ours = ours_with(tmp_path, workspace(tmp_path / "other", "local_file", {"id": "a", "filename": "../../older"}))
    root = tmp_path / "own/tree"
    for file in (root / "inside", tmp_path / "theirs", tmp_path / "older"):
        file.touch()
    (root / "link").symlink_to(tmp_path / "theirs")
    (root / "folder").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")

    assert ours.claim_file("local_file", root, name) == (refused and tmp_path.resolve() / refused)


def test_an_archive_that_an_earlier_release_wrote_is_ours(tmp_path):
    (archive := tmp_path / "function.zip").touch()
    instance = {"attributes": {"output_path": str(archive)}}
    state = State({"resources": [{"mode": "data", "type": "archive_file", "name": "it", "instances": [instance]}]})
    ours = Ours(replace(workspace(tmp_path / "own"), state=state), lambda: iter(()))

    assert ours.claim_file("data.archive_file", tmp_path / "own/tree", str(archive)) is None
