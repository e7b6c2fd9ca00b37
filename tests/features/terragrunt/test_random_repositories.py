"""Random repositories plan and apply as under `terragrunt run --all`. benchmarks/repositories.py tries more."""

import pytest

from tests.features.terragrunt.random_repositories import compare, draw


@pytest.mark.slow
@pytest.mark.alternate
@pytest.mark.parametrize("seed", [8, 17])
def test_each_unit_is_given_what_plain_terragrunt_gives_it(tf, tmp_path, seed):
    expected, ours, said = compare(draw(seed, 3), tmp_path, tf.engine.path)
    assert len(expected) > 3, said
    assert ours == expected, said
