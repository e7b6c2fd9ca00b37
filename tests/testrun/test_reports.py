import os
import pty
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from pytest_tfharness.testrun.timeline import write_report
from tests.project import passed, until
from tests.stack_texts import PET


@pytest.mark.compat
def test_a_failure_shows_the_users_line_the_diagnostic_and_the_commands(project):
    project.write(
        {
            "pet/main.tf": PET,
            "test_it.py": 'def test_it(tf):\n    tf.workspace("pet").apply(vars={"length": -0.5}, parallelism=2)',
        }
    )
    output = project.pytest("--showlocals").stdout
    assert f"at {project.folder}/pet/main.tf:7" in output
    assert "   7 |   length = var.length" in output
    assert re.search(r"pet: apply -parallelism=2  \[failed \(exit 1\), ", output)
    assert "test_it.py:2: TerraformError" in output
    for clutter in ("pytest_tfharness/", '"@level"', str(project.home / "runs")):
        assert clutter not in output


def test_plain_asserts_read_well(one_project):
    tests = """
        import pytest

        @pytest.fixture(scope="module")
        def ws(tf):
            ws = tf.workspace("pet")
            ws.apply()
            return ws

        def test_address(ws):
            assert "random_pet.nam" in ws.state

        def test_resource(ws):
            assert ws.state["random_pet.name"] == {**ws.state["random_pet.name"], "length": 9}

        def test_plan(ws):
            plan = ws.plan(vars={"length": 3})
            assert plan.empty
        """
    one_project.write({"pet/main.tf": PET, "test_it.py": tests})
    output = one_project.pytest().stdout
    assert 'Did you mean "random_pet.name"?' in output
    assert "{'length': 2} != {'length': 9}" in output
    assert '<Plan for "pet": 1 to replace>.empty' in output


def test_a_retry_is_reported(one_project):
    tests = """
        def test_it(tf):
            ws = tf.workspace("pet")
            ws.provider("random").fail("create", message="Throttled")
            ws.apply(retry="Throttled")
        """
    one_project.write({"pet/main.tf": PET, "test_it.py": tests})
    assert 'apply of "pet" was run again, after attempt 1 of 3: Throttled' in one_project.pytest("-n", "1").stdout


HELD = """
import pathlib
from pytest_tfharness.testrun import console

console._LIVE_AFTER = console._LINE_EVERY = 0

def test_it(tf):
    ws = tf.workspace("pet")
    with ws.provider("random").hold("create") as held:
        ws.start_apply()
        held.wait()
        tf.eventually(pathlib.Path("go").exists, timeout=120, interval=0.01)
"""


