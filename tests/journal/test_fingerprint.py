"""Which changes of the environment, of a provider's block and of its login leave the settings shown to be the same."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.journal.fingerprint import PROGRAMS, CurrentSettings, differences, required_variables

# Two sessions and a lasting key in account 609629065308, and a session in another.
SESSION, LATER_SESSION, LASTING = "ASIAY34FZKBOKMUTVV7A", "ASIAY34FZKBOAAAAAAAA", "AKIAY34FZKBOBBBBBBBB"
ELSEWHERE = "ASIAQNZGKIQY56JQ7WML"
SAME, DOUBT, REFUSED = "the same", "not shown", "aimed elsewhere"
THEN = {
    "AWS_ENDPOINT_URL": "http://127.0.0.1:5000",
    "AWS_SECRET_ACCESS_KEY": "first secret",
    "AWS_ACCESS_KEY_ID": "first id",
    "AWS_CA_BUNDLE": "/one/machine",
    "DATADOG_API_KEY": "first key",
    "DD_HOST": "http://localhost:8126",
    "SET_BY_THE_TEST": "1",
    "TF_VAR_size": "1",
    "PATH": "/bin",
    "AMBIENT": "1",
}


def verdict(found):
    return REFUSED if any(change.redirects for change in found) else DOUBT if found else SAME


def record(env, readers, chosen=()):
    return CurrentSettings(env, "salt", readers, chosen=chosen).fingerprint


@pytest.mark.parametrize(
    ("readers", "change", "expected"),
    [
        (["aws"], {}, SAME),
        (["aws"], {"PATH": "/usr/bin", "AWS_CA_BUNDLE": None, "CI_JOB_ID": "2", "AWS_MAX_ATTEMPTS": "2"}, SAME),
        (["aws"], {"AMBIENT": "2", "GOOGLE_PROJECT": "production"}, SAME),
        (["aws"], {"AWS_ACCESS_KEY_ID": "rotated"}, DOUBT),
        (["aws"], {"AWS_SECRET_ACCESS_KEY": "rotated"}, DOUBT),
        (["aws"], {"AWS_SESSION_TOKEN": "new"}, DOUBT),
        (["aws"], {"https_proxy": "http://proxy.example"}, DOUBT),
        (["aws"], {"AWS_SECRET_ACCESS_KEY": None}, REFUSED),
        (["aws"], {"AWS_ENDPOINT_URL": None}, REFUSED),
        (["aws"], {"AWS_ENDPOINT_URL": ""}, REFUSED),
        (["aws"], {"AWS_PROFILE": "production"}, REFUSED),
        (["aws"], {"AWS_NOT_YET_INVENTED": "1"}, REFUSED),
        (["aws"], {"SET_BY_THE_TEST": "2"}, REFUSED),
        (["datadog"], {"TERM": "dumb", "CI_JOB_ID": "2"}, SAME),
        (["datadog"], {"AMBIENT": "2"}, DOUBT),
        (["datadog"], {"DD_SITE": "elsewhere"}, DOUBT),
        (["datadog"], {"DATADOG_API_KEY": "rotated"}, DOUBT),
        (["datadog"], {"DD_HOST": None}, REFUSED),
        (["datadog"], {"DATADOG_HOST": "example.com"}, REFUSED),
        ([PROGRAMS], {"AWS_ENDPOINT_URL": None}, REFUSED),
        ([PROGRAMS], {"KUBECONFIG": "/production"}, REFUSED),
        ([], {"AWS_ENDPOINT_URL": None, "AWS_ACCESS_KEY_ID": None, "AWS_PROFILE": "production"}, SAME),
        ([], {"SET_BY_THE_TEST": None}, REFUSED),
        ([], {"TF_VAR_size": None}, REFUSED),
        ([], {"TF_VAR_other": "1"}, DOUBT),
    ],
)
def test_which_changes_of_the_environment_count(tmp_path, readers, change, expected):
    then = {**THEN, "HOME": str(tmp_path)}
    now = {name: value for name, value in {**then, **change}.items() if value is not None}
    recorded = record(then, readers, ["SET_BY_THE_TEST", "AWS_ENDPOINT_URL", "PATH"])

    assert verdict(differences(recorded, now, "salt")) == expected


def keys(key, secret):
    session = {"AWS_SESSION_TOKEN": secret} if key.startswith("ASIA") else {}
    return {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, **session}


@pytest.mark.parametrize(("key", "expected"), [(LATER_SESSION, SAME), (LASTING, SAME), (ELSEWHERE, DOUBT)])
def test_an_aws_key_shows_its_account(key, expected):
    assert verdict(differences(record(keys(SESSION, "a"), ["aws"]), keys(key, "b"), "salt")) == expected


def changed(provider, then, now, env, between=lambda: None):
    recorded = CurrentSettings(env, "salt", [provider], block=then).fingerprint
    between()
    return [change.name for change in CurrentSettings(env, "salt", [provider], block=now).differences(recorded)]


@pytest.mark.parametrize(
    ("provider", "then", "now", "found"),
    [
        ("aws", {"assume_role": [{"role_arn": "a"}]}, {"assume_role": [{"role_arn": "b"}]}, ["assume_role.role_arn"]),
        ("aws", {"region": "a"}, {"region": "a", "max_retries": 3, "added_by_an_upgrade": None}, []),
        ("aws", {"access_key": SESSION, "secret_key": "1"}, {"access_key": LATER_SESSION, "secret_key": "2"}, []),
        ("aws", {"access_key": SESSION}, {"access_key": ELSEWHERE}, ["access_key"]),
        ("any", {"host": "a", "token": "1"}, {"host": "a", "token": "2"}, ["token"]),
        ("kubernetes", {"host": "a", "token": "1"}, {"host": "a", "token": "2"}, []),
        ("kubernetes", {"host": "a", "token": "1"}, {"host": "b", "token": "1"}, ["host"]),
    ],
)
def test_which_changes_of_a_provider_block_count(tmp_path, provider, then, now, found):
    assert changed(provider, then, now, {"HOME": str(tmp_path)}) == found


AZ = '{"subscriptions": [{"id": "other"}, {"id": "%s", "isDefault": true}]}'
KUBECONFIG = {"config_path": "~/.kube/config"}


@pytest.mark.parametrize(
    ("provider", "block", "name", "text", "found"),
    [
        ("aws", {}, ".aws/credentials", "[default]\naws_access_key_id = %s\n", "its profile's aws_access_key_id"),
        ("aws", {"profile": "a"}, ".aws/config", "[profile a]\r\nrole_arn = %s\r\n", "its profile's role_arn"),
        ("aws", {"access_key": "a"}, ".aws/config", "[default]\nendpoint_url = %s", "its profile's endpoint_url"),
        ("azurerm", {}, ".azure/azureProfile.json", AZ, "the current subscription of az"),
        ("google", {}, ".config/gcloud/application_default_credentials.json", "%s", "its Google login"),
        ("google", {"credentials": "~/a/key.json"}, "a/key.json", "%s", "credentials"),
        ("kubernetes", KUBECONFIG, ".kube/config", "current-context: %s", "the current context in its kubeconfig"),
        ("kubernetes", KUBECONFIG, ".kube/config", "  server: %s", "the servers in its kubeconfig"),
        ("vault", {}, ".vault-token", "%s", "the token of its Vault login"),
    ],
)
def test_a_file_can_aim_a_provider_elsewhere_too(tmp_path, provider, block, name, text, found):
    (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text % "one")
    env = {"HOME": str(tmp_path)}

    assert changed(provider, block, block, env) == []
    assert changed(provider, block, block, env, lambda: file.write_text(text % "another")) == [found]


def test_a_login_that_cannot_be_seen_is_the_same_only_within_one_process(tmp_path):
    env, readers = {"HOME": str(tmp_path)}, ["aws", "azurerm", "google", "vault", "oci"]
    code = "import json; from pytest_tfharness.journal.fingerprint import CurrentSettings as S;"
    code += f"print(json.dumps(S({env}, 'salt', {readers}).fingerprint))"
    earlier = json.loads(subprocess.check_output([sys.executable, "-c", code]))

    found = differences(earlier, env, "salt")

    assert (len(found), verdict(found)) == (len(readers), DOUBT)
    assert differences(record(env, readers), env, "salt") == []


def test_no_value_is_recorded_and_a_hash_is_short_and_salted():
    recorded = record(THEN, ["aws", "datadog"])
    peppered = CurrentSettings(THEN, "pepper", ["aws", "datadog"]).fingerprint

    assert not [value for value in THEN.values() if len(value) > 1 and value in json.dumps(recorded)]
    for name in THEN.keys() & recorded.keys():
        assert len(recorded[name].partition(":")[2]) == 8
        assert recorded[name] != peppered[name]
    assert set(THEN) - set(required_variables(recorded)) == {"AWS_CA_BUNDLE", "PATH", "AMBIENT", "SET_BY_THE_TEST"}


# No variable can hold a zero byte.
TEXTS = st.binary().map(lambda data: data.replace(b"\0", b"").decode("utf-8", "surrogateescape"))


@given(TEXTS, TEXTS)
def test_any_two_values_are_told_apart(first, second):
    found = differences(record({"CONSUL_HTTP_ADDR": first}, ["consul"]), {"CONSUL_HTTP_ADDR": second}, "salt")

    assert bool(found) == (first != second)
