"""A stack reads the file that another's state was pulled into, and finds it empty."""

import shutil
from pathlib import Path

import pytest

from pytest_tfharness import OutputUnavailable


def test_the_redirect_empties_the_file_until_the_pull_answers(tf, start_pull, tmp_path):
    server, file = tf.state_server(), tmp_path / "pulled.tfstate"
    upstream = tf.workspace("stack", backend=server)
    upstream.apply()
    assert start_pull(upstream.path, file).wait() == 0

    with tf.watch(file) as watch:
        with server.hold("GET") as request:
            pull = start_pull(upstream.path, file)
            request.wait()
            assert file.read_text() == ""
        assert pull.wait() == 0

    assert [size > 0 for size in watch.sizes[:3]] == [True, False, True]


def test_a_pull_in_a_folder_with_no_backend_succeeds_and_prints_nothing(tf, start_pull, tmp_path):
    tf.workspace("stack", backend=tf.state_server()).apply()
    checkout, file = shutil.copytree(Path(__file__).parent / "stack", tmp_path / "stack"), tmp_path / "pulled.tfstate"

    assert start_pull(checkout, file).wait() == 0
    assert file.read_text() == ""


def test_a_reference_waits_for_the_whole_state(tf):
    server = tf.state_server()
    upstream = tf.workspace("stack", name="upstream", backend=server)
    downstream = tf.workspace("stack", name="downstream", vars={"upstream": upstream.ref("name")})
    save = server.hold("POST")

    def look_while_the_state_is_unsaved():
        with save:
            save.wait()
            assert downstream.provider("random").calls == []
            with pytest.raises(OutputUnavailable):
                upstream.outputs["name"]

    applied, looked = tf.race(lambda: tf.apply_all(downstream), look_while_the_state_is_unsaved)

    assert (applied.error, looked.error) == (None, None)
    assert downstream.outputs["name"].startswith(upstream.outputs["name"])
