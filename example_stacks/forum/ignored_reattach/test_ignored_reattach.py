"""A provider waits in a debugger, and no breakpoint is ever hit."""

import json
import subprocess

import pytest

from pytest_tfharness import UsageError

# The stack's `source` is hashicorp/random.
MISMATCHED = "example.com/me/random"


def test_the_plain_engine_launches_its_own_copy_without_a_word(tf, build, plain_env, tmp_path):
    debugged = tf.start_provider(MISMATCHED, build)
    ws, log = tf.workspace("stack"), tmp_path / "engine.log"
    ws.init()

    env = plain_env | {"TF_REATTACH_PROVIDERS": json.dumps(debugged), "TF_LOG": "debug", "TF_LOG_PATH": log}
    plan = subprocess.run([tf.engine.path, "plan"], cwd=ws.path, env=env, capture_output=True, text=True, check=True)

    assert "Warning" not in plan.stdout + plan.stderr
    assert "starting plugin: path=.terraform/providers/" in log.read_text()


def test_the_harness_names_the_mismatch(tf, build):
    ws = tf.workspace("stack", reattach=tf.start_provider(MISMATCHED, build))

    with pytest.raises(UsageError, match=f'names "{MISMATCHED}"') as raised:
        ws.plan()
    raised.match(r'Use the key "registry\.\w+\.\w+/hashicorp/random"')


def test_the_right_address_attaches(tf, build):
    ws = tf.workspace("stack", reattach=tf.start_provider("hashicorp/random", build))
    ws.apply()

    ws.provider("random").assert_attached()
