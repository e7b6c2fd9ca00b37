import logging
import os
import urllib.request

import boto3
import pytest
from moto.server import ThreadedMotoServer

from pytest_tfharness import Harness


@pytest.fixture
def apart(tf, tmp_path, monkeypatch):
    """A harness with a home of its own, for a teardown that is meant to fail."""
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    with Harness(engine=tf.engine.path) as harness:
        yield harness


@pytest.fixture
def aws(monkeypatch):
    """An emulator on loopback. Gives a function that makes a boto3 client for a service in an account."""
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
