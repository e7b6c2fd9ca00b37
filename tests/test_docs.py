"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests import tools

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def hcl_files(page):
    """The HCL blocks whose first line is a comment with a relative path, such as `# modules/bucket/main.tf`."""
    named = (re.match(r"# (\w[\w./-]*\.\w+)\n", text) for text in examples(page, "hcl"))
    return {match[1]: match.string for match in named if match}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
@pytest.mark.alternate
def test_the_examples_pass(project, page):
    """A page's examples make one test module, apart from one that says it is a conftest.py."""
    conftest = [text for text in examples(page) if text.startswith("# conftest.py")]
    module = "\n\n".join(text for text in examples(page) if text not in conftest)
    project.write({**hcl_files(page), "test_page.py": module, "conftest.py": "".join(conftest)})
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
