"""What the operating system lets a confined process reach."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tfharness.engine import confinement
from pytest_tfharness.engine.confinement import Confinement, Traffic
from pytest_tfharness.offline.cutoff import credentials_in, imitate_home

ATTEMPT = """
import socket, sys
from socket import *
try:
    exec(sys.argv[1])
except PermissionError:
    sys.exit(13)
"""


def reaches(confined, code, **options):
    status = confined.popen([sys.executable, "-IS", "-c", ATTEMPT, code], **options).wait()
    assert status in (0, 13)
    return status == 0


@pytest.fixture
def other_programs_socket(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("docker.sock")
        server.listen()
        yield str(tmp_path / "docker.sock")


def test_only_the_given_port_is_reached_and_each_refusal_is_recorded(account):
    traffic, tcp = Traffic(), f"create_connection(('127.0.0.1', {account.port}))"
    assert not reaches(Confinement(traffic), tcp)
    assert not reaches(Confinement(traffic), f"socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {account.port}))")
    assert not reaches(Confinement(traffic), f"socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', {account.port}))")
    assert not reaches(Confinement(), tcp)
    assert (account.connections, traffic.refused[0][1], len(traffic.refused)) == (0, f"127.0.0.1:{account.port}", 2)

    allowed = Confinement(traffic, ports=frozenset([account.port]))
    assert reaches(allowed, tcp)
    assert not reaches(allowed, tcp.replace("127.0.0.1", "127.0.0.2"))


def test_only_its_own_unix_sockets_and_the_given_ones_are_reached(other_programs_socket):
    confined, connect = Confinement(Traffic()), "socket(AF_UNIX).connect('docker.sock')"
    Path("link").symlink_to("docker.sock")
    assert not reaches(confined, connect)
    assert not reaches(confined, connect.replace("docker.sock", "link"))
    assert [address for _, address in confined.traffic.refused] == [other_programs_socket] * 2
    assert reaches(confined, "s = socket(AF_UNIX); s.bind('own'); s.listen(); socket(AF_UNIX).connect('own')")
    assert reaches(Confinement(Traffic(), sockets=frozenset([other_programs_socket])), connect)


def test_a_kernel_that_cannot_watch_still_cuts_the_network_off(monkeypatch, account, other_programs_socket):
    monkeypatch.setattr(confinement, "can_watch", lambda: False)
    assert not reaches(Confinement(Traffic()), f"create_connection(('127.0.0.1', {account.port}))")
    assert reaches(Confinement(Traffic()), "socket(AF_UNIX).connect('docker.sock')")
    assert (confinement.why_impossible(), "state server" in confinement.why_impossible(with_ports=True)) == ("", True)


def test_a_child_of_the_process_is_confined_too(account):
    script = f"sh -c 'bash -c \"exec 3<>/dev/tcp/127.0.0.1/{account.port}\"'"
    assert Confinement(Traffic()).popen(["sh", "-c", script], stderr=subprocess.DEVNULL).wait() != 0
    assert account.connections == 0


def test_a_path_is_a_parameter_of_the_macos_profile():
    words = Confinement(Traffic(), frozenset(['/a") (allow default']), frozenset([80])).sandbox_command()
    assert (words[1:3], words[-1].count("(allow default")) == (["-D", 'SOCKET0=/a") (allow default'], 1)
    assert '(allow network-outbound (remote tcp "localhost:80"))' in words[-1]


def test_credentials_are_withheld_and_other_variables_are_not():
    withheld = {"AWS_PROFILE", "AWS_SESSION_TOKEN", "ARM_CLIENT_ID", "KUBECONFIG", "GITHUB_TOKEN", "DD_API_KEY"}
    withheld |= {"CLOUDSDK_CONFIG", "SSH_AUTH_SOCK", "TF_TOKEN_example_com", "PGPASSWORD", "AWS_ACCESS_KEY_ID"}
    kept = {"PATH", "AWS_REGION", "GOOGLE_PROJECT", "TF_VAR_password", "GIT_AUTHOR_NAME", "STAGE", "GIVEN_TOKEN"}
    env = dict.fromkeys(withheld | kept, "text") | {"DATABASE_URL": "postgres://me:secret@host/db"}
    assert credentials_in(env, given=["GIVEN_TOKEN", "AWS_ACCESS_KEY_ID"]) == {*withheld, "DATABASE_URL"}


def test_the_home_folder_lacks_only_the_credentials(tmp_path):
    names = [".aws/credentials", ".config/gcloud/a", ".config/git/config", ".gitconfig", ".netrc"]
    for name in names:
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).touch()
    imitate_home(tmp_path / "home", tmp_path / "other")
    assert [name for name in names if (tmp_path / "other" / name).exists()] == [".config/git/config", ".gitconfig"]
