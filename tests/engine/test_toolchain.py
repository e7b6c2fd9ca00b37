import functools
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rattler

from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.toolchain import install
from pytest_tfharness.model.errors import UsageError
from tests import tools

SUBDIR = str(rattler.Subdir.current())
INSTALL = """
import sys
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.toolchain import install
install(sys.argv[1:], Home.locate(), print)
"""


def provider(name, version, namespace="hashicorp"):
    folder = f"plugins/registry.terraform.io/{namespace}/{name}/{version}/linux_amd64"
    return f"terraform-provider-{name}", version, 0, f"{folder}/terraform-provider-{name}_v{version}"


PACKAGES = [
    *(("terraform", v, 0, "bin/terraform") for v in ("1.1.9", "1.5.2", "1.5.7", "1.15.5", "1.16.0rc1")),
    ("terraform", "1.5.7", 1, "bin/terraform"),
    ("opentofu", "1.9.1", 0, "bin/tofu"),
    provider("random", "3.8.1"),
    provider("random", "3.9.0"),
    provider("docker", "3.0.0", "kreuzwerker"),
    ("terraform-provider-old", "1.0.0", 0, "bin/terraform-provider-old_v1.0.0"),
    ("terraform-provider-hollow", "1.0.0", 0, "README"),
]


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    """A conda channel on disk, in which each binary is a script that prints its package's name."""
    root = tmp_path / "a channel"
    (root / SUBDIR).mkdir(parents=True)
    records = {}
    for name, version, build, path in PACKAGES:
        archive = root / SUBDIR / f"{name}-{version}-{build}.tar.bz2"
        content = f"#!/bin/sh\necho {name}-{version}-{build}\n".encode()
        member = tarfile.TarInfo(path)
        member.size, member.mode = len(content), 0o755
        with tarfile.open(archive, "w:bz2") as tar:
            tar.addfile(member, io.BytesIO(content))
        records[archive.name] = {
            "name": name,
            "version": version,
            "build": str(build),
            "build_number": build,
            "depends": [],
            "subdir": SUBDIR,
            "size": archive.stat().st_size,
            "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
        }
    for subdir, packages in ((SUBDIR, records), ("noarch", {})):
        (root / subdir).mkdir(exist_ok=True)
        (root / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": packages}))
    monkeypatch.setenv("TFH_CHANNEL", str(root))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    return root


@pytest.fixture(params=["osx-arm64", "linux-aarch64"])
def arm(request, channel, monkeypatch):
    """A machine for which the channel has the engines and one old provider, while linux-64 has Terragrunt too."""
    records = json.loads((channel / SUBDIR / "repodata.json").read_text())["packages"]
    built = {file: it for file, it in records.items() if "provider" not in file or "random-3.8.1" in file}
    records["terragrunt-1.0.6-0.tar.bz2"] = {**records["opentofu-1.9.1-0.tar.bz2"], "name": "terragrunt"}
    (channel / SUBDIR).rename(channel / "packages")
    for subdir, packages in ((request.param, built), ("linux-64", records)):
        shutil.copytree(channel / "packages", channel / subdir)
        listed = {file: {**record, "subdir": subdir} for file, record in packages.items()}
        (channel / subdir / "repodata.json").write_text(json.dumps({"info": {"subdir": subdir}, "packages": listed}))
    monkeypatch.setattr(rattler.Subdir, "current", lambda: rattler.Subdir(request.param))
    return request.param


@pytest.fixture
def mirror(channel, monkeypatch):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=channel)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("TFH_CHANNEL", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home/runs", tmp_path / "home/cache")


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("spec", "path", "package"),
    [
        ("terraform", "terraform/1.15.5/bin/terraform", "terraform-1.15.5-0"),
        ("terraform@1.1", "terraform/1.1.9/bin/terraform", "terraform-1.1.9-0"),
        ("terraform@1.5", "terraform/1.5.7/bin/terraform", "terraform-1.5.7-1"),
        ("Terraform@v1.5.2", "terraform/1.5.2/bin/terraform", "terraform-1.5.2-0"),
        ("terraform@1.16.0rc1", "terraform/1.16.0rc1/bin/terraform", "terraform-1.16.0rc1-0"),
        ("tofu", "opentofu/1.9.1/bin/tofu", "opentofu-1.9.1-0"),
        ("opentofu@1", "opentofu/1.9.1/bin/tofu", "opentofu-1.9.1-0"),
    ],
)
def test_the_newest_matching_engine_is_installed(home, spec, path, package):
    install([spec], home, print)
    assert files_in(home.installed_engines) == [home.installed_engines / path]
    assert subprocess.check_output([home.installed_engines / path], text=True).strip() == package


def test_provider_versions_sit_side_by_side_and_take_their_space_once(home):
    install(["random@3.8.1", "hashicorp/random"], home, print)
    binaries = files_in(home.installed_providers)
    assert [path.relative_to(home.installed_providers).parts[:4] for path in binaries] == [
        (host, "hashicorp", "random", version)
        for host in ("registry.opentofu.org", "registry.terraform.io")
        for version in ("3.8.1", "3.9.0")
    ]
    assert {path.stat().st_nlink for path in binaries} == {2}
    assert not list(home.cache.rglob("*.tar.bz2"))


