import pytest

from pytest_tfharness.relay.shapes import Shape, secret_texts

LOGIN = Shape("object", members={"password": Shape("string", sensitive=True), "extra": Shape("dynamic")})
LOGINS = [{"password": "hunter2", "extra": "plain"}]


@pytest.mark.parametrize("sent", [LOGINS, [b'["tuple"]', LOGINS]], ids=["plain", "with its type"])
def test_a_sensitive_attribute_of_a_nested_block_is_found(sent):
    shape = Shape("object", members={"login": Shape("list", element=LOGIN, block=True)})
    assert secret_texts(shape, {"login": sent}) == ["hunter2"]
