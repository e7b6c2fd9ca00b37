"""Which files a second run gets, and which of them count as an edit of a provisioner. No engine runs."""

import dataclasses
import itertools
import os
import time

import pytest

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.features.reuse import authors
from pytest_tfharness.features.reuse.provisioner_files import first_edit, provisioner_inputs
from pytest_tfharness.features.reuse.taking_up import carry_over_from_disk
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.transfer import carry_over

STACK = """
locals {{ script = "../bin/down.sh" }}
resource "terraform_data" "it" {{
  input = {input}
  provisioner "local-exec" {{
    when    = destroy
    command = "{command}"
  }}
}}
"""


def write(folder, files):
    """Every file gets the same time, so that none can be told by it."""
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
        if text is not None:
            os.utime(path, (1e9, 1e9))


def command(copy, *, applies=True):
    return authors.command_running(copy.tree, copy.root, applies=applies)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    write(tmp_path / "project/stack", {"main.tf": STACK.format(input='""', command="tool"), "ids": "a"})
    return tmp_path / "project/stack"


@pytest.fixture
def new_copy(tmp_path, source):
    numbers = itertools.count()

    def make(listed=True):
        copy = stage(source, tmp_path / f"tree-{next(numbers)}", tofu=False)
        if listed:
            authors.list_new_copy(copy)
            copy = dataclasses.replace(copy, watcher=authors.AuthorsWatcher())
        return copy

    return make


def files_in(copy):
    found = (path for path in copy.root.rglob("*") if path.name != "main.tf")
    return {str(path.relative_to(copy.root)): path.is_dir() or path.read_text() for path in found}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("stack", {"out/key": "k"})], {"ids": "a", "out": True, "out/key": "k"}),
        ([("test", {"data/x": "t"}), ("stack", {})], {"ids": "a"}),
        ([("stack", {}), ("test", {"x": "t"})], {"ids": "a"}),
        ([("test", {"x": "t"}), ("stack", {"x": "s"})], {"ids": "a"}),
        ([("stack", {"x": "s"}), ("test", {"x": "t"})], {"ids": "a"}),
        ([("stack", {"x": "s"}), ("test", {"x": "t"}), ("stack", {"x": "s"})], {"ids": "a", "x": "s"}),
        ([("stack", {"x": "s"}), ("stack", {"x": None})], {"ids": "a"}),
        ([("stack", {"ids": "b"})], {"ids": "b"}),
        ([("test", {"ids": "b"})], {"ids": "a"}),
        ([("stack", {"ids": "b"}), ("user", {"ids": "c"})], {"ids": "c"}),
        ([("stack", {"ids": "b"}), ("user", {"ids": "a"})], {"ids": "b"}),
        ([("stack", {"ids": "b"}), ("user", {"ids": None})], {}),
        ([("stack", {"generated.tf": ""})], {"ids": "a"}),
        ([("killed", {"x": "s"})], {"ids": "a", "x": "s"}),
    ],
    ids=str,
)
def test_what_later_runs_get(source, new_copy, steps, expected):
    copy = new_copy()
    for writer, files in steps:
        running = command(copy)
        if writer in ("stack", "killed"):
            running.__enter__()
        write(source if writer == "user" else copy.root, files)
        if writer == "stack":
            running.__exit__(None, None, None)
    for _ in range(2):
        carry_over_from_disk(copy.tree, copy.root, copy := new_copy())
        assert files_in(copy) == expected


def test_authors_stay_through_use_source(new_copy):
    old = new_copy()
    write(old.root, {"by_test": ""})
    with command(old):
        write(old.root, {"by_stack": ""})
    carry_over(old, swapped := new_copy(listed=False))
    authors.AuthorsWatcher().swapped(old, swapped)
    carry_over_from_disk(swapped.tree, swapped.root, new := new_copy())
    assert files_in(new).keys() == {"ids", "by_stack"}


