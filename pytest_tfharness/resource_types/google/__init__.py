"""Facts about the google and google-beta providers."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import ProviderFacts
from pytest_tfharness.resource_types.google import iam, services
from pytest_tfharness.resource_types.google.protections import PROTECTIONS

FACTS = ProviderFacts(
    overwrites={**iam.OVERWRITES, **services.OVERWRITES},
    protections=PROTECTIONS,
    lookups={
        # The provider takes its region for a location that a block leaves out.
        "location": "google_client_config.region",
        "project": "google_client_config.project",
        "region": "google_client_config.region",
        "zone": "google_client_config.zone",
    },
    scopes={"project": "^projects/([^/]+)/"},
)
