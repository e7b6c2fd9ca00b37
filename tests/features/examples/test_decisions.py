"""What counts as an example, as the repository's own address, as a break and as a rename."""

import zlib
from pathlib import PurePath

import pytest

from pytest_tfharness.config.module import read_module
from pytest_tfharness.features.examples.example import read_example
from pytest_tfharness.features.examples.finding import find_below
from pytest_tfharness.features.examples.interface import breaks
from pytest_tfharness.features.examples.releases import releases_of
from pytest_tfharness.features.examples.renames import advice_on_renames
from pytest_tfharness.features.examples.repository import Repository
from pytest_tfharness.model.plan import Plan
from tests.config.folders import write
from tests.features.examples.modules import MODULE, example, git

SOMETHING = 'resource "terraform_data" "it" {}'


def test_which_folders_are_examples(tmp_path):
    examples = {
        "examples/basic": example("./helper") + example("../fixture").replace("queue", "fixture"),
        "examples/advanced": example("../plain"),
        "examples/plain": SOMETHING,
        "examples/group/deep": SOMETHING,
        "examples/test": SOMETHING,
        "samples/linked": SOMETHING,
        "examples/typo": "resource {{",
        "modules/net/example": SOMETHING,
    }
    others = {
        ".": MODULE,
        "examples/basic/helper": SOMETHING,
        "examples/basic/tests/setup": SOMETHING,
        "examples/basic/.terraform/modules/x/examples/theirs": SOMETHING,
        "examples/fixture": MODULE,
        "examples/common": 'terraform { required_version = ">= 1" }',
        "ignored/examples/theirs": SOMETHING,
    }
    write(tmp_path, {f"{folder}/main.tf": text for folder, text in (examples | others).items()})
    (tmp_path / "modules/examples").symlink_to("../samples")
    (tmp_path / "examples/basic/examples").symlink_to("..")
    found = find_below(tmp_path, tmp_path, {tmp_path / "ignored"})
    assert sorted(str(folder.relative_to(tmp_path)) for folder in found.examples) == sorted(examples)


def test_where_the_search_starts_does_not_change_what_is_an_example(tmp_path):
    top = tmp_path / "example"
    write(top, {f"{folder}/main.tf": SOMETHING for folder in (".", "modules/a", "examples/group/deep")})
    for start in (".", "examples", "examples/group", "examples/group/deep"):
        assert find_below(top / start, top, ()).examples == [top / "examples/group/deep"]


@pytest.mark.parametrize(
    ("module", "tags", "releases"),
    [
        (".", "v1 1.2.0-rc1 release-2.0 7 nightly deploy-2024-01-01", "v1 1.2.0-rc1 release-2.0 7"),
        ("modules/net", "v3.0 net/v1.0.0 net-1.1 modules/net@v2 db-v2/v1.0", "net/v1.0.0 net-1.1 modules/net@v2"),
        ("modules/net/inner", "net/v1.0.0 db-v2/v1.0.0", "net/v1.0.0"),
        ("modules/db-v2", "net/v1.0.0 db-v2/v1.0.0", "db-v2/v1.0.0"),
        (".", "v1.0.0 net/v2.0.0", "v1.0.0"),
        ("modules/new", "net/v2.0.0 nightly", "net/v2.0.0"),
        (".", "stable", "stable"),
    ],
)
def test_which_tags_are_releases_of_a_module(module, tags, releases):
    folders = [PurePath(name) for name in (".", "modules/net", "modules/db-v2")]
    assert releases_of([PurePath(module)], tags.split(), folders) == releases.split()


def call(source, *arguments):
    given = "".join(f"  {name} = 1\n" for name in arguments)
    return f'module "m{zlib.crc32(source.encode())}" {{\n  source = "{source}"\n{given}}}\n'


