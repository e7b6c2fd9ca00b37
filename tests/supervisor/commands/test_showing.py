"""The engine that reads a plan starts beside the one that makes it. It must not outlive a plan that goes wrong."""

import psutil
import pytest

from pytest_tfharness import Harness
from tests import tools
from tests.project import until
from tests.stack_texts import PET


def showing(ws):
    """The processes of `show` in that workspace."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [each for each in found if each.info["cwd"] == str(ws.path) and "show" in (each.info["cmdline"] or ())]


@pytest.mark.compat
@pytest.mark.parametrize("ending", ["release", "interrupt", "kill"])
def test_the_reader_waits_for_the_plan_and_ends_with_it(tf, ending):
    ws = tf.workspace(hcl=PET)
    held = ws.provider("random").hold("plan")
    planning = ws.start_plan()
    held.wait()
    until(lambda: showing(ws), "the reader to start")

    if ending == "release":
        held.release()
        assert planning.plan().actions == {"random_pet.name": "create"}
    else:
        assert not getattr(planning, ending)().ok
    assert showing(ws) == []


def test_a_plan_that_is_never_saved_leaves_no_reader(tf):
    ws = tf.workspace(hcl=PET, vars={"length": "many"})
    assert not ws.plan(check=False).ok
    assert showing(ws) == []


def test_a_plan_is_read_through_a_script_that_drops_its_input(tmp_path):
    script = tmp_path / "terraform"
    script.write_text(f'#!/bin/sh\n"{tools.TERRAFORM}" "$@" </dev/null\n')
    script.chmod(0o755)
    with Harness(engine=script) as tf:
        assert tf.workspace(hcl=PET).plan().actions == {"random_pet.name": "create"}
