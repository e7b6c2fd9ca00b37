import pytest


@pytest.fixture
def build(tf):
    """The released random provider stands in for what `go build` gives a provider's author."""
    ws = tf.workspace("stack")
    ws.init()
    (package,) = ws.path.glob(".terraform/providers/*/hashicorp/random/*/*/")
    return next(package.glob("terraform-provider-random*")).resolve()
