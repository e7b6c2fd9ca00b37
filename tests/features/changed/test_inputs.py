"""Which changes run a test, for each way to write one. One collection serves the whole table."""

import contextlib
import json
import textwrap
from pathlib import Path

import pytest

from tests import tools
from tests.config.folders import call
from tests.project import Project
from tests.repositories import commit

A, B = "modules/a/main.tf", "modules/b/main.tf"
PROJECT = {
    A: "",
    B: "",
    "modules/a/README.md": "",
    "modules/a/notes.txt": "",
    "modules/calls_a/main.tf": call("../a"),
    "modules/remote/main.tf": call("acme/thing/null//modules/b"),
    "modules/reads/main.tf": 'output "o" { value = file("${path.module}/../../data/read.md") }',
    "modules/lists/main.tf": 'output "o" { value = fileset("${path.module}/../../policies", "*") }',
    "modules/program/main.tf": 'resource "terraform_data" "x" {\nprovisioner "local-exec" { command = "true" }\n}',
    "modules/broken/main.tf": call("../gone"),
    "modules/commented/main.tf": 'output "o" { value = file /* why */ ("${path.module}/../../data/read.md") }',
    "modules/writes/main.tf": """
        resource "local_file" "it" { filename = "${path.module}/out/${var.name}" }
        resource "aws_iam_role" "it" { path = var.name }
        data "archive_file" "it" {
          source_dir  = "${path.module}/../../policies"
          output_path = "${var.name}.zip"
        }
        resource "aws_lambda_function" "it" { filename = data.archive_file.it.output_path }
        """,
    "modules/twice/main.tf": "\n".join(f'module "{name}" {{ source = "../remote" }}' for name in "xy"),
    "data/read.md": "",
    "data/extra.tf": call("../b"),
    "data/dev.tfvars": "",
    "data/expected.json": "{}",
    "policies/one.json": "",
    "README.md": "",
    "Makefile": "",
    "other.items": "",
    "live/root.hcl": """
        locals { shared = read_terragrunt_config(find_in_parent_folders("shared.hcl")) }
        generate "unit" {
          path      = "unit.tf"
          if_exists = "overwrite"
          contents  = <<-EOT
            output "unit" { value = "${path_relative_to_include()}" }
          EOT
        }
        """,
    "live/shared.hcl": 'locals { text = file("${get_repo_root()}/data/read.md") }',
    "live/net/terragrunt.hcl": 'terraform { source = "../../modules//b" }',
    "live/app/terragrunt.hcl": """
        include "root" { path = find_in_parent_folders("root.hcl") }
        locals { modules = "${dirname(find_in_parent_folders("root.hcl"))}/../modules" }
        terraform {
          source = "${local.modules}//calls_a"
          extra_arguments "dev" { required_var_files = ["${get_terragrunt_dir()}/../../data/dev.tfvars"] }
        }
        dependency "net" { config_path = "../net" }
        """,
    "live/command/terragrunt.hcl": 'terraform { source = "../../modules/a" }\ninputs = { x = run_cmd("date") }',
    "live/hook/terragrunt.hcl": 'terraform {\nsource = "../../modules/a"\nbefore_hook "h" { execute = ["true"] }\n}',
    "live/far/terragrunt.hcl": 'terraform { source = "git::https://example.invalid/x.git" }',
    "live/made/terragrunt.hcl": """
        terraform { source = "../../modules/a" }
        generate "more" {
          path     = "more.tf"
          contents = "module \\"m\\" { source = \\"../b\\" }"
        }
        """,
    "live/values/terragrunt.hcl": 'terraform { source = "../../modules/b" }',
    "live/values/terragrunt.values.hcl": 'x = [1-file\n("../../data/read.md")]',
    "live/overlay/terragrunt.hcl": 'terraform { source = "../../modules/b" }',
    "live/overlay/tests/x.auto.tfvars": "",
    "rules/reads.rego": 'x := parse_config_file("README.md")',
    "tested/main.tf": "",
    "tested/checks/it.tftest.hcl": 'run "it" {\nmodule { source = "../modules/b" }\n}',
    "tested/checks/other.tftest.hcl": 'run "it" {\nmodule { source = "../modules/reads" }\n}',
    "helpers.py": """
        from deeper import PREFIX

        def deploy(tf, name, **more):
            return tf.workspace(f"{PREFIX}/{name}", **more)
        """,
    "deeper.py": 'PREFIX = "modules"',
    "conftest.py": """
        import pytest

        @pytest.fixture
        def stack(tf):
            with tf.workspace("modules/a") as ws:
                yield ws

        @pytest.fixture
        def make(tf):
            def make(name="a"):
                return tf.workspace("modules/" + name)
            return make
        """,
}
ROOT = "ROOT = Path(__file__).resolve().parents[1]\n"
ALWAYS = ["conftest.py", "pytest.ini", "Makefile", "requirements-dev.txt"]
# What follows from using the module a.
OF_A = {A, "modules/a/notes.txt", "modules/a/new.tf", "modules/a/.terraform.lock.hcl"}
OF_HELPERS = {"helpers.py", "deeper.py"}
OF_APP = {"live/root.hcl", "live/shared.hcl", "data/read.md", "data/dev.tfvars"}
PROBED = [
    *sorted({*OF_A, *OF_HELPERS, *OF_APP, B, "modules/a/README.md", "README.md", "data/extra.tf"}),
    *("data/expected.json", "policies/one.json", "live/net/terragrunt.hcl", *ALWAYS),
]

