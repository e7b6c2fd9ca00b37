"""`tfh_module_sources`: local folders that stand for remote modules, for every workspace of a run."""

from __future__ import annotations

from pathlib import Path

import pytest

from pytest_tfharness.testrun import options


def given_sources(config: pytest.Config) -> dict[str, Path | None]:
    """A source with no folder is to be fetched as it is written. Raises `pytest.UsageError`."""
    lines, base = options.with_base(config, "module_sources")
    found: dict[str, Path | None] = {}
    for line in lines:
        # A source may have one of its own, in `?ref=`.
        source, _, folder = (part.strip().strip("\"'") for part in line.rpartition("="))
        if not source:
            raise pytest.UsageError(f'tfh_module_sources takes lines such as "acme/vpc/aws = ../vpc", not "{line}".')
        path = (base / Path(folder).expanduser()).resolve() if folder else None
        if path and not path.is_dir():
            raise pytest.UsageError(f'tfh_module_sources: {path}, given for "{source}", is not a folder.')
        found[source] = path
    return found
