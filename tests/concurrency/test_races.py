import json
import threading

import pytest

from pytest_tfharness import StateLocked, UsageError
from tests.stack_texts import FILE, PET


@pytest.mark.slow
@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
@pytest.mark.alternate
def test_two_applies_on_one_state_give_one_winner_fifty_times(tf, served):
    ws = tf.workspace(hcl=PET, backend=tf.state_server() if served else None)
    rivals = [ws, ws.twin()]
    ws.init()
    for _ in range(50):
        # Whoever takes the lock is kept inside it until the other has given up.
        held = ws.provider("random").hold("plan")

        def apply(rival, held=held):
            with held:
                try:
                    return rival.apply()
                except StateLocked:
                    held.wait()
                    raise

        outcomes = tf.race(*(lambda rival=rival: apply(rival) for rival in rivals))
        (winner,) = (outcome for outcome in outcomes if outcome.error is None)
        (loser,) = (outcome for outcome in outcomes if isinstance(outcome.error, StateLocked))
        assert winner.value.ok
        tf.assert_overlapped(winner, loser)
    assert rivals[0].outputs["name"] == rivals[1].state["random_pet.name"]["id"]


@pytest.mark.compat
@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
def test_state_locked_names_the_holder(tf, served):
    ws = tf.workspace(hcl=PET, backend=tf.state_server() if served else None)
    twin = ws.twin()
    with ws.provider("random").hold("create") as held:
        ws.start_apply()
        held.wait()
        with pytest.raises(StateLocked, match="Operation: OperationTypeApply") as locked:
            twin.plan()
    assert locked.value.holder.keys() >= {"ID", "Who", "Created"}


def test_what_a_twin_makes_is_destroyed(tf, tmp_path):
    with tf.workspace(hcl=FILE) as ws:
        ws.twin().apply(vars={"path": tmp_path / "made"})
        assert list(ws.state) == ["local_file.it"]
    assert not (tmp_path / "made").exists()


def test_a_race_returns_each_outcome_in_order(tf):
    together = threading.Barrier(2)
    first, second, third = tf.race(lambda: together.wait() * 0 + 1, together.wait, lambda: 1 / 0)
    assert (first.value, second.error, type(third.error)) == (1, None, ZeroDivisionError)
    tf.assert_overlapped(first, second)
    with pytest.raises(AssertionError, match="overlapped for"):
        tf.assert_no_overlap(first, second)
    (later,) = tf.race(list)
    with pytest.raises(AssertionError, match="did not overlap: the first ended"):
        tf.assert_overlapped(first, later)
    with pytest.raises(UsageError, match="takes callables"):
        tf.race(1)


def test_a_watch_records_what_a_file_goes_through(tf, tmp_path):
    path, scratch = tmp_path / "state", tmp_path / "scratch"

    def become(content):
        scratch.write_text(content)
        scratch.replace(path)
        watch.wait_for(lambda seen: seen == content.encode())

    with tf.watch(path) as watch:
        become(json.dumps({"serial": 1}))
        become(json.dumps({"serial": 3}))
        watch.assert_never_empty()
        watch.assert_serials_rose()
        become("")
        become(json.dumps({"serial": 2}))
    assert watch.sizes == [13, 13, 0, 13]
    with pytest.raises(AssertionError, match="was seen empty"):
        watch.assert_never_empty()
    with pytest.raises(AssertionError, match="fell from 3 to 2"):
        watch.assert_serials_rose()


def test_watching_a_file_that_never_exists_proves_nothing(tf, tmp_path):
    with tf.watch(tmp_path / "misspelt") as watch, pytest.raises(AssertionError, match="never existed"):
        watch.assert_never_empty()