def test_a_stamp_spares_reading_a_file_only_until_that_changes(new_copy, monkeypatch):
    copy = new_copy()
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 10**10)
    with command(copy):
        place = str(copy.root / "ids").removeprefix(str(copy.tree))
        assert (before := authors.last_listed(copy.tree).files[place]).stamp
        write(copy.root, {"ids": "longer"})
    assert authors.last_listed(copy.tree).files[place].content != before.content


def inputs(copy):
    files = authors.listed(copy.tree, copy.root).files
    return provisioner_inputs(read_configuration(copy.root, tofu=False), copy.tree, files, ())["terraform_data.it"]


PROJECT = {
    **dict.fromkeys(["name.txt", "deep/er.bin", "README.md", "terraform.tfvars", "test_it.py", "tests/cases.py"], ""),
    **dict.fromkeys(["other.tf", "../data/a.txt", "../far/b.txt", "../top.txt", "../bin/lib.py", "../app/x.js"], ""),
    "../bin/down.sh": "# See other.tf.\ncat $(dirname $0)/../far/b.txt",
    "../Makefile": "down:\n\tcat README.md",
    "hooks/one.sh": "cat ../top.txt",
}


@pytest.mark.parametrize(
    ("text", "edited", "counts"),
    [
        ("tool", "name.txt", True),
        ("tool", "deep/er.bin", True),
        ("tool", "added.txt", True),
        *(("tool", name, False) for name in ["other.tf", "terraform.tfvars", "README.md", ".main.tf.swp"]),
        *(("tool", name, False) for name in ["test_it.py", "tests/cases.py", "../top.txt", "../data/a.txt"]),
        ("echo ${self.input} >> log; rm -f x", "name.txt", False),
        *(
            (text, "name.txt", True)
            for text in ["echo $(tool)", "echo | tool", "${self.input}", "echo ${file(self.id)}"]
        ),
        ("grep name terraform.tfvars", "terraform.tfvars", True),
        ("cat *.tfvars", "terraform.tfvars", True),
        ("cat ${path.module}/../data/a.txt", "../data/a.txt", True),
        ("cat ${path.module}/../data/a.txt", "../top.txt", False),
        ("cat ../data/$NAME.txt", "../data/a.txt", True),
        ("cat $TOP/data/$NAME", "../data/a.txt", True),
        ("cd .. && tool", "../app/x.js", True),
        ("cd $(git rev-parse --show-toplevel) && tool", "../app/x.js", True),
        ("cat /elsewhere/top.txt", "../top.txt", False),
        ("sh ../bin/down.sh", "../far/b.txt", True),
        ("sh ../bin/down.sh", "../bin/lib.py", True),
        ("sh ../bin/down.sh", "other.tf", False),
        ("sh ${self.input}", "../far/b.txt", True),
        ("for each in hooks/*; do sh $each; done", "../top.txt", True),
        ("make -C $TOP down", "README.md", True),
    ],
)
def test_which_edits_count(source, new_copy, text, edited, counts):
    write(source, {**PROJECT, "main.tf": STACK.format(input="local.script", command=text)})
    then = inputs(new_copy())
    write(source, {edited: "# edited"})
    assert first_edit(then, inputs(new_copy()), applying=True) == (edited if counts else None)


def test_a_deleted_file_counts_and_what_the_stack_writes_does_not(source, new_copy):
    then = inputs(copy := new_copy())
    with command(copy):
        write(copy.root, {"ids": "b", "out": ""})
    assert inputs(copy) == then
    write(source, {"ids": None})
    assert first_edit(then, inputs(new_copy()), applying=True) == "ids"


def test_a_file_of_the_test_counts_if_it_is_there_for_the_first_apply(new_copy):
    first, second = new_copy(), new_copy()
    write(first.root, {"early": "1"})
    with command(first):
        pass
    write(first.root, {"late": ""})
    then = inputs(first)

    assert [first_edit(then, inputs(second), applying=applying) for applying in (False, True)] == [None, "early"]
    write(second.root, {"early": "1"})
    assert first_edit(then, inputs(second), applying=True) is None
    write(second.root, {"early": "2"})
    assert first_edit(then, inputs(second), applying=False) == "early"
