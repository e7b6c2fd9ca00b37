"""What the destroy-time provisioners of a reused workspace could read, as its journal entry keeps it."""

from __future__ import annotations

from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.journal import path_record
from pytest_tfharness.journal.entry import Reuse


def inputs_now(folder: Path, configuration: Configuration) -> dict[str, dict[str, str]]:
    """`folder` is the workspace's. The configuration may be that of a twin in it."""
    if not configuration.destroy_provisioners:
        return {}
    from pytest_tfharness.staging import authors, provisioner_inputs

    tree = folder / configuration.root.relative_to(folder).parts[0]
    files = authors.listed(tree, configuration.root).files
    return provisioner_inputs(configuration, tree, files, path_record.recorded(folder).values())


def note_provisioned(reuse: Reuse, folder: Path, configuration: Configuration) -> None:
    """Before an apply. A file that the test changes between two applies keeps the digest that it had at the first."""
    known = reuse.provisioned
    now = inputs_now(folder, configuration)
    reuse.provisioned = known | {block: known.get(block, {}) | inputs for block, inputs in now.items()}
