import base64
import hashlib
import json
import re
import reprlib
import unittest

import pytest
from _pytest._io.saferepr import saferepr
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.config.sensitive import learn_given, learn_secrets
from pytest_tfharness.model import secrets
from pytest_tfharness.model.state import parse_state
from tests.config.folders import write


@pytest.fixture(autouse=True)
def _nothing_learnt(monkeypatch):
    monkeypatch.setattr(secrets, "ALL", secrets.Secrets())


@given(st.text(max_size=20), st.sampled_from([str, repr, ascii, json.dumps, lambda text: repr(repr(text))]))
def test_a_secret_is_masked_however_it_is_quoted(middle, spell):
    known = secrets.Secrets()
    known.learn({"nested": [f"opening{middle}closing"]})
    masked = known.mask(f"got {spell(f'opening{middle}closing')} here")
    assert "opening" not in masked
    assert "closing" not in masked


def test_the_credentials_in_a_secret_that_is_json_are_masked_on_their_own():
    known = secrets.Secrets()
    known.learn(json.dumps({"engine": "postgres", "password": 'first"word', "api": {"apiKey": "second-word"}}))
    known.learn('{"password": "not JSON')
    assert known.mask('postgres first"word second-word') == "postgres (sensitive) (sensitive)"


@pytest.mark.parametrize("spell", [repr, lambda text: repr(repr(text)), json.dumps])
def test_a_secret_that_the_engine_has_escaped_is_masked_when_quoted_again(spell):
    secrets.ALL.learn('opening&<"é\\closing')
    assert "opening" not in secrets.mask(spell(r'{"value":"opening\u0026\u003c\"é\\closing"}'))


def test_the_ends_of_a_shortened_secret_are_masked():
    secrets.ALL.learn("correct-horse-battery-staple")
    assert secrets.mask("'correct-ho...ery-staple'") == "'(sensitive)...(sensitive)'"
    assert secrets.mask("loading... done") == "loading... done"


def test_a_short_secret_is_masked_as_a_whole_word_only():
    secrets.ALL.learn(["test", "no", True, 123456])
    assert secrets.mask("test_it: 'test', no, True, 123456") == "test_it: '(sensitive)', no, True, (sensitive)"


def test_masking_twice_changes_nothing():
    secrets.ALL.learn(["sensitive", "sens"])
    once = secrets.mask("a sensitive word")
    assert secrets.mask(once) == once == "a (sensitive) word"


def token(seed, length=64):
    return hashlib.shake_128(str(seed).encode()).hexdigest(length)[:length]


def knowing(*values, others=0):
    known = secrets.Secrets()
    known.learn([*values, *(token(number, 32) for number in range(others))])
    return known


def pieces_shown(secret, text, size=4):
    return [secret[at : at + size] for at in range(len(secret) - size + 1) if secret[at : at + size] in text]


def failure(left, right):
    case = unittest.TestCase()
    case.maxDiff = None
    with pytest.raises(AssertionError) as raised:
        case.assertEqual(left, right)  # noqa: PT009
    return raised.exconly()


@pytest.mark.parametrize("others", [0, 500])
def test_secrets_that_overlap_or_share_a_start_are_each_masked(others):
    known = knowing("prefix-one", "prefix-one-longer", "longer-still", "pref", others=others)
    assert known.mask("prefix-one-longer-still, prefix-one, prefix, pref") == (
        "(sensitive), (sensitive), prefix, (sensitive)"
    )
    assert known.mask(line := "web[3]: Still creating... [10s elapsed]") == line


def test_a_secret_that_is_learnt_after_a_search_is_found():
    known = knowing(others=100)
    assert known.mask("latecomer") == "latecomer"
    known.learn_from(knowing("latecomer"))
    assert known.mask("latecomer") == secrets.MASK


def test_a_stack_learns_only_the_secrets_that_it_is_passed():
    secrets.ALL.learn([token(number) for number in range(200)])
    known = secrets.Secrets(secrets.ALL)
    known.learn_passed_on(json.dumps({"url": f"db://{token(7)}@host"}))
    assert known.mask(f"{token(7)} {token(8)}") == f"(sensitive) {token(8)}"


