"""A test's configuration marks each line that the report should list, with `# gap` or `# left out`."""

import re

_HEADINGS = {"gap": "Not covered:", "left out": "Left out of the count:"}


def marked(project):
    """In JSON the mark is a "//" property."""
    found = {mark: [] for mark in _HEADINGS}
    for file in sorted(project.folder.rglob("*")):
        if re.search(r"\.(tf|tofu)(\.json)?$", file.name) and not file.is_symlink():
            for number, line in enumerate(file.read_text("utf-8").split("\n"), 1):
                if mark := re.search(r'(?:# |"//": ")(gap|left out)\b', line):
                    found[mark[1]].append(f"{file.relative_to(project.folder)}:{number}")
    return found


def listed(result):
    sections = {
        mark: result.stdout.partition(f"\n{text}\n")[2].partition("\n\n")[0] for mark, text in _HEADINGS.items()
    }
    return {mark: re.findall(r"^  (\S+:\d+) ", section, re.MULTILINE) for mark, section in sections.items()}


def assert_reports_the_marks(project, result):
    assert result.returncode == 0, result.stdout
    assert "could not be measured" not in result.stdout
    assert listed(result) == marked(project), result.stdout
