"""What can be known of a release's chart with no download."""

from __future__ import annotations

import tarfile
from pathlib import Path

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks.proposals import Object


def local_chart(release: Object, cwd: Path) -> Path | None:
    """None if the chart is in a repository. What is written as a path counts even if it is missing."""
    chart, repository = release["chart"], release["repository"] or ""
    if not isinstance(chart, str) or not isinstance(repository, str) or "://" in repository + chart:
        return None
    name = chart if "/" in chart or not repository else f"{repository}/{chart}"
    return cwd / name if name.startswith((".", "/")) or (cwd / name).exists() else None


def description(path: Path | None) -> Object:
    """Its Chart.yaml. That is empty if it cannot be read, which is for the provider to report."""
    found = None
    with swallowed(OSError, tarfile.TarError, msgspec.DecodeError):
        found = path and msgspec.yaml.decode(_description_text(path))
    return found if isinstance(found, dict) else {}


def _description_text(path: Path) -> bytes:
    if path.is_dir():
        return (path / "Chart.yaml").read_bytes()
    with tarfile.open(path) as archive:
        files = (archive.extractfile(member) for member in archive if member.name.split("/")[1:] == ["Chart.yaml"])
        return next((file.read() for file in files if file), b"")


def why_not_at_hand(release: Object, cwd: Path) -> str:
    """Empty if the provider can load the chart with no download, and without writing to its folder."""
    if not (path := local_chart(release, cwd)):
        return "its chart would have to be downloaded"
    if release["dependency_update"] not in (None, False):
        listed = description(path).get("dependencies")
        present = {description(inner).get("name") for inner in path.glob("charts/*")}
        if isinstance(listed, list) and any(isinstance(one, dict) and one.get("name") not in present for one in listed):
            return "its chart's dependencies would have to be fetched"
    return ""
