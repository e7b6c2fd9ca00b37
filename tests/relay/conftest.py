import itertools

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
