"""The types of the local and archive providers that write a file, whatever is at its path."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import Overwrite, ProviderFacts

# No delete removes these types' files.
NEVER_DELETED = ("archive_file", "data.archive_file")

FACTS = ProviderFacts(
    overwrites={
        "archive_file": Overwrite(file="output_path"),
        "data.archive_file": Overwrite(file="output_path"),
        "local_file": Overwrite(file="filename"),
        "local_sensitive_file": Overwrite(file="filename"),
    }
)
