"""All that is stored about a run, with its migrations."""

from pytest_tfharness.model.errors import require_posix

# Before the modules here import what Windows lacks.
require_posix()