@pytest.mark.parametrize("args", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_a_long_command_says_what_it_is_waiting_for(one_project, args):
    one_project.write({"pet/main.tf": PET, "test_it.py": HELD})
    process = one_project.start("pytest", *args)
    line = r'tfharness: waiting for apply of "pet" \(\w+\): random_pet\.name\n'
    until(lambda: re.search(line, process.log.read_text()), "a line of progress")
    one_project.write({"go": ""})
    passed(one_project.finish(process))


def test_progress_on_a_terminal_is_drawn_in_place(one_project):
    one_project.write({"pet/main.tf": PET, "test_it.py": HELD})
    ours, theirs = pty.openpty()
    env = {**one_project.env, "TERM": "xterm", "CI": ""}
    with subprocess.Popen(
        [sys.executable, "-m", "pytest"], cwd=one_project.folder, env=env, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        seen = b""
        while not re.search(rb'\x1b7[^\n]*apply of "pet"[^\n]*random_pet\.name[^\n]*\x1b8', seen):
            seen += os.read(ours, 4096)
        one_project.write({"go": ""})
        while b"1 passed" not in seen:
            seen += os.read(ours, 4096)
    os.close(ours)
    assert b"waiting for" not in seen


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.attributes = set(), [], set()
        # The classes of the legend's samples, and of the bars, which have titles.
        self.keys, self.bars = [], {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)
        if tag == "i" and (title := dict(attrs).get("title")):
            self.bars[title.partition(":")[0]] = dict(attrs)["class"]
        elif tag == "i":
            self.keys.append(dict(attrs)["class"])

    def handle_data(self, data):
        self.texts.append(data)


def test_the_timeline_is_self_contained_and_keeps_html_as_text(one_project):
    tests = """
        import pytest

        @pytest.mark.parametrize("name", ["<b onclick=x>"])
        def test_it(tf, name):
            hcl = 'resource "random_pet" "it" {\\n for_each = toset(["\\\\"><script>alert(1)</script>"])\\n}'
            hcl += '\\nresource "local_file" "real" {\\n filename = "real"\\n content = 1\\n}'
            tf.workspace(hcl=hcl, name="<img src=x>").apply()
        """
    one_project.write({"test_it.py": tests})
    passed(one_project.pytest("--tfh-report", "out", "-n", "1"))
    page = Page((one_project.folder / "out/timeline.html").read_text())
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href", "onclick"}
    wanted = {"test_it.py::test_it[<b onclick=x>]", "<img src=x>", 'random_pet.it["\\"><script>alert(1)</script>"]'}
    assert wanted | {"apply", "destroy"} <= set(page.texts)
    (log,) = (one_project.folder / "out/logs").iterdir()
    assert re.search(r"\$ apply(?s:.*)Creation complete(?s:.*)\$ destroy", log.read_text())


def span(status, **fields):
    return {"start": 1.0, "end": 3.0, "status": status, **fields}


def command(line, status="ok", resources=()):
    return span(status, command=line, stack="stack", log="", resources=resources)


@pytest.fixture
def every_kind(tmp_path):
    steps = {"refresh": "ok", "create": "ok", "delete": "ok", "update": "failed", "read": "unfinished"}
    resources = [span(status, address="random_pet.it", action=action) for action, status in steps.items()]
    commands = [
        command('apply -target=a["<b>"]', resources=resources),
        command("destroy"),
        command("plan", "failed"),
        # The words of `ws.run` are the user's, and choose no colour.
        command("passed"),
    ]
    tests = [span(status, name=f"test_{status}", commands=[]) for status in ("passed", "skipped", "rerun")]
    return write_report(tmp_path, [*tests, span("failed", name="test_failed", commands=commands)]).read_text()


def test_the_legend_explains_every_kind_of_bar(every_kind):
    page = Page(every_kind)
    assert page.bars == {
        **dict.fromkeys(["test_failed", "plan", "update", "read"], "failed"),
        **dict.fromkeys(['apply -target=a["<b>"]', "create"], "change"),
        **dict.fromkeys(["destroy", "delete"], "removal"),
        **dict.fromkeys(["test_rerun", "passed", "refresh"], "other"),
        "test_passed": "passed",
        "test_skipped": "skipped",
    }
    assert sorted(page.keys) == sorted(set(page.bars.values()))


def test_the_timeline_can_be_read_without_colour(every_kind):
    page = Page(every_kind)
    steps = "10s: refresh, create, delete, update (failed), read (unfinished)"
    assert {"skipped, 2s", "failed, 2s", "ok, 2s", steps} <= set(page.texts)
    rules = dict(re.findall(r"^i\.(\w+) \{(.*?)\}", every_kind, re.MULTILINE | re.DOTALL))
    patterns = {re.sub(r"#\w+", "", rules[kind]) for kind in page.keys}
    assert len(patterns) == len(page.keys)


def test_the_timeline_cuts_no_name(every_kind):
    assert '<span class="label">apply -target=a[&quot;&lt;b&gt;&quot;]</span>' in every_kind
    assert not re.search(r"<i [^>]*>[^<]|ellipsis|overflow: hidden", every_kind)
