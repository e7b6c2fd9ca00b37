import os
import signal

import pytest

from pytest_tfharness.engine.process import LocalProcess


def start(folder, command):
    return LocalProcess(["sh", "-c", command], cwd=folder, env=os.environ, stdout=folder / "out", stderr=folder / "err")


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="before Python 3.13, macOS has no waitid")
def test_a_process_that_is_only_stopped_is_not_killed_where_waitid_answers_for_it(tmp_path, monkeypatch):
    waitid, stops = os.waitid, []

    def as_on_macos(kind, pid, options):
        found = waitid(kind, pid, options | os.WSTOPPED)
        if found.si_code == os.CLD_STOPPED:
            stops.append(found)
            if len(stops) == 2:
                os.kill(pid, signal.SIGCONT)
        return found

    monkeypatch.setattr(os, "waitid", as_on_macos)
    assert (start(tmp_path, "kill -STOP $$; exit 3").wait(), len(stops)) == (3, 2)


def test_the_exit_code_is_had_without_waitid(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "waitid", raising=False)
    assert start(tmp_path, "exit 3").wait() == 3
