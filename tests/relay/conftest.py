import itertools
import os
import urllib.request

import pytest

from tests import tools
from tests.relay.rig import Stack, WatchedRelay


@pytest.fixture
def relay(tmp_path):
    relay = WatchedRelay(tmp_path / "schemas")
    yield relay
    relay.close()
    assert relay.running == set()


@pytest.fixture
def make_stack(relay, tmp_path):
    numbers = itertools.count()

    def make(hcl, *providers, engine=tools.TERRAFORM, **options):
        return Stack(engine, relay, tmp_path / f"stack{next(numbers)}", hcl, *providers, **options)

    return make


@pytest.fixture
def moto(monkeypatch):
    """AWS on loopback. Gives a function that lists the names of a region's topics."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {"ENDPOINT_URL": url, "ACCESS_KEY_ID": "testing", "SECRET_ACCESS_KEY": "testing"}
    settings.update(EC2_METADATA_DISABLED="true", CONFIG_FILE=os.devnull, SHARED_CREDENTIALS_FILE=os.devnull)
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def topics(region):
        listed = boto3.Session().client("sns", region_name=region, endpoint_url=url).list_topics()["Topics"]
        return [topic["TopicArn"].rpartition(":")[2] for topic in listed]

    yield topics
    # What moto holds outlives its server.
    urllib.request.build_opener().open(f"{url}/moto-api/reset", b"").close()
    server.stop()
