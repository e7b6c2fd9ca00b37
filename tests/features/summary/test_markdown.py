"""Users' text stays text, and the whole stays within its room."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tfharness.features.summary.markdown import Entry, render
from tests.features.summary.pages import Page

MARKUP = [
    *("`", "``", "```", "````", "~~~", "\n", "\n\n", " ", "    ", "\t", "\\", "|", "| a |\n|---|", "# ", "> ", ">>>"),
    *("<img src=x>", "</pre>", "<!--", "&amp;", "@team", "#12", "[a](https://example.com)", "www.example.com", "**"),
    *("/merge", "\n/close", "$x$", ":tada:", "---", "[^1]: ", "é"),
]
UNPRINTABLE = ["\r", "\r\n", "\0", "\x1b[2J", "\x0c", "\x85", "\u2028", "\u202e", "\udcff", "`" * 300]


def texts(pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map(lambda found: "".join(found) + "end")


def rendered(*entries, room=100_000):
    return render("failed", "1 failed", {"Failures": entries, "Last": [Entry("last")]}, room)


@given(texts(MARKUP), texts(MARKUP))
def test_markup_is_shown_as_it_was_written(name, text):
    page = Page(rendered(Entry(text, "Failed", name)))
    assert page.sections["Failures"] == [name.replace("\n", r"\n"), text.strip("\n")]


@given(texts(MARKUP + UNPRINTABLE), texts(MARKUP + UNPRINTABLE), st.integers(1, 200))
def test_no_text_gets_out_of_its_code_even_where_it_is_cut(name, text, times):
    markdown = rendered(Entry(text * times, "Failed", name), room=4000)
    page = Page(markdown)
    assert [line for line in page.prose if "was cut" not in line] == [
        *("tfharness: failed", "1 failed.", "Failures", "Failed", "Last")
    ]
    assert page["Last"] == "last"
    assert len(markdown.encode()) <= 4000
    assert markdown.replace("\n", "").replace("\t", "").isprintable()
    assert not re.search("^/|`{80}", markdown, re.MULTILINE)


def test_one_huge_failure_keeps_its_start_and_its_end():
    markdown = rendered(Entry(f"start {'é' * 200_000} end", "Failed", "huge"), Entry("small", "Failed", "next"))
    page = Page(markdown)
    assert len(markdown.encode()) <= 100_000
    assert re.fullmatch(r"huge\nstart é+\n\(\d+ characters cut\)\né+ end\nnext\nsmall", page["Failures"])
    assert "This summary was cut" in page.prose[2]


def test_many_failures_are_counted_and_crowd_nothing_else_out():
    page = Page(rendered(*(Entry("x" * 500, "Failed", f"test_{number}") for number in range(1000))))
    assert f"Left out here: {1000 - page.prose.count('Failed')}." in page.prose
    assert page.prose.count("Failed") > 150
    assert page["Last"] == "last"


@pytest.mark.parametrize("room", [-5, 0, 130])
def test_the_verdict_is_there_when_nothing_else_fits(room):
    page = Page(rendered(Entry("x" * 500), room=room))
    assert list(page.sections) == ["tfharness: failed"]
    assert "This summary was cut" in page.prose[2]