# The body of `test_it(tf, tmp_path)`, or a whole file; and the files whose changes must run it.
FOLLOWED = {
    "literal": ('tf.workspace("modules/a").apply()', OF_A),
    "called module": ('tf.workspace("modules/calls_a")', OF_A),
    "link": ('tf.workspace(ROOT / "current")', {B}),
    "file function": ('tf.workspace("modules/reads")', {"data/read.md"}),
    "fileset": ('tf.workspace("modules/lists")', {"policies/one.json"}),
    "path": ('tf.workspace(source=ROOT / "modules" / "b")', {B}),
    "os.path": ('tf.workspace(os.path.join(os.path.dirname(__file__), "..", "modules/b"))', {B}),
    "both branches": ('tf.workspace("modules/a" if os.getenv("X") else "modules/b")', {*OF_A, B}),
    "rebound": ('name = "a"\nif tf.engine.image:\n    name = "b"\ntf.workspace(f"modules/{name}")', {*OF_A, B}),
    "loop": ('[tf.workspace(f"modules/{name}") for name, _ in [("a", 1), ("b", 2)]]', {*OF_A, B}),
    "shared": ('tf.shared("modules/a", "modules/b")', {B}),
    "hcl": ("""tf.workspace(hcl=f'module "{tf.unique()}" {{ source = "{ROOT}/modules/b" }}')""", {B}),
    "files": ('tf.workspace("modules/a", files={"x.tf": ROOT / "data/extra.tf"})', {*OF_A, B, "data/extra.tf"}),
    "var_files": ('tf.workspace("modules/b", var_files=["data/dev.tfvars"])', {B, "data/dev.tfvars"}),
    "vars": ('tf.workspace("modules/b").plan(vars={"x": ROOT / "README.md"})', {B, "README.md"}),
    "run": ('tf.workspace("modules/b").run("plan", f"-var-file={ROOT}/data/dev.tfvars")', {B, "data/dev.tfvars"}),
    "module_sources": ('tf.workspace("modules/remote", module_sources={"acme/thing/null": ROOT})', {B}),
    "use_source": ('tf.workspace("modules/a", git_ref="v1").use_source("modules/b")', {B}),
    "copy": ('(tf.workspace("modules/a").path / "README.md").read_text()', {*OF_A, "modules/a/README.md"}),
    "temporary": ('(tmp_path / "x").write_text("")\nassert (tmp_path / "x").read_text()', set()),
    "opens": ('with open("data/expected.json") as file:\n    json.load(file)', {"data/expected.json"}),
    "reads prose": ('assert (ROOT / "README.md").read_text()', {"README.md"}),
    "unit": ('tf.terragrunt("live/net")', {B, "live/net/terragrunt.hcl"}),
    "dependency": ('tf.terragrunt("live/app")', {*OF_A, *OF_APP, B, "live/net/terragrunt.hcl"}),
    "generated": ('tf.terragrunt("live/made")', {*OF_A, B}),
    "test file": ('tf.workspace("tested").test("checks/it.tftest.hcl")', {B, "data/read.md"}),
    "added test file": (
        """files = {"x/a.tftest.hcl": 'run "it" {\\nmodule { source = "../b" }\\n}'}\n"""
        'tf.workspace("modules/a", files=files).test(files=["x/a.tftest.hcl"])',
        {*OF_A, B},
    ),
    "values": ('tf.terragrunt("live/values")', {B, "data/read.md"}),
    "comment in a call": ('tf.workspace("modules/commented")', {"data/read.md"}),
    "computed outputs": ('tf.workspace("modules/writes")', {"policies/one.json"}),
    "stubs": ('tf.workspace("modules/twice", stubs={"module.x.module.m": {}, "module.y.module.m[0]": {}})', set()),
    "rego": (
        'command = ["conftest", "test", "--policy", ROOT / "policies", "-"]\nsubprocess.run(command, input="")',
        {"policies/one.json"},
    ),
    "other method": ('print((ROOT / "README.md").as_uri())', {"README.md"}),
    "inherited": (
        "class Base:\n    def test_it(self, tf):\n        tf.workspace(self.AT)\n"
        'class TestIt(Base):\n    AT = "modules/b"',
        {B},
    ),
    "no tf": ("def test_it():\n    assert json.dumps(1)", set()),
    "fixture": ("def test_it(stack):\n    stack.apply()", OF_A),
    "factory": ('def test_it(make):\n    make("b").apply()', {B}),
    "factory default": ("def test_it(make):\n    make()", OF_A),
    "helper": ('from helpers import deploy\ndef test_it(tf):\n    deploy(tf, "b", vars={})', {B, *OF_HELPERS}),
    "helper module": ('import helpers\ndef test_it(tf):\n    helpers.deploy(tf, name="b")', {B, *OF_HELPERS}),
    "read at import": ('X = Path("data/expected.json").read_text()\ndef test_it(): ...', {"data/expected.json"}),
    "read in a loop": (
        'for name in ["README.md", "data/read.md"]:\n    Path(name).read_text()\ndef test_it(): ...',
        {"README.md", "data/read.md"},
    ),
    "override": (
        '@pytest.fixture\ndef stack(stack):\n    stack.use_source("modules/b")\ndef test_it(stack): ...',
        {*OF_A, B},
    ),
    "autouse": ('@pytest.fixture(autouse=True)\ndef x(tf):\n    tf.workspace("modules/b")\ndef test_it(): ...', {B}),
    "class": ('class TestIt:\n    AT = "modules/b"\n    def test_it(self, tf):\n        tf.workspace(self.AT)', {B}),
    "setup": ('def setup_module():\n    open("README.md")\ndef test_it(): ...', {"README.md"}),
    "callback": ('def test_it(tf):\n    tf.race(lambda: tf.workspace("modules/b"))', {B}),
    "method": (
        'class Up:\n    def go(self, tf):\n        tf.workspace("modules/b")\ndef test_it(tf):\n    Up().go(tf)',
        {B},
    ),
    "context manager": (
        '@contextlib.contextmanager\ndef up(tf):\n    yield tf.workspace("modules/b")\n'
        "def test_it(tf):\n    with up(tf): ...",
        {B},
    ),
    "defaults": (
        "@pytest.fixture\ndef tf_defaults(tf_defaults):\n"
        '    return {**tf_defaults, "module_sources": {"acme/thing/null": ROOT}}\n'
        'def test_it(tf):\n    tf.workspace("modules/remote")',
        {B},
    ),
}
IN_DOUBT = {
    "environment": 'tf.workspace(os.environ["STACK"])',
    "output": 'Path(tf.workspace("modules/a").outputs["file"]).read_text()',
    "program": 'tf.workspace("modules/program")',
    "remote": 'tf.workspace("modules/remote")',
    "missing module": 'tf.workspace("modules/broken")',
    "missing stack": 'tf.workspace("modules/gone")',
    "absolute file": """tf.workspace(hcl=f'output "o" {{ value = file("{ROOT}/README.md") }}')""",
    "branch": 'tf.workspace("modules/a", git_ref="HEAD")',
    "subprocess": 'subprocess.run(["make"])',
    "os": 'os.system("make")',
    "getattr": 'getattr(tf, "work" + "space")("modules/a")',
    "alias": 'make = tf.workspace\nmake("modules/a")',
    "open passed on": 'list(map(open, ["README.md"]))',
    "appended": 'names = ["modules/a"]\nnames.append("modules/b")\nfor name in names:\n    tf.workspace(name)',
    "altered": 'files = {"a.tf": ""}\nother = files\nother["b.tf"] = "x"\ntf.workspace(files=files)',
    "altered in a loop": 'all = [{1: "modules/a"}]\nfor one in all:\n    one[1] = "x"\ntf.workspace(all[0][1])',
    "altered in a slice": 'all = [{1: "modules/a"}]\nfor one in all[:]:\n    one[1] = "x"\ntf.workspace(all[0][1])',
    "altered when spread": 'all = [{1: "modules/a"}]\n[*all][0][1] = "x"\ntf.workspace(all[0][1])',
    "computed env": 'tf.workspace("modules/a", env={name: "1" for name in os.environ})',
    "altered in a copy": 'old = {1: {}}\nnew = {**old}\nnew[1]["a.tf"] = ""\ntf.workspace(files=old[1])',
    "hidden name": 'def go(at):\n    (lambda: ([at for at in ["modules/a"]], tf.workspace(at)))()\ngo(os.getenv("X"))',
    "one stub of two": 'tf.workspace("modules/twice", stubs={"module.x.module.m": {}})',
    "computed input": """tf.workspace(hcl='data "local_file" "it" { filename = var.name }')""",
    "template as text": """tf.workspace(hcl='output "o" { value = templatestring(var.text, {}) }')""",
    "overlay": 'tf.terragrunt("live/overlay")',
    "computed test file": 'tf.workspace("tested").test(os.environ["X"])',
    "fmt": 'tf.workspace("modules/a").run("fmt", "-check", "-recursive")',
    "from module": 'tf.workspace(hcl="").run("init", f"-from-module={ROOT}/modules/b")',
    "rego elsewhere": 'subprocess.run(["conftest", "test", "-"], cwd="modules")',
    "rego that reads": 'subprocess.run(["conftest", "test", "--policy=rules", "-"])',
    "condition as text": """@pytest.mark.skipif("os.path.exists('README.md')")\ndef test_it(): ...""",
    "node": 'def go():\n    open("README.md")\ndef test_it(request):\n    request.node.module.go()',
    "subclass hook": (
        "class Base:\n    def __init_subclass__(cls):\n        subprocess.getoutput\n"
        "class Other(Base): ...\ndef test_it(): ..."
    ),
    "augmented": 'name = "modules"\nname += "/a"\ntf.workspace(name)',
    "written stack": '(tmp_path / "main.tf").write_text("")\ntf.workspace(tmp_path)',
    "written copy": '(tf.workspace("modules/a").path / "x.tf").write_text("")',
    "arguments": 'tf.workspace("modules/a", env={"TF_CLI_ARGS_plan": os.environ["X"]})',
    "late import": "import not_yet_imported",
    "run_cmd": 'tf.terragrunt("live/command")',
    "hook": 'tf.terragrunt("live/hook")',
    "remote unit": 'tf.terragrunt("live/far")',
    "chdir": 'def test_it(monkeypatch):\n    monkeypatch.chdir("modules")',
    "asked for": 'def test_it(request):\n    request.getfixturevalue("stack")',
    "other fixture": "def test_it(tmpdir): ...",
    "global": 'AT = "modules/a"\ndef f():\n    global AT\n    AT = "x"\ndef test_it(tf):\n    tf.workspace(AT)',
    "attribute": (
        'class TestIt:\n    AT = "modules/a"\n    def setup_method(self):\n        self.AT = os.environ["X"]\n'
        "    def test_it(self, tf):\n        tf.workspace(self.AT)"
    ),
    "altered by a fixture": (
        'AT = {1: "modules/a"}\n@pytest.fixture(autouse=True)\ndef x():\n    AT[1] = "modules/b"\n'
        "def test_it(tf):\n    tf.workspace(AT[1])"
    ),
    "recursion": 'def f(at):\n    return f(at + "/x") if at else at\ndef test_it(tf):\n    tf.workspace(f("modules"))',
    "super": (
        'class Base:\n    def go(self):\n        open("README.md")\n'
        "class TestIt(Base):\n    def test_it(self):\n        super().go()"
    ),
    "request": 'def go():\n    open("README.md")\ndef test_it(request):\n    request.module.go()',
    "altered defaults": 'def test_it(tf, tf_defaults):\n    tf_defaults["mock"] = 1\n    tf.workspace("modules/a")',
    "table": 'def f(tf):\n    tf.workspace("modules/b")\nT = {1: f}\ndef test_it(tf):\n    T[tf.x](tf)',
    "at import": 'X = subprocess.getoutput("true")\ndef test_it(): ...',
}
# Each has two tests, of which the first uses a and the second b.
PAIRS = {
    "parametrize": '@pytest.mark.parametrize("at", [ROOT / "modules/a", ROOT / "modules/b"])\n'
    "def test_it(tf, at):\n    tf.workspace(at)",
    "listed": '@pytest.mark.parametrize("at", sorted(ROOT.glob("modules/?")))\n'
    "def test_it(tf, at):\n    tf.workspace(at)",
    "fixture params": '@pytest.fixture(params="ab")\ndef x(tf, request):\n    at = f"modules/{request.param}"\n'
    "    tf.workspace(at)\ndef test_it(x): ...",
    "dataclass": "@dataclasses.dataclass(frozen=True)\nclass Case:\n    at: str\n"
    '@pytest.mark.parametrize("case", [Case("modules/a"), Case("modules/b")])\n'
    "def test_it(tf, case):\n    tf.workspace(case.at)",
    "lent": '@pytest.fixture(scope="module")\ndef net(tf):\n    (ws := tf.workspace(hcl="")).apply()\n    return ws\n'
    'def test_a(tf, net):\n    tf.workspace("modules/a", needs=net).apply()\n'
    'def test_b(tf, net):\n    tf.workspace("modules/b", needs=net).apply()',
}
STEPS = """
@pytest.fixture(scope="module")
def ws(tf):
    return tf.workspace(hcl="")
def test_change(ws):
    ws.use_source("modules/b")
def test_look(ws):
    assert ws.outputs and open("README.md")
"""
OTHER_ITEMS = """
import pytest
from pytest_tfharness.testrun.item_stacks import STACKS, Stacks

class Item(pytest.Item):
    def runtest(self): ...

class File(pytest.File):
    def collect(self):
        yield Item.from_parent(self, name="silent")
        yield (item := Item.from_parent(self, name="declared"))
        root = self.config.rootpath
        item.stash[STACKS] = Stacks([root / "modules/remote"], {"acme/thing/null": root})

def pytest_collect_file(file_path, parent):
    return File.from_parent(parent, path=file_path) if file_path.name == "other.items" else None
"""


