"""The process that runs commands, keeps the journal and cleans up. It outlives pytest."""

from pytest_tfharness.model.errors import require_posix

# Before the modules here import what Windows lacks.
require_posix()
