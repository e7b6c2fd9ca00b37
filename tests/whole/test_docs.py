"""The manual's examples run, and its links lead somewhere.

A block whose first line is a comment with a relative path, such as `# modules/bucket/main.tf`, is that file.

Most pages are run whole: their `python` blocks make one test module, beside their HCL and Rego files and their
`conftest.py`. A page in STEP_BY_STEP is followed from the top, as a reader would: see `follow`. No other block is run,
so `py` and `sh` are for what cannot be.
"""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tests import tools

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STEP_BY_STEP = [ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/moving-over.md"]
FILE_NAME = re.compile(r"# (?P<path>\w[\w./-]*\.\w+)(?P<continued> \(continued\))?\n")


def blocks(page):
    """The language and the text of each."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def examples(page, language="python"):
    return [text for found, text in blocks(page) if found == language]


def follow(page, project):
    """Save each file of the page when it comes, and check each `console` block against what its command prints.

    A file's block replaces it, or adds to it if ` (continued)` follows the path. A `console` block is `$ COMMAND` and
    an excerpt of the output, in which `...` stands for any text.
    """
    assert examples(page, "console"), "the page has no command"
    for language, text in blocks(page):
        if name := FILE_NAME.match(text):
            before = (project.folder / name["path"]).read_text("utf-8") if name["continued"] else ""
            project.write({name["path"]: before + text})
        elif language == "console":
            check_command(text, project)
        else:
            assert language not in ("python", "hcl"), f"this block names no file:\n{text}"


def check_command(block, project):
    command, _, shown = block.partition("\n")
    program, *args = shlex.split(command.removeprefix("$ "))
    # A reader's environment has none of the other plugins that ours has.
    result = {"pytest": project.pytest, "tfharness": project.tfharness}[program](
        *args, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": None}
    )
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    # The dots around the excerpt need something to match, even if it is the whole output.
    excerpt, output = f"... {steady(shown)} ...", f"(start) {steady(result.stdout)} (end)"
    matches = doctest.OutputChecker().check_output(excerpt, output, flags)
    shows_failure = bool(re.search(r"^\d+ failed", shown, re.MULTILINE))
    assert (matches, result.returncode) == (True, int(shows_failure)), f"{block}\nprinted:\n{result.stdout}"


def steady(output):
    """Without times and the lengths of rules, which differ from run to run."""
    return re.sub(r"([-=_])\1{2,}", r"\1", re.sub(r"\b\d+(\.\d+)?s\b( \(\d:\d\d:\d\d\))?", "TIME", output))


@pytest.mark.parametrize("page", STEP_BY_STEP, ids=lambda page: page.name)
@pytest.mark.alternate
@pytest.mark.usefixtures("aws")
def test_each_step_prints_what_the_page_shows(project, page):
    """What the tutorial does in a real AWS account goes to the emulator."""
    assert project.env["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    follow(page, project)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page not in STEP_BY_STEP], ids=lambda page: page.name
)
@pytest.mark.alternate
def test_the_examples_pass(project, page):
    conftest = [text for text in examples(page) if text.startswith("# conftest.py")]
    module = "\n\n".join(text for text in examples(page) if text not in conftest)
    texts = [*examples(page, "hcl"), *examples(page, "rego")]
    files = {name["path"]: text for text in texts if (name := FILE_NAME.match(text))}
    project.write({**files, "test_page.py": module, "conftest.py": "".join(conftest)})
    build = next(tools.MIRROR.glob("registry.terraform.io/hashicorp/random/*/*/terraform-provider-random*"))
    result = project.pytest("--tfh-stacks", ROOT / "example_stacks", env={"PROVIDER_BUILD": str(build)})
    assert (result.returncode, f" {module.count('def test_')} passed in" in result.stdout) == (0, True), result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
