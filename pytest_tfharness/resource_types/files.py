"""The types of the local and archive providers that write a file, whatever is at its path."""

from __future__ import annotations

from pytest_tfharness.resource_types.table import Overwrite, ProviderFacts

FACTS = ProviderFacts(
    overwrites={
        "archive_file": Overwrite(file="output_path"),
        "local_file": Overwrite(file="filename"),
        "local_sensitive_file": Overwrite(file="filename"),
    }
)
