"""Whatever goes wrong in the supervisor, the run hears of it."""

import asyncio
import logging
import threading

import pytest

from pytest_tfharness.concurrency.schedule import Schedule
from pytest_tfharness.engine.home import Home
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.supervisor import background, registry, sweep
from pytest_tfharness.supervisor.hooks import SupervisorHooks
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.shared_stacks import SharedStacks

SETTINGS = Settings(mirror=None, relay=True, keep="never", grace=1, cleanup_timeout=60, debug=None)
ENGINE = {"name": "terraform", "version": "1.15.5", "path": "/bin/false", "image": None}


def fail(*_, **__):
    raise ZeroDivisionError("nobody expected this")


def idle_hooks(workspace, neighbours):
    return [SupervisorHooks()]


@pytest.fixture
def run(tmp_path):
    """A registry with "app", which needs "net", and with "other". None was applied, so no engine runs."""
    home = Home(tmp_path / "runs", tmp_path / "cache")
    made = Registry(RunContext(home, RunFolder(home.runs / "1"), SETTINGS), idle_hooks)
    for name, needs in {"net": [], "app": ["net"], "other": []}.items():
        (folder := made.run.journal.folder / name).joinpath("tree").mkdir(parents=True)
        entry = Entry(name, name, "test", "inline", str(folder), ENGINE, "tree", needs=needs)
        made.register(entry, {}, checks_names=False)
    return made


def fates(reports):
    return {report.name: report.fate for report in reports}


def on_disk(run):
    return {entry.name: entry.problem for _, entry in run.run.journal.entries()}


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, OSError])
@pytest.mark.parametrize("step", ["Teardown.__init__", "Teardown.run", "Teardown.keep", "spares", "hooks", "traps"])
def test_an_error_fails_its_stack_and_holds_back_what_that_needs(run, monkeypatch, step, error):
    def broken(*_):
        raise error("nobody expected this")

    app, keep = run["app"], step == "Teardown.keep"
    if step.startswith("Teardown"):
        only_app = type("Broken", (registry.Teardown,), {step.partition(".")[2]: broken})
        whole = registry.Teardown
        monkeypatch.setattr(registry, "Teardown", lambda ws, report: (only_app if ws is app else whole)(ws, report))
    elif step == "spares":
        monkeypatch.setattr(run.run, "discard_spares", lambda root: root.parent.name == "app" and broken())
    else:
        monkeypatch.setattr(*((app.hooks[0], "test_gone") if step == "hooks" else (app.faults[0], "clear")), broken)

    reports = run.tear_down(["net", "other"], keep=keep)

    rest = {"net": "kept", "other": "kept"} if keep else {"net": "failed", "other": "destroyed"}
    assert fates(reports) == {"app": "failed", **rest}
    assert 'teardown of stack "app"' in on_disk(run)["app"]
    assert "nobody expected this" in on_disk(run)["app"]
    assert "net" in on_disk(run)


@pytest.mark.parametrize("steps", [["order.batches"], ["Teardown", "explain_failure"]])
def test_an_error_that_is_no_one_stacks_fails_them_all(run, monkeypatch, steps):
    for step in steps:
        monkeypatch.setattr(f"{registry.__name__}.{step}", fail)
    assert fates(run.tear_down(["net", "other"])) == dict.fromkeys(["app", "net", "other"], "failed")
    assert all("sweep --yes" in problem for problem in on_disk(run).values())
    assert len(on_disk(run)) == 3


def test_a_folder_that_cannot_be_removed_holds_nothing_back(run, monkeypatch):
    monkeypatch.setattr(RunFolder, "discard", fail)
    assert ["was destroyed, but its folder" in report.message for report in run.tear_down(["net"])] == [True, True]


def test_a_shared_stack_stays_if_nothing_tells_whether_it_is_in_use(run, monkeypatch):
    shared = SharedStacks(run, Group("group", run.run.home))
    shared.add("net", "key")
    monkeypatch.setattr(Group, "in_use", fail)
    assert fates(shared.finish("everything", keep=False)) == {"app": "destroyed", "other": "destroyed", "net": "failed"}
    assert list(on_disk(run)) == ["net"]


def test_a_sweep_goes_on_after_an_error(run, monkeypatch):
    monkeypatch.setattr(sweep, "restore", lambda run, entry, engine: entry.name == "app" and fail())
    reports = sweep.Sweep(run.run.home, SETTINGS, idle_hooks).run(
        run.run.journal, ["app", "net", "other"], lambda _: None
    )
    assert fates(reports) == {"app": "failed", "net": "failed", "other": "destroyed"}
    assert on_disk(run).keys() == {"app", "net"}


def test_a_workspace_that_could_not_be_added_says_why(run):
    run.register(Entry("odd", "odd", "", "", "", {}, "tree"), {}, checks_names=False)
    with pytest.raises(HarnessError, match='stack "odd" could not be set up'):
        run["odd"]
    assert fates(run.tear_down(["odd"])) == {"odd": "failed"}


def test_an_error_in_a_thread_or_a_task_is_reported_once_by_the_next_teardown(run, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    monkeypatch.setattr(logging.getLogger("asyncio"), "handlers", [])
    background.catch_all()

    async def raising(error):
        raise error

    async def spawn():
        tasks = TaskSet()
        tasks.spawn(raising(KeyError("of a task")))
        tasks.spawn(raising(ConnectionResetError("of a connection")))
        tasks.spawn(raising(KeyError("of its caller")), awaited=True)
        await tasks.finish()

    asyncio.run(spawn())
    (thread := threading.Thread(target=fail)).start()
    thread.join()

    (report,) = run.tear_down([])
    texts = ["of a task", "nobody expected this", "of a connection", "of its caller"]
    assert (report.fate, [text in report.message for text in texts]) == ("failed", [True, True, False, False])
    assert run.tear_down([]) == []


def test_a_schedule_raises_an_error_once_the_other_nodes_have_run():
    ran = []
    with pytest.raises(ZeroDivisionError):
        Schedule({"bad": [], "good": [], "after": ["bad"]}, lambda n: fail() if n == "bad" else ran.append(n), 1).run()
    assert ran == ["good"]
