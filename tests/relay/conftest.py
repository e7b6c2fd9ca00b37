import itertools

import pytest

from tests import tools
from tests.relay.rig import Stack, WatchedRelay


@pytest.fixture
def relay(request, tmp_path):
    """It has no schemas yet, except in a test on AWS, whose provider takes seconds to give one."""
    relay = WatchedRelay((tools.HOME.cache if "aws" in request.fixturenames else tmp_path) / "schemas")
    yield relay
    relay.close()
    assert relay.running == set()


@pytest.fixture
def make_stack(relay, tmp_path):
    numbers = itertools.count()

    def make(hcl, *providers, engine=tools.TERRAFORM, **options):
        return Stack(engine, relay, tmp_path / f"stack{next(numbers)}", hcl, *providers, **options)

    return make
