"""Which project a provider block works in, that project's number, and its regions and zones."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form, Login

_ZONE = re.compile(r"([a-z]+-[a-z]+\d+)(-[a-z])?")
# Every other region has the zones a, b and c.
_LETTERS = {"europe-west1": "bcd", "us-east1": "bcd", "us-central1": "abcf"}


def number_of(project: str, fields: Mapping[str, Any]) -> int:
    """It follows from the project's id alone, unless a rule gave that of the provider's project."""
    project, settings = project.removeprefix("projects/"), fields["provider_settings"]
    if project == settings.get("project") and str(settings.get("own_number")).isdecimal():
        return int(settings["own_number"])
    drawn = int(hashlib.sha256(project.encode()).hexdigest(), 16)
    return int(project) if project.isdecimal() else 10**11 + drawn % (9 * 10**11)


def zones(fields: Mapping[str, Any]) -> list[str]:
    return [f"{fields['region']}-{letter}" for letter in _LETTERS.get(fields["region"], "abc")]


def _number(fields: Mapping[str, Any]) -> int:
    is_itself = fields["type"] == "google_project"
    return number_of(fields["project_id" if is_itself else "project"], fields)


def _region(fields: Mapping[str, Any]) -> str:
    """As the provider does, it takes the region from a zone if it has no other."""
    places = [fields["known"].get("zone"), fields["known"].get("location"), fields["provider_settings"].get("zone")]
    return next((found[1] for place in places if (found := _ZONE.fullmatch(str(place)))), "us-central1")


LOGIN = Login(
    "data.google_client_config",
    {name: name for name in ("project", "region", "zone")},
    confines=False,
    same_user=True,
    details={"own_number": ("data.google_project", "number", {"project_id": "project"})},
)
FACTS: Mapping[str, Form] = {
    "region": _region,
    "zone": lambda fields: zones(fields)[0],
    "location": "{region}",
    "project_number": _number,
    "compute_account": "{project_number}-compute@developer.gserviceaccount.com",
}
