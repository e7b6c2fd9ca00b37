import contextlib
import logging
import os
import urllib.request
from pathlib import Path

import pytest
from hypothesis import settings

from pytest_tfharness import Harness
from tests import tools
from tests.forks import Forks
from tests.offline.account import listening
from tests.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

os.environ.update(CHECKPOINT_DISABLE="1", AWS_EC2_METADATA_DISABLED="true", TFH_MIRROR=str(tools.MIRROR))
os.environ["TFH_RETRY_PAUSE"] = "0"


def speed_up_children():
    """The suite starts thousands of short processes, and is bound by the work that they do to start."""
    # Go's programs would each spread over all cores, and collect a heap that they are about to drop.
    os.environ.setdefault("GOMAXPROCS", "1")
    os.environ.setdefault("GOGC", "400")
    paths = [str(Path(__file__).with_name("startup")), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))


speed_up_children()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """As `--dist worksteal`, which cannot be in addopts: the examples share those, and run without xdist."""
    from xdist.scheduler import WorkStealingScheduling

    return WorkStealingScheduling(config, log) if config.getoption("dist") == "load" else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The first worker starts with the tests on AWS, so that it alone imports moto, and then with the longest."""
    whole = Path(__file__).with_name("whole")
    items.sort(key=lambda item: ("aws" not in item.fixturenames, item.path.parent != whole))


@pytest.fixture(params=[tools.TERRAFORM, tools.TOFU], ids=["terraform", "tofu"])
def engine_path(request):
    """Each engine's binary, for tests that run it without the `tf` fixture."""
    assert request.param.exists(), f"{request.param} is missing: scripts/tox installs it"
    return request.param


@pytest.fixture(scope="session")
def forks():
    with contextlib.closing(Forks()) as found:
        yield found


@pytest.fixture
def project(tf, tmp_path, forks):
    """A user's project, on each engine."""
    with contextlib.closing(Project(tmp_path, tf.engine.path, forks)) as found:
        yield found


@pytest.fixture
def one_project(tmp_path, forks):
    """A user's project, for what does not depend on the engine."""
    with contextlib.closing(Project(tmp_path, tools.TERRAFORM, forks)) as found:
        yield found


@pytest.fixture(scope="session")
def emulator():
    """The address of moto's server. Tests ask for `aws`, which also empties it afterwards."""
    # This takes seconds to import, and few tests need it.
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def aws(emulator, monkeypatch):
    """An emulator on loopback. Gives a function that makes a boto3 client for a service in an account."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": emulator, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    settings.update(DEFAULT_REGION="us-east-1", EC2_METADATA_DISABLED="true")
    settings.update(CONFIG_FILE=os.devnull, SHARED_CREDENTIALS_FILE=os.devnull)
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    session = boto3.Session()

    def client(service, region="us-east-1", account=None):
        if not account:
            return session.client(service, region)
        role = f"arn:aws:iam::{account}:role/deploy"
        keys = session.client("sts").assume_role(RoleArn=role, RoleSessionName="check")["Credentials"]
        return session.client(
            service,
            region,
            aws_access_key_id=keys["AccessKeyId"],
            aws_secret_access_key=keys["SecretAccessKey"],
            aws_session_token=keys["SessionToken"],
        )

    yield client
    urllib.request.build_opener().open(f"{emulator}/moto-api/reset", b"").close()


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
def own_home(tmp_path, monkeypatch):
    """A TFH_HOME for a test that leaves something behind. It shares only the outer run's caches."""
    (home := tmp_path / "home").mkdir()
    (home / "cache").symlink_to(tools.HOME.cache)
    monkeypatch.setenv("TFH_HOME", str(home))


@pytest.fixture
def apart(tf, own_home):
    """A harness with a home of its own, for a teardown that is meant to fail."""
    with Harness(engine=tf.engine.path) as harness:
        yield harness


@pytest.fixture
def theirs(tmp_path):
    """A file that the run did not make, and must leave as it is."""
    (path := tmp_path / "kubeconfig").write_text("theirs")
    yield path
    assert path.read_text() == "theirs"
