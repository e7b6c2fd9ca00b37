"""Which account a provider block works in, and which partition its region is in."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form, Login
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.offline.decision import MADE_UP_AWS_ACCOUNT

# By how a region's name starts, as botocore's partitions.json has them: the partition, and its hosts' domain.
_PARTITIONS = {
    "cn-": ("aws-cn", "amazonaws.com.cn"),
    "eusc-": ("aws-eusc", "amazonaws.eu"),
    "us-gov-": ("aws-us-gov", "amazonaws.com"),
    "us-iso-": ("aws-iso", "c2s.ic.gov"),
    "us-isob-": ("aws-iso-b", "sc2s.sgov.gov"),
    "us-isof-": ("aws-iso-f", "csp.hci.ic.gov"),
    "eu-isoe-": ("aws-iso-e", "cloud.adc-e.uk"),
    "": ("aws", "amazonaws.com"),
}
_ROLE = re.compile(r"arn:[\w-]+:iam::(\d{12}):")


def _partition(fields: Mapping[str, Any]) -> tuple[str, str]:
    return next(found for start, found in _PARTITIONS.items() if fields["region"].startswith(start))


def _short_region(fields: Mapping[str, Any]) -> str:
    """Such as "apse2" for ap-southeast-2."""
    return re.sub("north|south|east|west|central|gov", lambda word: word[0][0], fields["region"]).replace("-", "")


def _account(block: Mapping[str, Any], ruled: dict[str, str]) -> dict[str, str]:
    """The last role that is assumed decides. Otherwise it is the account of whoever is logged in."""
    roles = [role for name in ("assume_role_with_web_identity", "assume_role") for role in _known(block.get(name))]
    assumed = [found[1] for role in roles if (found := _ROLE.match(str(role["role_arn"])))]
    allowed, forbidden = (_known(block.get(f"{kind}_account_ids")) for kind in ("allowed", "forbidden"))
    chosen = [*assumed[-1:], *ruled.values(), *sorted(text for text in allowed if isinstance(text, str))]
    if chosen and (chosen[0] in forbidden or (allowed and chosen[0] not in allowed)):
        origin = "assume_role" if assumed else 'the rule for "data.aws_caller_identity"'
        raise UsageError(f"AWS account ID not allowed: {chosen[0]}\nThe account comes from {origin}.")
    return {"account": chosen[0]} if chosen else {}


def _known(items: object) -> list[Any]:
    return items if isinstance(items, list) else []


def _without_account(settings: Mapping[str, Any], id: str) -> str:
    """Until it has logged in, the provider takes only an id with no account for one of its own."""
    return id.replace(settings.get("account", MADE_UP_AWS_ACCOUNT), "")


LOGIN = Login("data.aws_caller_identity", {"account_id": "account"}, _account, logged_out_id=_without_account)
FACTS: Mapping[str, Form] = {
    "account": MADE_UP_AWS_ACCOUNT,
    "partition": lambda fields: _partition(fields)[0],
    "dns_suffix": lambda fields: _partition(fields)[1],
    "short_region": _short_region,
}
