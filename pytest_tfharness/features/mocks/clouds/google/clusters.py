"""What Kubernetes Engine reports."""

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.google import projects
from pytest_tfharness.features.mocks.clouds.google.networks import PRIVATE, PUBLIC
from pytest_tfharness.features.mocks.clouds.table import Form, rows_for

_CHANNELS = ("EXTENDED", "RAPID", "REGULAR", "STABLE")
_VERSION = re.compile(r"1\.(\d+)(?:\.(\d+)(?:-gke\.(\d+))?)?")


def _version(fields: Mapping[str, Any]) -> str:
    """A whole version that starts with the one that was asked for."""
    asked = fields["known"].get("version_prefix") or fields["known"].get("min_master_version")
    minor, patch, build = found.groups() if (found := _VERSION.match(str(asked))) else (None, None, None)
    return f"1.{minor or 33}.{patch or 0}-gke.{build or 1000}"


def _endpoint(fields: Mapping[str, Any]) -> str:
    is_private = mock_values.at(fields["known"], ("private_cluster_config", 0, "enable_private_endpoint")) is True
    return _address(fields, PRIVATE if is_private else PUBLIC)


def _address(fields: Mapping[str, Any], form: str) -> str:
    """It is the same in each attribute that holds it."""
    drawn = bytes.fromhex(fields["hex_of"](fields["project"], fields["location"], fields["name"]))
    return form.format(octet=4 + drawn[0] % 247, octet2=drawn[1])


def _zones(fields: Mapping[str, Any]) -> list[str]:
    """A zonal cluster lists only the zones besides its own."""
    return projects.zones(fields)[:3] if fields["location"] == fields["region"] else []


def _pools(fields: Mapping[str, Any]) -> list[dict[str, str]]:
    return [] if fields["known"].get("remove_default_node_pool") is True else [{"name": "default-pool"}]


GUESSES: Mapping[str, Form] = rows_for(
    "google",
    "container_cluster",
    node_locations=_zones,
    node_pool=_pools,
    node_version=_version,
    control_plane_endpoints_config__dns_endpoint_config__endpoint="gke-{hex:.36}-{project_number}.{location}.gke.goog",
) | {"google_container_node_pool.version": _version}

COMPUTED: Mapping[str, Form] = {
    **rows_for(
        "google",
        "container_cluster",
        endpoint=_endpoint,
        private_cluster_config__private_endpoint=lambda fields: _address(fields, PRIVATE),
        private_cluster_config__public_endpoint=lambda fields: _address(fields, PUBLIC),
        fleet__membership="//gkehub.googleapis.com/projects/{project}/locations/{region}/memberships/{name}",
        fleet__membership_id="{name}",
        fleet__membership_location="{region}",
    ),
    "*_master_version *_node_version master_version default_cluster_version": _version,
    "release_channel_*_version": dict.fromkeys(_CHANNELS, _version),
}
