"""The examples that the baseline has and the working tree lacks. Their users are still there, and will upgrade."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import filterfalse
from pathlib import Path

from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.finding import examples_among
from pytest_tfharness.features.examples.selection import Selection


def dropped_examples(baseline: Baseline, selection: Selection, sources: Mapping[str, Path | None]) -> Iterator[Example]:
    """Each is read as it was. One that called no module of the repository has no users."""
    repository, folders = baseline.repository, baseline.repository.modules_at(baseline.commit)
    gone = [folder for folder in folders if selection.covers(folder) and not has_configuration(folder)]
    if gone and not selection.is_listed:
        vendored = [folder for folder in sources.values() if folder and folder != repository.top]
        found = examples_among(folders, repository.top, baseline.readable_module)
        gone = [folder for folder in gone if folder in found and not any(map(folder.is_relative_to, vendored))]
    for folder in filterfalse(repository.is_left_out, gone):
        if (example := read_example(folder, repository, sources, read=baseline.readable_module)).users_code:
            yield example
