"""Hold or fail a real provider's call, so that a test of an interrupt or a race needs no sleep."""

import pytest

from pytest_tfharness import StateLocked, TerraformError


def test_an_interrupt_keeps_finished_work(tf):
    ws = tf.workspace(".")
    second = ws.provider("random").hold("create", nth=2)
    apply = ws.start_apply()
    second.wait()

    assert apply.interrupt().interrupted
    assert "random_pet.first" in ws.state
    assert "random_pet.third" not in ws.state


def test_a_failed_apply_can_be_finished(tf):
    ws = tf.workspace(".")
    ws.provider("random").fail("create", nth=3, message="quota exceeded")
    with pytest.raises(TerraformError, match="quota exceeded"):
        ws.apply()

    assert ws.plan().actions == {"random_pet.third": "create"}


def test_a_second_apply_finds_the_state_locked(tf):
    ws = tf.workspace(".")
    colleague = ws.twin()
    with ws.provider("random").hold("create") as create:
        apply = ws.start_apply()
        create.wait()
        with pytest.raises(StateLocked):
            colleague.apply()

    assert apply.wait().ok
