"""Selection against what each test was built to read. `benchmarks/edits.py` compares real results instead."""

import pytest

from tests.features.changed.random_edits import draw, edit


@pytest.mark.parametrize("seed", [0, 1])
def test_no_test_that_reads_an_edited_file_is_left_out(one_project, seed):
    repository, left_out = draw(seed), 0
    repository.write(one_project.folder)
    for number in range(4):
        edited = edit(repository, one_project.folder, f"{seed}-{number}")
        result = one_project.pytest("--co", "-q", "--tfh-changed", "base")
        assert result.returncode == 0, result.stdout
        selected = {line.partition("::")[0] for line in result.stdout.splitlines() if "::" in line}
        assert selected >= repository.reading(edited) | repository.unknowable, edited
        left_out += len(repository.tests) - len(selected)
    assert left_out > 2 * len(repository.tests)
