"""After teardown or sweep, each foreign object is untouched, and each of ours is gone or named in a failure."""

import contextlib

import pytest
from hypothesis import Phase, given, settings

from tests import tools
from tests.project import Project
from tests.whole.sequences import play, sequences

pytestmark = pytest.mark.slow


# Shrinking would take hours on real engines, and a sequence is short already.
@settings(max_examples=10, phases=[Phase.generate])
@given(sequences)
def test_nothing_foreign_is_destroyed_and_nothing_of_ours_is_lost_in_silence(tmp_path_factory, sequence):
    with contextlib.closing(Project(tmp_path_factory.mktemp("sequence"), tools.TERRAFORM)) as project:
        problems, _ = play(project, sequence)
    assert not problems, problems[0]
