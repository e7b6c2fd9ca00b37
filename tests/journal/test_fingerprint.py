import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.journal.fingerprint import fingerprint, mismatches

THEN = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:5000",
    "AWS_SECRET_ACCESS_KEY": "first secret",
    "AWS_ACCESS_KEY_ID": "first id",
    "DATADOG_HOST": "127.0.0.1",
    "SET_BY_THE_TEST": "1",
    "AWS_CA_BUNDLE": "/one/machine",
    "PATH": "/bin",
    "EDITOR": "vi",
}
RECORDED = fingerprint(THEN, ["SET_BY_THE_TEST", "PATH"], ["registry.terraform.io/datadog/datadog"], "salt")


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, []),
        ({"AWS_ENDPOINT_URL": None}, ["AWS_ENDPOINT_URL is missing"]),
        ({"AWS_ENDPOINT_URL": ""}, ["AWS_ENDPOINT_URL has changed"]),
        ({"DATADOG_HOST": "example.com"}, ["DATADOG_HOST has changed"]),
        ({"SET_BY_THE_TEST": None}, ["SET_BY_THE_TEST is missing"]),
        ({"AWS_SECRET_ACCESS_KEY": None}, ["AWS_SECRET_ACCESS_KEY is missing"]),
        ({"AWS_SECRET_ACCESS_KEY": "rotated", "AWS_ACCESS_KEY_ID": "rotated"}, []),
        ({"AWS_PROFILE": "production"}, ["AWS_PROFILE was not set then"]),
        ({"KUBECONFIG": "/production"}, ["KUBECONFIG was not set then"]),
        ({"PATH": "/usr/bin", "EDITOR": None, "AWS_CA_BUNDLE": None, "CI_JOB_ID": "2"}, []),
    ],
)
def test_only_what_could_redirect_a_provider_is_a_mismatch(change, found):
    now = {name: value for name, value in {**THEN, **change}.items() if value is not None}

    assert mismatches(RECORDED, now, "salt") == found


def test_no_value_is_recorded_and_a_credential_is_not_even_hashed():
    assert "127.0.0.1" not in json.dumps(RECORDED)
    assert RECORDED["AWS_SECRET_ACCESS_KEY"] == RECORDED["AWS_ACCESS_KEY_ID"] == "present"
    assert fingerprint(THEN, (), (), "pepper")["AWS_ENDPOINT_URL"] != RECORDED["AWS_ENDPOINT_URL"]


@given(st.binary(), st.binary())
def test_any_two_values_are_told_apart(first, second):
    then, now = ({"VAULT_ADDR": value.decode("utf-8", "surrogateescape")} for value in (first, second))

    assert bool(mismatches(fingerprint(then, (), (), "salt"), now, "salt")) == (first != second)
