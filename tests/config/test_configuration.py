import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_tfharness.config.configuration import Declaration, read_configuration
from pytest_tfharness.model.errors import UsageError
from tests.config.folders import ITEM, call, run, write

HASHICORP = "registry.terraform.io/hashicorp/"


def read(folder, files, tofu=False):
    return read_configuration(write(folder, files), tofu=tofu)


def require(entries):
    return f"terraform {{\n  required_providers {{\n{entries}\n  }}\n}}\n"


def test_declarations_keep_their_place_and_take_overrides(tmp_path):
    found = read(
        tmp_path,
        {
            "main.tf": '\ufeff# é\r\nvariable "é" {\r\n  default = { a = [1, "x"] }\r\n}\r\n',
            "a_override.tf": 'variable "é" {\n  sensitive = "true"\n}\n',
            "out.tf.json": '{"//": "x", "output": {\n"o": {"value": 1, "ephemeral": true}}}',
        },
    )
    assert found.variables == {"é": Declaration("é", "main.tf", 2, True, False, {"a": [1, "x"]}, textual=True)}
    assert found.outputs == {"o": Declaration("o", "out.tf.json", 2, False, True, None, textual=True)}


def test_changing_a_default_does_not_change_the_next_reading(tmp_path):
    read(tmp_path, {"main.tf": 'variable "v" { default = [1] }'}).variables["v"].default.append(2)
    assert read(tmp_path, {}).variables["v"].default == [1]


