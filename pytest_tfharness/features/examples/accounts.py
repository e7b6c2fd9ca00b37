"""Values for the variables that name a part of the reader's own account, for which no example can have a default."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pytest_tfharness.config.syntax import Block

# Short, since examples make other names from it, and some of those may have only 30 characters.
_PROJECT = "mock-project"
_AZURE_ID = "11111111-1111-4111-8111-111111111111"
# For each provider, patterns for the end of a variable's name. The first that matches counts.
_VALUES = {
    "google": {
        "project_number|(org|organization|folder)(_id)?|parent(_resource)?_id": "123456789012",
        "project(.*_id)?": _PROJECT,
        "billing_account(_id)?": "000000-000000-000000",
        "region|location": "us-central1",
        "zone": "us-central1-a",
        "(service_account|sa)(_email)?": f"mock-account@{_PROJECT}.iam.gserviceaccount.com",
        "email": "mock@example.com",
        "member": "user:mock@example.com",
        "domain": "example.com",
        "(subnet|subnetwork)(_name)?": "mock-subnetwork",
        "network(_name)?": "mock-network",
        "ip_range_pods": "mock-pods",
        "ip_range_services": "mock-services",
    },
    "azurerm": {
        "(subscription|tenant)_id": _AZURE_ID,
        "location": "westeurope",
        "resource_group_name": "mock-group",
    },
}


def made_up_value(variable: Block, mocked: Iterable[str]) -> str | list[str] | None:
    """`mocked` are the addresses of the providers that are mocked. With a real one, only the user can say."""
    name, kind = variable.labels[0], variable.reference("type")
    if is_list := kind in ("list(string)", "set(string)"):
        name = name.removesuffix("s")
    elif kind not in ("", "string"):
        return None
    for address in mocked:
        for ending, value in _VALUES.get(address.rpartition("/")[2].removesuffix("-beta"), {}).items():
            if re.fullmatch(f"(.*_)?({ending})", name):
                return [value] if is_list else value
    return None
