import pytest

from example_stacks.forum.cluster import cluster_in


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with cluster_in(tmp_path_factory.mktemp("cluster")) as running:
        yield running