@pytest.mark.parametrize(("tofu", "names"), [(False, {"a", "c"}), (True, {"b", "c"})])
def test_each_engine_reads_its_own_files(tmp_path, tofu, names):
    files = {"x.tf": 'variable "a" {}', "x.tofu": 'variable "b" {}', "x.tf.json": '{"variable": {"c": {}}}'}
    ignored = dict.fromkeys([".x.tf", "x.tf~", "#x.tf#", "folder.tf/x.tf"], "{{{")
    assert read(tmp_path, files | ignored, tofu).variables.keys() == names


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.tf", 'locals {\n  a = "hunter2\n  b = 2\n}\n', 2),
        ("a.tf", "locals {\n  a = 1\n  hunter2 =\n}\n", 3),
        ("a.tf", "locals {}\nlocals {\n  hunter2 = 1\n", 2),
        ("a.tf", "locals {\n  hunter2 = 1\n  hunter2 = 2\n}\n", 3),
        ("a.tf", "locals {\n  a = 1 hunter2 = 2\n}\n", 2),
        ("a.tf", '{"hunter2": 1}', 1),
        ("a.tf", "# hunter2".encode("utf-16"), 1),
        ("a.tf.json", '{\n"locals": hunter2}', 2),
        ("a.tf.json", '{\n"resource": "hunter2"}', 2),
        ("a.tf.json", "", 1),
        ("a.tf.json", "[" * 5000, 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_syntax_names_the_users_line_and_does_not_quote_it(tmp_path, name, content, line):
    write(tmp_path, {name: content})
    with pytest.raises(UsageError, match=f"^/mine/{name}:{line}: ") as caught:
        read_configuration(tmp_path, tofu=False, origin=lambda path: Path("/mine", path.name))
    assert "hunter2" not in str(caught.value)


def test_valid_forms_that_the_grammar_lacks_are_read(tmp_path, engine_path):
    text = (
        '\ufeffvariable "n" { default = 1e3 }\n'
        'variable "t" {\n  default = <<-É\n    é\n  É\n}\n'
        'locals {\n  a = [for k in ["k"] : {\n    x = k\n    (k) = 2\n  }]\n}\n'
    )
    variables = read(tmp_path, {"main.tf": text}).variables
    assert (variables["n"].default, variables["t"].default) == (1000, "é\n")
    run(engine_path, tmp_path, "validate")


def test_providers_are_those_that_the_engine_lists(tmp_path, engine_path):
    main = (
        require('own = { source = "Example.COM/Me/Thing" }\nold = "1.0"\nshort = { source = "me/short" }')
        + 'resource "a_x" "x" {}\nresource "unused_x" "x" { provider = b }\ndata "c" "x" {}\n'
        + 'ephemeral "d_x" "x" {}\nprovider "e" {}\n'
        + 'check "x" {\n  data "f_x" "x" {}\n  assert {\n    condition = data.f_x.x.ok\n'
        + '    error_message = "no"\n  }\n}\n'
        + 'import {\n  to = unused_x.x\n  id = "1"\n}\n'
        + 'import {\n  to = module.m.unused_y.y["a.b"]\n  id = "1"\n}\n'
        + 'import {\n  to = module.m.other_z.z\n  id = "1"\n}\n'
        + ITEM
        + call("./m")
    )
    child = '{"resource": {"g_x": {"x": [{}]}, "unused_y": {"y": {"provider": "h"}}, '
    child += '"other_z": {"z": {"provider": "h"}}}}'
    found = read(tmp_path, {"main.tf": main, "m/main.tf.json": child}, engine_path.name == "tofu")
    run(engine_path, tmp_path, "get")
    listed = {part.partition("]")[0] for part in run(engine_path, tmp_path, "providers").stdout.split("[")[1:]}
    assert found.providers.keys() == listed - {"terraform.io/builtin/terraform"}
    assert found.providers["example.com/me/thing"] == {"own"}
    assert {"a_x", "g_x", "d_x"} <= found.words


def test_configured_once_leaves_out_whatever_might_have_two_configurations(tmp_path):
    main = 'provider "a" {}\nprovider "b" { alias = "x" }\nresource "c_x" "x" {}\n' + call("./m")
    found = read(tmp_path, {"main.tf": main, "m/main.tf": 'provider "d" {}\nresource "a_x" "x" {}'})
    assert found.configured_once == {HASHICORP + "a", HASHICORP + "c"}


def test_digests_follow_only_what_init_depends_on(tmp_path):
    def digests(name, changes):
        files = {"main.tf": call("./m"), "m/main.tf": require('a = "1"'), "n/main.tf": require('a = "1"')}
        found = read(tmp_path / name, files | changes)
        return found.modules_digest, found.providers_digest

    modules, providers = digests("first", {})
    assert digests("edited", {"m/more.tf": 'resource "a_x" "x" {}'}) == (modules, providers)
    for number, changes in enumerate([{"main.tf": call("./n")}, {"main.tf": call("./m", "other")}]):
        after = digests(f"call-{number}", changes)
        assert (after[0] == modules, after[1] == providers) == (False, True)
    for number, text in enumerate([require('a = "2"'), 'provider "a" { version = "3" }', 'data "b_x" "x" {}']):
        after = digests(f"provider-{number}", {"m/override.tf": text})
        assert (after[0] == modules, after[1] == providers) == (True, False)


def test_downloaded_modules_are_read_once_installed(tmp_path):
    before = read(tmp_path, {"main.tf": call("./m"), "m/main.tf": call("me/net/aws", "net")})
    entries = [
        {"Key": "m.net", "Dir": ".terraform/modules/m.net"},
        {"Key": "m.net.sub", "Dir": ".terraform/modules/m.net/sub"},
        {"Key": "gone", "Dir": ".terraform/modules/gone"},
    ]
    installed = {
        "modules.json": json.dumps({"Modules": entries}),
        "m.net/main.tf": call("./sub", "sub"),
        "m.net/sub/main.tf": 'resource "aws_vpc" "x" {}',
        "gone/main.tf": 'resource "gone_x" "x" {}',
    }
    write(tmp_path / ".terraform/modules", installed)
    after = read(tmp_path, {})
    assert before.has_remote_modules
    assert (len(before.folders), len(after.folders)) == (2, 4)
    assert after.providers.keys() == {HASHICORP + "aws"}
    assert after.modules_digest == before.modules_digest


def test_missing_and_circular_modules_are_left_to_the_engine(tmp_path):
    found = read(tmp_path, {"main.tf": call("./") + call("./nowhere", "n")})
    assert (found.folders, found.has_modules, found.has_remote_modules) == ((tmp_path,), True, False)


def test_backend_is_the_last_one_declared(tmp_path):
    assert read(tmp_path, {"main.tf": ITEM}).backend is None
    assert read(tmp_path, {"a.tf.json": '{"terraform": [{"backend": {"s3": {}}}]}'}).backend == "s3"
    found = read(tmp_path, {"override.tf": "terraform {\n  cloud {}\n  encryption {}\n}"}, tofu=True)
    assert (found.backend, found.encrypted) == ("cloud", True)


def test_what_teardown_needs_to_know(tmp_path):
    provisioned = 'resource "a_x" "new" {\n  provisioner "local-exec" {\n    when = destroy\n  }\n}\n'
    imports = '{"import": [{"to": "a_x.one[\\"k\\"]", "id": "1"}]}'
    files = {"main.tf": call("./m"), "i.tf.json": imports, "m/main.tf": provisioned}
    found = read(tmp_path, files)
    assert found.imports == {"a_x.one": "1"}
    assert found.destroy_provisioners == {"*.a_x.new"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd x && terraform apply", True),
        ("/usr/bin/tofu plan", True),
        (r"true\nterragrunt run", True),
        ("echo ${terraform.workspace} ${terraform_data.x.id} > terraform.log", False),
    ],
)
def test_a_nested_engine_is_noticed(tmp_path, command, expected):
    provisioner = f'resource "a_x" "x" {{\n  provisioner "local-exec" {{ command = "{command}" }}\n}}'
    external = f'data "external" "x" {{ program = ["sh", "-c", "{command}"] }}'
    assert [read(tmp_path, {"main.tf": text}).runs_engine for text in (provisioner, external)] == [expected] * 2


def test_threads_read_at_once(tmp_path):
    def default(number):
        files = {"main.tf": f'variable "v" {{ default = {number} }}\n' + "locals {}\n" * 50}
        return read(tmp_path / str(number), files).variables["v"].default

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(default, range(40))) == list(range(40))