def test_on_arm_what_has_a_build_is_installed_and_the_rest_is_explained(home, channel, arm):
    said, providers = [], ["docker", "random@3.9.0", "cloudflare"]
    assert install([*providers, "terragrunt", "terraform", "random@3.8.1"], home, said.append) == providers
    assert {path.name for path in files_in(home.cache / "toolchain")} == {
        "terraform",
        "terraform-provider-random_v3.8.1",
    }
    fetched = "The engine will fetch that provider itself when a test needs it."
    assert [line.removeprefix(f"{channel} has no build of ") for line in said[-4:]] == [
        *(f"{name} for {arm}. {fetched}" for name in ("docker", "random 3.9.0", "cloudflare")),
        f"terragrunt for {arm}. To test its units, install it another way and put it on PATH.",
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("dockr", 'Did you mean "docker"'), ("docker@9", r"nearest versions are: 3\.0\.0"), ("tofu@2", "no opentofu 2")],
)
@pytest.mark.usefixtures("arm")
def test_on_arm_a_mistake_is_still_refused(home, spec, message):
    with pytest.raises(UsageError, match=message):
        install(["terraform", spec], home, print)
    assert not files_in(home.cache / "toolchain")


def test_both_engines_find_providers_in_a_home_that_was_moved(home, engine_path, tmp_path):
    install(["random", "docker", "old"], home, print)
    moved = home.installed_providers.rename(tmp_path / "moved")
    (tmp_path / "main.tf").write_text(
        'terraform {\n required_providers {\n docker = { source = "kreuzwerker/docker" }\n'
        ' old = { source = "hashicorp/old" }\n random = { version = "3.9.0" }\n }\n}\n'
    )
    init = [engine_path, "init", f"-plugin-dir={moved}"]
    subprocess.run(init, cwd=tmp_path, env=tools.plain_environment(), check=True)


def test_an_exact_version_that_is_there_needs_neither_channel_nor_extra(home, monkeypatch):
    specs = ["tofu@1.9.1", "random@3.9.0"]
    install(specs, home, print)
    monkeypatch.setitem(sys.modules, "rattler", None)
    said = []
    install(specs, home, said.append)
    assert said == ["opentofu 1.9.1 is already installed", "random 3.9.0 is already installed"]
    with pytest.raises(UsageError, match="pip install py-rattler"):
        install(["tofu"], home, print)


@pytest.mark.usefixtures("mirror")
def test_parallel_installs_download_once_and_write_only_in_the_home(home, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    env.update(TFH_HOME=str(home.cache.parent), HOME=str(elsewhere), TMPDIR=str(elsewhere))
    command = [sys.executable, "-c", INSTALL, "tofu", "random"]
    installs = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    output = "".join(process.communicate()[0] for process in installs)
    assert [process.returncode for process in installs] == [0, 0, 0]
    assert output.count("downloading") == 2
    assert len(files_in(home.cache / "toolchain")) == 3
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("randon", 'no engine or provider "randon".*\n.*Did you mean "random"'),
        ("terrafrom", 'Did you mean "terraform"'),
        ("terraform@1.5.6", r"no terraform 1\.5\.6.*\n.*nearest versions are: 1\.1\.9, 1\.5\.2, 1\.5\.7"),
        *((bad, "NAME@VERSION") for bad in ("", "tofu@", "tofu>=1.9", "../random", "random@1/../2", "a/b/c")),
    ],
)
def test_a_bad_spec_is_explained_before_anything_is_installed(home, spec, message):
    with pytest.raises(UsageError, match=message):
        install(["tofu", spec], home, print)
    assert not files_in(home.cache / "toolchain")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("hashicorp/docker", "holds kreuzwerker/docker, not hashicorp/docker"),
        ("hollow", "no provider binary"),
    ],
)
def test_a_package_that_holds_something_else_is_refused(home, spec, message):
    with pytest.raises(UsageError, match=message):
        install([spec], home, print)
    assert not files_in(home.cache / "toolchain")


@pytest.mark.usefixtures("mirror")
def test_a_damaged_or_missing_download_installs_nothing(home, channel):
    archive = channel / SUBDIR / "opentofu-1.9.1-0.tar.bz2"
    archive.write_bytes(archive.read_bytes()[:-1])
    with pytest.raises(UsageError, match="does not match the checksum"):
        install(["tofu"], home, print)
    archive.unlink()
    with pytest.raises(UsageError, match=r"cannot download opentofu 1\.9\.1"):
        install(["tofu"], home, print)
    assert not files_in(home.cache / "toolchain")


def test_an_unreachable_channel_is_named_without_its_password(home, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TFH_CHANNEL", f"http://me:swordfish@127.0.0.1:{deaf.getsockname()[1]}/forge")
        with pytest.raises(UsageError, match=r"cannot read the list of packages.*\n.*TFH_CHANNEL") as caught:
            install(["tofu"], home, print)
    assert "swordfish" not in str(caught.value)


def test_install_says_when_an_engine_on_the_path_will_be_used_instead(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tools.TOFU.parent))
    said = []
    install(["tofu", "terraform"], Home(tmp_path / "runs", tmp_path / "cache"), said.append)
    assert [line for line in said if "PATH" in line] == [
        f"{tools.TOFU} is on PATH and comes first. To use this one: --tfh-engine tofu@1.9.1"
    ]