@pytest.mark.parametrize(
    ("remote", "root", "calls", "own"),
    [
        ("git@host.test:Acme/terraform-aws-queue.git", "", call("acme/queue/aws"), "acme/queue/aws"),
        ("https://host.test/acme/terraform-aws-queue", "", call("tf.test/acme/queue/aws//a"), "tf.test/acme/queue/aws"),
        (
            "ssh://git@host.test:22/a/b.git",
            "",
            call("git::https://host.test/a/b//c?ref=v1"),
            "git::https://host.test/a/b",
        ),
        # A fork, and then a copy that has lost its name too.
        ("https://host.test/me/terraform-aws-queue", "", call("acme/queue/aws"), "acme/queue/aws"),
        ("", "", call("acme/queue/aws", "name", "words") + call("acme/vpc/aws", "name"), "acme/queue/aws"),
        ("", "", call("acme/vpc/aws", "name", "cidr"), None),
        ("", "", call("../..") + call("acme/vpc/aws", "name"), None),
        # A module that wraps its namesake, and one whose example uses its namesake beside it.
        ("https://host.test/me/terraform-aws-queue", call("acme/queue/aws"), call("acme/queue/aws", "name"), None),
        ("https://host.test/me/terraform-aws-queue", "", call("../..") + call("acme/queue/aws"), None),
    ],
)
def test_which_address_is_the_repositorys_own(tmp_path, remote, root, calls, own):
    write(tmp_path, {"main.tf": MODULE + root, "examples/a/main.tf": calls})
    git(tmp_path, "init")
    if remote:
        git(tmp_path, "remote", "add", "origin", remote)
    found = read_example(tmp_path / "examples/a", Repository(tmp_path), {})
    assert list(found.own_addresses) == ([own] if own else [])
    assert bool(list(found.notes("a"))) == ("../.." not in calls)


@pytest.mark.parametrize("calls", [call("tf.test/acme/net/aws"), call("tf.test/acme/network/aws", "name")])
def test_a_module_below_the_top_can_have_an_address_of_its_own(tmp_path, calls):
    write(tmp_path, {"modules/net/main.tf": MODULE, "modules/net/examples/a/main.tf": calls})
    found = read_example(tmp_path / "modules/net/examples/a", Repository(tmp_path), {})
    assert list(found.own_sources.values()) == found.modules == [tmp_path / "modules/net"]


def test_the_user_has_the_last_word_on_an_address(tmp_path):
    write(tmp_path, {"main.tf": MODULE, "examples/a/main.tf": call("x/y/z", "name") + call("x/own/z", "other")})
    found = read_example(tmp_path / "examples/a", Repository(tmp_path), {"x/y/z": None, "x/own/z": tmp_path})
    assert (found.own_addresses, found.modules) == ({}, [tmp_path])


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('variable "a" {}', 'variable "a" { default = null }\nvariable "b" { default = 1 }\noutput "c" {}', []),
        (
            'variable "subnet" {}',
            'variable "subnets" { default = [] }',
            ['"subnet" is gone; was it renamed to "subnets"?'],
        ),
        ('output "id" {}', "", ['output "id" is gone']),
        ('variable "a" { default = null }', '\nvariable "a" {}', ["so it is now required (main.tf:2)"]),
        ("", 'variable "a" {}', ['variable "a" is new and required']),
    ],
)
def test_which_changes_break_a_caller(tmp_path, old, new, expected):
    found = list(breaks(*(read_module(tmp_path, tofu=False, added={"main.tf": it.encode()}) for it in (old, new))))
    assert len(found) == len(expected)
    assert all(map(str.__contains__, found, expected))


def plan_of(deleted, created):
    def entry(address, action, side, values):
        key = {"index": int(address[-2])} if address.endswith("]") else {}
        change = {"actions": [action], side: values, "after_unknown": {"id": action == "create"}}
        return {"address": address, "type": "t", **key, "change": change}

    changes = [entry(address, "delete", "before", {"id": "1", **values}) for address, values in deleted.items()]
    changes += [entry(address, "create", "after", values) for address, values in created.items()]
    return Plan("stack", {"resource_changes": changes}, None)


@pytest.mark.parametrize(
    ("deleted", "created", "expected"),
    [
        ({"t.a": {"name": "x", "size": 3}}, {"t.b": {"name": "x", "size": None}}, "root module: t.a t.b"),
        ({"t.a": {"name": "x", "tags": {}}}, {"t.a[0]": {"name": "x", "tags": {"a": "b"}}}, "root module: t.a t.a[0]"),
        ({'module.m["a.b"].t.a[0]': {}}, {'module.m["a.b"].module.n.t.a[0]': {}}, "in modules/m: t.a module.n.t.a"),
        (
            {"t.a[0]": {"name": "x"}, "t.b[1]": {"name": "y"}},
            {"t.c[0]": {"name": "x"}, "t.c[1]": {"name": "y"}},
            "root module: t.a[0] t.c[0] t.b[1] t.c[1]",
        ),
        ({"t.a": {"name": "x"}}, {"t.b": {"name": "y"}}, ""),
    ],
)
def test_what_looks_like_a_rename(deleted, created, expected):
    advice = advice_on_renames(plan_of(deleted, created), {"": ".", "module.m.": "modules/m"})
    words = [word for word in advice.split() if word not in ("moved", "{", "}", "from", "to", "=")]
    assert " ".join(words).endswith(expected)
    assert bool(advice) == bool(expected)