@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("length", [24, 64, 100, 400])
@pytest.mark.parametrize(
    "wrap", [str, str.encode, lambda text: [text], lambda text: {"key": text}, lambda text: f"url={text}\nport=1\n"]
)
def test_unittest_shows_no_piece_of_a_secret(wrap, length, others):
    secret = token("key", length)
    known = knowing(secret, others=others)
    near = [secret[:at] + "X" + secret[at + 1 :] for at in (0, 3, length // 2, length - 6, length - 1)]
    for other in ["other" * 20, secret + "X", secret[: length // 2] + "Z" * 90, *near]:
        for sides in ((secret, other), (other, secret)):
            shown = known.mask(failure(*map(wrap, sides)))
            assert not pieces_shown(secret, shown), shown


def test_a_hint_is_dropped_only_below_a_secret():
    known = knowing(secret := token("key"))
    assert "?" not in known.mask(failure(secret, secret[:9] + "X" + secret[10:]))
    assert known.mask(plain := failure("a plain value", "a plain valve")) == plain


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_a_diff_shows_no_word_of_a_secret_that_it_breaks_into_lines(separator):
    words = [token(number, 6) for number in range(30)]
    known = knowing(secret := separator.join(words))
    for wrap in (str, lambda text: {"key": text}):
        shown = known.mask(failure(wrap(secret), wrap(secret.replace(words[12], "changed"))))
        assert not [word for word in words if word in shown], shown


@pytest.mark.parametrize(
    "shorten",
    [
        reprlib.repr,
        lambda text: reprlib.repr([text.encode()]),
        lambda text: saferepr({"a-long-name": text}, 42),
        lambda text: saferepr(text, 80)[:60] + "...",
        lambda text: unittest.util.safe_repr(text, short=True),
    ],
)
def test_a_shortened_secret_shows_not_even_two_characters(shorten):
    secret = token("key", 120).upper()
    assert not pieces_shown(secret, knowing(secret).mask(shorten(secret)), 2)


def test_a_credential_is_masked_although_an_earlier_state_of_its_type_lacked_the_attribute():
    """As when one test uses an older version of a provider than the next."""

    def learnt_from(attributes):
        block = {"mode": "managed", "type": "acme_user", "name": "a", "instances": [{"attributes": attributes}]}
        known = secrets.Secrets()
        parse_state(json.dumps({"version": 4, "lineage": "x", "resources": [block]}).encode(), "it", known)
        return known

    assert not learnt_from({"id": "user-number-one"})
    known = learnt_from({"id": "user-number-one", "api_key": "correct-horse"})
    assert known.mask("user-number-one has correct-horse") == "user-number-one has (sensitive)"


def guessing(values):
    known = secrets.Secrets()
    known.learn_named(values)
    return known


@pytest.mark.parametrize(
    "values",
    [
        {"db_password": "Zq8-hunter2"},
        {"dbPass": "Zq8-hunter2"},
        {"API-KEY": "Zq8-hunter2"},
        {"private_key_base64": "Zq8-hunter2"},
        {"tokens": ["Zq8-hunter2"]},
        {"passwords_by_name": {"admin": "Zq8-hunter2"}},
        {"users": [{"name": "administrator", "password": "Zq8-hunter2"}]},
        {"secrets": [{"name": "administrator", "value": "Zq8-hunter2"}]},
        {"url": "db://administrator:Zq8%2Dhunter2@host/db"},
        {"url": "jdbc:db://host/db?user=administrator&password=Zq8-hunter2"},
    ],
)
def test_a_name_or_a_url_says_what_is_secret(values):
    assert guessing(values).mask("administrator Zq8-hunter2") == "administrator (sensitive)"


@pytest.mark.parametrize(
    "values",
    [
        {"db_password": "short"},
        {"db_password": "password"},
        {"http_tokens": "required"},
        {"password_length": "10000000"},
        {"secretName": "production"},
        {"secrets_manager_region": "eu-west-1"},
        {"password_file": "files/db.txt"},
        {"PWD": "/srv/project", "bypass": "AzureServices", "key": "app.tfstate"},
        {"url": "postgres://postgres:postgres@host"},
    ],
)
def test_a_guess_leaves_ordinary_words_alone(values):
    assert not guessing(values)


def test_arguments_are_learnt_whatever_else_they_hold():
    circle, deep = {"token": "in-a-circle"}, []
    circle["again"] = [circle, circle]
    for _ in range(5000):
        deep = [deep]
    env = {"TF_VAR_db": '{ password = "inside-hcl" }', "TF_VAR_torn": "{\udcff", "TF_VAR_none": None, 1: 2}
    learn_given(None, "text", 1, object(), deep, circle, env, {"secret": b"bytes"}, {"password": "lone-\ud800-half"})
    assert secrets.mask("in-a-circle inside-hcl lone-\ud800-half text") == "(sensitive) " * 3 + "text"


def test_a_variable_is_known_by_its_name_wherever_its_value_is_written(tmp_path):
    files = {
        "main.tf": 'variable "a_password" { default = "from-default" }\n'
        'module "m" {\n source = "./m"\n api_key = "from-the-call"\n}\n'
        'terraform {\n backend "pg" { conn_str = "pg://me:from-backend@host" }\n}',
        "m/main.tf": 'variable "token" { default = "from-the-child" }',
        "terraform.tfvars": 'db = { password = "from-tfvars" }',
        "given.tfvars.json": '{"secret": "from-var-file"}',
    }
    known, configuration = secrets.Secrets(), read_configuration(write(tmp_path, files), tofu=False)
    learn_secrets(known, configuration, [tmp_path / "given.tfvars.json"], {"TF_VAR_tokens": '["from-environment"]'})
    planted = [*re.findall(r"from-[\w-]+", "".join(files.values())), "from-environment"]
    assert set(map(known.mask, planted)) == {secrets.MASK}


@pytest.mark.parametrize(
    "text",
    [
        "db://me:%s@host:5432/db",
        "'redis://:%s@host', 'me@example.test'",
        "git::https://me@corp:%s@host/a.git?ref=v1",
        "https://host/a?access_token=%s&b=c",
    ],
)
@pytest.mark.parametrize("password", ["x", "p%40ss", "p@ss:w#rd"])
def test_the_password_in_a_url_is_masked_although_nobody_has_learnt_it(text, password):
    masked = secrets.mask(text % password)
    assert masked == secrets.mask(masked) == text % secrets.MASK


def test_a_url_hides_all_of_a_password_that_has_a_slash_or_a_known_part():
    known = knowing("known-part")
    assert known.mask("a://b:c/d@e a://b:known-part+more@e") == "a://b:(sensitive)@e a://b:(sensitive)@e"


@pytest.mark.parametrize(
    "text",
    [
        "http://host:8080/users/me@example.test",
        "http://[::1]:80/a@b",
        "ssh://git@host:22/a.git",
        "docker://nginx:1.25@sha256:abc",
        '"db://${var.user}:${var.password}@host" f"db://me:{password}@host"',
        '{"url":"http://host:80","owner":"me@example.test"}',
    ],
)
def test_a_url_without_a_password_stays(text):
    assert secrets.mask(text) == text


def test_the_password_of_a_url_in_a_state_is_learnt():
    instance = {"attributes": {"settings": [{"url": "db://me:in-attribute@host"}]}}
    block = {"mode": "managed", "type": "acme_app", "name": "a", "instances": [instance]}
    raw = {"version": 4, "lineage": "x", "resources": [block], "outputs": {"o": {"value": "db://me:in-output@host"}}}
    parse_state(json.dumps(raw).encode(), "it", known := secrets.Secrets())
    assert known.mask("in-attribute in-output host") == "(sensitive) (sensitive) host"


@given(st.text(min_size=7, max_size=40).filter(lambda text: text == text.strip()), st.binary(), st.binary())
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_is_masked_anywhere_in_base64(encode, secret, before, after):
    known = secrets.Secrets()
    known.learn_from(knowing(secret))
    assert known.mask(encode(secret.encode()).decode()) == secrets.MASK
    start, mask, *_ = known.mask(encode(before + secret.encode() + after).decode()).partition(secrets.MASK)
    assert mask
    assert len(start) <= len(before) * 4 / 3 + 1


def test_a_secret_is_masked_in_json_that_is_in_base64():
    assert secrets.MASK in knowing('say "a&b"').mask(base64.b64encode(rb'{"p":"say \"a\u0026b\""}').decode())


@pytest.mark.parametrize(
    "encoded",
    ["a+b%2F%C3%A9%40%26%21", "a%20b%2F%C3%A9%40%26%21", "a%20b/%C3%A9%40%26%21", "a%20b%2F%C3%A9%40&%21"],
    ids=["a query", "quote with nothing safe", "quote", "a password in Go"],
)
def test_a_secret_is_masked_when_encoded_for_a_url(encoded):
    assert knowing("a b/é@&!").mask(f"?q={encoded}&r") == "?q=(sensitive)&r"
