"""The options, and the reports that are files."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from tests.project import EVERY_PLUGIN
from tests.scene import Scene
from tests.whole.test_docs import FILE_NAME, ROOT, examples

SCRIPT = "<script>alert(1)</script>"
ODD_NAME = '<b onclick="x">&.tf'
STACK = f"""\
# {SCRIPT} \f ]]>
resource "terraform_data" "it" {{ input = "{SCRIPT}" }}
resource "terraform_data" "none" {{ count = 0 }}
module "silent" {{
  source = "./silent"
  count  = length(var.key)
}}
variable "key" {{ sensitive = false }}
locals {{ copy = "given-by-the-test" }}
variable "hidden" {{ sensitive = true }}
"""


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(file.read_text("utf-8"))

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_the_files_agree_keep_text_as_text_and_live_beside_pytest_cov(one_project):
    tests = """
        def test_it(tf):
            tf.workspace("stack", vars={"key": "k", "hidden": "given-by-" + "the-test"}).plan()
        """
    one_project.write(
        {
            "stack/main.tf": STACK,
            "stack/silent/main.tf": "",
            f"stack/other/{ODD_NAME}": 'output "a" { value = 1 }\nvariable "token" { default = "written-in-source" }',
            "stack/other/broken.tf": 'output "it" {',
            "test_it.py": tests,
            ".coveragerc": "[run]\nbranch = true\n[report]\nomit = *.tf\nskip_covered = true\n[html]\ntitle = Python",
            "pytest.ini": "[pytest]\ntfh_cov = stack\ntfh_cov_fail_under = 33",
        }
    )
    env = {"TFH_COV_REPORT": "html:out/html,xml:out/a.xml,lcov:out/a.info", "COVERAGE_RCFILE": ".coveragerc"}
    result = one_project.pytest("-n", "1", "--cov", ".", "--cov-report", "xml:python.xml", env=env | EVERY_PLUGIN)
    assert result.returncode == 0, result.stdout
    assert "Total: 33.3%, with 2 missed and 1 left out." in result.stdout
    assert re.search(r"Left out whole: .*broken\.tf:1: invalid HCL", result.stdout)
    out = one_project.folder / "out"

    def hits(file):
        classes = ElementTree.parse(file).iter("class")
        return {c.get("filename"): {n.get("number"): n.get("hits") for n in c.iter("line")} for c in classes}

    assert hits(out / "a.xml") == {"stack/main.tf": {"2": "1", "3": "0"}, f"stack/other/{ODD_NAME}": {"1": "0"}}
    assert hits(one_project.folder / "python.xml") == {"test_it.py": {"2": "1", "3": "1"}}
    assert "SF:stack/main.tf\nDA:2,1\nDA:3,0\nLF:2\nLH:1\n" in (out / "a.info").read_text()

    pages = [Page(file) for file in (out / "html").glob("*.html")]
    text = "".join(page.text for page in pages)
    assert text.count(SCRIPT) == 2
    assert f"stack/other/{ODD_NAME}" in text
    assert "left out: the engine did not show whether it had an instance" in text
    tags = [tag for page in pages for tag in page.tags]
    assert all("src" in attributes for name, attributes in tags if name == "script")
    assert not [attributes for _, attributes in tags if "onclick" in attributes]
    assert "locals { copy = " in text
    assert "given-by-the-test" not in text
    assert "written-in-source" not in text


def test_the_manual_shows_the_report_that_its_example_gives(one_project):
    page = ROOT / "docs/coverage.md"
    one_project.write({FILE_NAME.match(text)["path"]: text for text in examples(page, "hcl")})
    first, second = examples(page)
    one_project.write({"test_users.py": first})
    assert examples(page, "text")[0] in one_project.pytest("--tfh-cov=modules").stdout
    one_project.write({"test_users.py": first + second})
    assert one_project.pytest("--tfh-cov=modules", "--tfh-cov-fail-under=100").returncode == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--tfh-cov", "nowhere"], "nowhere is not a folder."),
        (["--tfh-cov=.", "--tfh-cov-report=json"], 'takes term, html:DIR, xml:FILE or lcov:FILE, not "json".'),
        (["--tfh-cov=.", "--tfh-cov-report=xml:pytest.ini/a.xml"], "pytest.ini is not a writable folder."),
        (["--tfh-cov=.", "--tfh-cov-fail-under=nan"], 'takes a number from 0 to 100, not "nan".'),
        (["--tfh-cov-fail-under=80"], "--tfh-cov-fail-under needs --tfh-cov"),
    ],
)
def test_a_bad_option_is_refused_before_any_test_runs(one_project, args, message):
    result = one_project.pytest(*args)
    assert (result.returncode, message in result.stdout) == (pytest.ExitCode.USAGE_ERROR, True), result.stdout


def test_a_folder_with_nothing_to_count_does_not_reach_the_minimum(one_project):
    one_project.write({"test_it.py": "def test_it(): ..."})
    result = one_project.pytest("--tfh-cov", ".", "--tfh-cov-fail-under", "1")
    assert (result.returncode, "FAIL: no block was counted" in result.stdout) == (1, True), result.stdout


def test_the_html_hides_the_secrets_of_a_module_that_no_test_reached(one_project):
    stack = """
    variable "overridden" { default = "hidden-by-an-override" }
    variable "fleeting" {
      ephemeral = true
      default   = "hidden-as-ephemeral"
    }
    output "it" { value = [sensitive("hidden-by-a-function"), "shown-as-it-is"] }
    """
    one_project.write({"stack/main.tf": stack, "stack/override.tf": 'variable "overridden" { sensitive = true }'})
    one_project.pytest("--tfh-cov=stack", "--tfh-cov-report=html")
    pages = "".join(page.read_text("utf-8") for page in one_project.folder.glob("tfhcov/*.html"))
    assert ("shown-as-it-is" in pages, "hidden-" in pages) == (True, False)


def test_workers_that_find_another_root_directory_still_count(one_project):
    test = "def test_it(tf):\n    tf.workspace('stack').plan()"
    one_project.write({"stack/main.tf": 'resource "terraform_data" "it" {}', "test_it.py": test})
    # The log exists only by the time that the workers start, and pytest then takes it for a test path.
    options = ["-n1", "--tfh-cov=stack", "--tfh-cov-fail-under=100"]
    result = one_project.pytest(*options, "--tfh-debug", "../debug.log")
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
def test_an_interrupted_workers_notes_and_coverage_reach_the_summary(one_project):
    test = """
    def test_it(tf):
        ws = tf.workspace("stack", vars=VARS)
        ws.apply()
        (ws.path / "terraform.tfstate").write_text("{")
        pause()
    """
    scene = Scene(one_project, test, hold="test")
    scene.start("-n2", "--tfh-cov=stack")
    scene.reach("test")
    scene.ctrl_c()

    said = scene.finish().stdout

    assert said.count("the state file was damaged") == 1
    assert "100.0%" in said
    assert "The run was interrupted, so some gaps may be false." in said
