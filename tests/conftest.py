import contextlib
import logging
import os
import urllib.request

import pytest
from hypothesis import settings

from pytest_tfharness import Harness
from tests import tools
from tests.offline.account import listening
from tests.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

os.environ.update(CHECKPOINT_DISABLE="1", AWS_EC2_METADATA_DISABLED="true", TFH_MIRROR=str(tools.MIRROR))


@pytest.fixture(params=[tools.TERRAFORM, tools.TOFU], ids=["terraform", "tofu"])
def engine_path(request):
    """Each engine's binary, for tests that run it without the `tf` fixture."""
    assert request.param.exists(), f"{request.param} is missing: scripts/tox installs it"
    return request.param


@pytest.fixture
def project(tf, tmp_path):
    """A user's project, on each engine."""
    with contextlib.closing(Project(tmp_path, tf.engine.path)) as found:
        yield found


@pytest.fixture
def one_project(tmp_path):
    """A user's project, for what does not depend on the engine."""
    with contextlib.closing(Project(tmp_path, tools.TERRAFORM)) as found:
        yield found


@pytest.fixture
def aws(monkeypatch):
    """An emulator on loopback. Gives a function that makes a boto3 client for a service in an account."""
    # These take seconds to import, and few tests need them.
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    settings = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
    for name, value in {**settings, "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def client(service, region="us-east-1", account=None):
        session = boto3.Session()
        if account:
            role = f"arn:aws:iam::{account}:role/deploy"
            keys = session.client("sts").assume_role(RoleArn=role, RoleSessionName="check")["Credentials"]
            session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"])
        return session.client(service, region)

    yield client
    # Its data belongs to this process, and would outlive the server.
    urllib.request.urlopen(f"{os.environ['AWS_ENDPOINT_URL']}/moto-api/reset", b"").close()
    server.stop()


@pytest.fixture
def account():
    with listening() as server:
        yield server


@pytest.fixture(scope="module")
def one_tf():
    """For what does not depend on the engine."""
    with Harness(engine=tools.TERRAFORM) as tf:
        yield tf


@pytest.fixture
def apart(tf, tmp_path, monkeypatch):
    """A harness with a home of its own, for a teardown that is meant to fail."""
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    with Harness(engine=tf.engine.path) as harness:
        yield harness


@pytest.fixture
def theirs(tmp_path):
    """A file that the run did not make, and must leave as it is."""
    (path := tmp_path / "kubeconfig").write_text("theirs")
    yield path
    assert path.read_text() == "theirs"
