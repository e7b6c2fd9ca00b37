"""A listener that plays the account gets a connection only if `real=` allowed it."""

import pytest

from tests.whole import draws


@pytest.mark.alternate
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_only_what_is_named_as_real_is_reached(project, seed):
    cases = draws.play(project, seed, list(draws.WAYS))
    assert (draws.trespasses(cases), draws.hindered(cases)) == ([], [])
