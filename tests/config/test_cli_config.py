import json

import pytest

from pytest_tfharness.config.cli_config import read_cli_config, with_dev_overrides
from tests import tools
from tests.config.folders import run, write

USERS = """
# provider_installation { dev_overrides { "no/no" = "/no" } }
disable_checkpoint = true
provider_installation {
  dev_overrides {
    "hashicorp/random" = "/old/{random}" // mine
    "me/thing"         = "/thing"
  }
  filesystem_mirror { path = "/mirror" }
}
"""


@pytest.mark.parametrize(
    ("present", "tofu", "expected"),
    [
        ([".terraformrc", ".tofurc"], False, ".terraformrc"),
        ([".terraformrc", ".tofurc"], True, ".tofurc"),
        ([".terraformrc", "xdg/opentofu/tofurc"], True, ".terraformrc"),
        (["xdg/opentofu/tofurc"], True, "xdg/opentofu/tofurc"),
        (["xdg/opentofu/tofurc"], False, None),
    ],
)
def test_each_engine_finds_its_own_file(tmp_path, present, tofu, expected):
    write(tmp_path, dict.fromkeys(present, ""))
    config = read_cli_config({"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "xdg")}, tofu=tofu)
    assert config.path == (expected and tmp_path / expected)


def test_overrides_are_read_and_comments_are_not(tmp_path):
    config = read_cli_config({"TF_CLI_CONFIG_FILE": str(write(tmp_path, {"rc": USERS}) / "rc")}, tofu=False)
    assert (config.text, config.has_installation) == (USERS, True)
    assert config.dev_overrides == {"hashicorp/random": "/old/{random}", "me/thing": "/thing"}


MIRROR = 'provider_installation {\n  network_mirror { url = "https://%smirror.test/" }\n}\n'


def read(tmp_path, text, **env):
    return read_cli_config({"HOME": str(write(tmp_path, {".terraformrc": text})), **env}, tofu=False)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("", 'credentials "a.test" { token = "new" }\nplugin_cache_dir = "/a" # note', True),
        ("", 'provider_installation {\n  dev_overrides { a = "/a" }\n  direct {}\n}', True),
        (MIRROR % "me:old@", MIRROR % "me:new@", True),
        (MIRROR % "", MIRROR % "other.", False),
        ("", 'provider_installation {\n  direct { exclude = ["a/b"] }\n}', False),
        ("", 'host "a.test" {\n  services = { "providers.v1" = "https://b.test/" }\n}', False),
    ],
)
def test_only_where_packages_come_from_counts_as_the_sources(tmp_path, one, other, same):
    assert (read(tmp_path, one).sources == read(tmp_path, other).sources) == same


@pytest.mark.parametrize(("text", "downloads"), [("", True), (MIRROR % "", True), (USERS, False)])
def test_a_configuration_of_folders_downloads_nothing(tmp_path, text, downloads):
    assert bool(read(tmp_path, text).downloads) == downloads


@pytest.mark.parametrize(
    ("text", "env", "folder"),
    [
        ('# plugin_cache_dir = "/a"', {}, ""),
        ('plugin_cache_dir = "$A/${A}"', {"A": "a"}, "a/a"),
        ('{"plugin_cache_dir": "/a"}', {"TF_PLUGIN_CACHE_DIR": ""}, "/a"),
        ('plugin_cache_dir = "/a"', {"TF_PLUGIN_CACHE_DIR": "/b"}, "/b"),
    ],
)
def test_the_plugin_cache_is_found(tmp_path, text, env, folder):
    assert read(tmp_path, text, **env).plugin_cache == folder


@pytest.mark.parametrize("content", [b"\xff}}{{", b'{"a": ', b'provider_installation { "'])
def test_a_broken_file_is_left_to_the_engine(tmp_path, content):
    write(tmp_path, {".terraformrc": content})
    assert not read_cli_config({"HOME": str(tmp_path)}, tofu=False).has_installation


@pytest.mark.parametrize(
    "users",
    [
        "",
        USERS,
        "provider_installation { direct {} }",
        json.dumps({"provider_installation": [{"dev_overrides": {"me/thing": "/thing"}, "direct": {}}]}),
    ],
    ids=["empty", "overrides", "methods", "json"],
)
def test_the_engine_uses_added_overrides(tmp_path, engine_path, users):
    build = tmp_path / 'é "%{x}'
    build.mkdir()
    binary = next(tools.MIRROR.glob("registry.terraform.io/hashicorp/random/*/*/terraform-provider-*"))
    (build / "terraform-provider-random").symlink_to(binary)
    tokens = json.dumps({"credentials": {"registry.invalid": {"token": "kept"}}})
    write(tmp_path, {".terraformrc": users, ".terraform.d/credentials.tfrc.json": tokens})
    config = read_cli_config({"HOME": str(tmp_path)}, tofu=engine_path.name == "tofu")
    text = with_dev_overrides(config, {"hashicorp/random": str(build)})
    write(tmp_path, {"rc": text, "main.tf": 'resource "random_pet" "x" {}'})
    done = run(engine_path, tmp_path, "validate", TF_CLI_CONFIG_FILE=str(tmp_path / "rc"))
    assert not done.stderr
    assert ("me/thing" in done.stdout) == ("me/thing" in users)
    assert "kept" in text


def test_providers_in_the_default_folders_are_still_found(tmp_path, engine_path):
    (tmp_path / ".terraform.d").mkdir()
    (tmp_path / ".terraform.d/plugins").symlink_to(tools.MIRROR)
    config = read_cli_config({"HOME": str(tmp_path)}, tofu=engine_path.name == "tofu")
    text = with_dev_overrides(config, {"me/thing": str(tmp_path)})
    assert '"registry.opentofu.org/hashicorp/random"' in text, "init would ask the registry"
    assert '"registry.terraform.io/hashicorp/random"' in text, "init would ask the registry"
    write(tmp_path, {"rc": text, "main.tf": 'resource "random_pet" "x" {}'})
    run(engine_path, tmp_path, "init", TF_CLI_CONFIG_FILE=str(tmp_path / "rc"))
