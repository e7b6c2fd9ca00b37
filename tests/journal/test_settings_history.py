"""Whether a provider with other credentials has found the very object that was made."""

import json

import pytest

from pytest_tfharness.engine.stored import NewerFormat
from pytest_tfharness.journal.findings import Described, Found
from pytest_tfharness.journal.settings_history import SettingsHistory

ROLE = {"id": "r", "name": "r", "arn": "arn:aws:iam::111111111111:role/r"}
THEIR_ROLE = {**ROLE, "arn": "arn:aws:iam::222222222222:role/r"}
BUCKET = {"id": "b", "name": "b", "arn": "arn:aws:s3:::b"}
POLICY = {"id": "r:p", "policy": "ours"}
EDITED = {**POLICY, "policy": "edited"}
GROUP = {"id": "g", "name": "g", "arn": "arn:aws:logs:us-east-1:111111111111:log-group:g"}
MAP = {"id": "default/m", "metadata": [{"uid": "1", "resource_version": "1"}]}
AZURE = {"id": "/subscriptions/1/resourceGroups/g"}


def opened(tmp_path):
    return SettingsHistory(tmp_path / "whereabouts.jsonl", "salt", lambda *_: True)


def described(values, type="any"):
    return None if values is None else Described("provider", type, values)


def obstacles(history, reads, settings):
    for known, found in reads:
        history.take_in(described(known), described(found), settings)
    found = [history.findings.obstacle(settings.key, described(known)) for known, _ in reads]
    return [obstacle and obstacle.found for obstacle in found]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        ([(ROLE, {**ROLE, "tags": {"drift": "1"}})], [None]),
        ([(AZURE, {**AZURE, "tags": {"drift": "1"}})], [None]),
        ([(MAP, {**MAP, "metadata": [{"uid": "1", "resource_version": "2"}]})], [None]),
        ([(MAP, {**MAP, "metadata": [{"uid": "2", "resource_version": "1"}]})], [Found.NAMESAKE]),
        ([(ROLE, THEIR_ROLE)], [Found.NAMESAKE]),
        ([(ROLE, {})], [Found.NOTHING]),
        ([(ROLE, None)], [Found.UNREAD]),
        ([(POLICY, POLICY)], [None]),
        ([(POLICY, EDITED)], [Found.CHANGED]),
        ([(POLICY, POLICY), (ROLE, THEIR_ROLE)], [Found.ALIKE, Found.NAMESAKE]),
        ([(POLICY, POLICY), (ROLE, None)], [Found.ALIKE, Found.UNREAD]),
        ([(POLICY, POLICY), (BUCKET, BUCKET), (GROUP, {})], [Found.ALIKE, None, Found.NOTHING]),
        ([(POLICY, EDITED), (ROLE, ROLE), (GROUP, {})], [None, None, Found.NOTHING]),
    ],
)
def test_what_keeps_an_object_from_being_deleted_with_another_token(tmp_path, reads, expected):
    earlier = opened(tmp_path)
    for known, _ in reads:
        earlier.note(described(known), earlier.settings_of("consul", {"token": "first"}, {}))
    later = opened(tmp_path)

    assert obstacles(later, reads, later.settings_of("consul", {"token": "second"}, {})) == expected


@pytest.mark.parametrize(("values", "proves"), [(ROLE, True), (POLICY, False)])
def test_only_finding_the_very_object_shows_a_later_sweep_where_a_token_leads(tmp_path, values, proves):
    earlier, known = opened(tmp_path), described(values)
    earlier.note(known, earlier.settings_of("consul", {"token": "first"}, {}))
    earlier.take_in(known, known, earlier.settings_of("consul", {"token": "second"}, {}))
    later = opened(tmp_path)

    assert bool(later.doubts(known, later.settings_of("consul", {"token": "second"}, {}))) != proves


def test_a_variable_that_the_test_set_counts_in_a_later_sweep(tmp_path):
    earlier, known = opened(tmp_path), described(ROLE)
    earlier.watched.add("TENANT")
    earlier.note(known, earlier.settings_of("consul", {}, {"TENANT": "a", "AMBIENT": "a"}))
    later = opened(tmp_path)

    doubts = later.doubts(known, later.settings_of("consul", {}, {"TENANT": "b", "AMBIENT": "b"}))

    assert list(map(str, doubts)) == ["TENANT has changed"]


@pytest.mark.parametrize(
    ("type", "deleted", "is_gone"),
    [
        ("aws_eks_cluster", {"endpoint": "https://old"}, True),
        ("google_container_cluster", {"endpoint": "old"}, True),
        ("azurerm_kubernetes_cluster", {"kube_config": [{"host": "https://old"}]}, True),
        ("aws_eks_cluster", {"endpoint": "https://another"}, False),
        ("aws_sns_topic_subscription", {"endpoint": "https://old"}, False),
    ],
)
def test_an_object_is_gone_with_the_cluster_that_the_test_destroyed(tmp_path, type, deleted, is_gone):
    earlier = opened(tmp_path)
    earlier.note(described(MAP), earlier.settings_of("kubernetes", {"host": "https://old"}, {}))
    earlier.note_deleted(described(deleted, type))
    later = opened(tmp_path)

    found = obstacles(later, [(MAP, {})], later.settings_of("kubernetes", {"host": "https://new"}, {}))

    assert found == [None if is_gone else Found.NOTHING]


def test_an_object_that_is_made_again_at_the_same_address_is_no_longer_gone(tmp_path):
    history = opened(tmp_path)
    old, other = (history.settings_of("kubernetes", {"host": host}, {}) for host in ("old", "other"))
    history.note(described(MAP), old)
    history.note_deleted(described({"endpoint": "old"}, "kind_cluster"))
    history.note(described(MAP), old)

    assert obstacles(opened(tmp_path), [(MAP, {})], other) == [Found.NOTHING]


def test_a_line_of_a_newer_release_is_refused(tmp_path):
    (tmp_path / "whereabouts.jsonl").write_text(json.dumps({"version": 3}))

    with pytest.raises(NewerFormat, match="newer release"):
        opened(tmp_path)