def file_of(name):
    return f"tests/test_{name.replace(' ', '_').replace('.', '_')}.py"


def as_module(code):
    whole = code if "def test_" in code else f"def test_it(tf, tmp_path):\n{textwrap.indent(code, '    ')}"
    return f"import contextlib, dataclasses, json, os, subprocess, pytest\nfrom pathlib import Path\n{ROOT}{whole}\n"


@pytest.fixture(scope="module")
def causes(tmp_path_factory, forks):
    """Gives, for each test whose id starts so, the reason for each probed file that runs it."""
    folder = tmp_path_factory.mktemp("probed")
    codes = {**{name: code for name, (code, _) in FOLLOWED.items()}, **IN_DOUBT, **PAIRS, "steps": STEPS}
    with contextlib.closing(Project(folder, tools.TERRAFORM, forks)) as project:
        project.write({**PROJECT, **{file_of(name): as_module(code) for name, code in codes.items()}})
        project.write({"../probe.py": Path(__file__).with_name("probe.py").read_text(), "../other.py": OTHER_ITEMS})
        (project.folder / "current").symlink_to("modules/b")
        commit(project.folder, "v1")
        env = {"PROBED": json.dumps(PROBED), "PROBE_RESULT": str(folder / "result.json")}
        result = project.pytest("--co", "-q", "--tfh-tftest", "-opythonpath=..", "-pprobe", "-pother", env=env)
    assert result.returncode == 0, result.stdout
    found = json.loads((folder / "result.json").read_text())

    def of(start):
        tests = [test for test in found["pytest.ini"] if test.startswith(start)]
        return [{name: runs[test] for name, runs in found.items() if test in runs} for test in tests]

    return of


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_test_runs_for_what_it_reads_and_for_nothing_else(causes, name):
    (found,) = causes(file_of(name))
    assert set(found) == {*FOLLOWED[name][1], *ALWAYS}, found.get("README.md")


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_test_that_cannot_be_followed_runs_for_any_change(causes, name):
    (found,) = causes(file_of(name))
    assert set(found) == set(PROBED)
    assert "could not be followed" not in found["README.md"]


@pytest.mark.parametrize("name", PAIRS)
def test_each_case_has_its_own_stack(causes, name):
    first, second = causes(file_of(name))
    assert ({A, B} & set(first), {A, B} & set(second)) == ({A}, {B})


def test_tests_that_change_and_read_one_workspace_run_together(causes):
    change, look = causes(file_of("steps"))
    assert set(change) == set(look) == {B, "README.md", *ALWAYS}


def test_a_test_file_runs_for_the_helper_modules_of_its_whole_folder(causes):
    assert [set(found) for found in causes("tested/")] == [{B, "data/read.md", *ALWAYS}] * 2


def test_another_plugins_item_runs_unless_it_says_what_it_reads(causes):
    assert [set(found) for found in causes("other.items")] == [set(PROBED), {B, *ALWAYS}]


def test_a_reason_names_the_file_or_the_line(causes):
    (found,) = causes(file_of("environment"))
    assert found["Makefile"] == "Makefile has changed, and nothing shows what that is for"
    assert found["pytest.ini"] == "pytest.ini has changed, which bears on every test"
    assert found["README.md"].startswith("in doubt: workspace() is given its source")
    assert found["README.md"].endswith("(tests/test_environment.py:5)")
