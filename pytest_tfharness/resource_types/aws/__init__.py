"""Facts about the aws provider. The types that overwrite are in one module for each group of services."""

from __future__ import annotations

from pytest_tfharness.resource_types.aws import (
    access,
    accounts,
    compute,
    links,
    messaging,
    monitoring,
    network,
    storage,
)
from pytest_tfharness.resource_types.aws.protections import PROTECTIONS
from pytest_tfharness.resource_types.facts import ProviderFacts

FACTS = ProviderFacts(
    overwrites={
        name: row
        for services in (access, accounts, compute, links, messaging, monitoring, network, storage)
        for name, row in services.OVERWRITES.items()
    },
    protections=PROTECTIONS,
    lookups={
        "account_id": "aws_caller_identity.account_id",
        "partition": "aws_partition.partition",
        # Version 5 has no `region` here, and version 6 still has `name`.
        "region": "aws_region.name",
    },
    # Before version 6, which brought this suffix, none of these types let a block set its region.
    id_suffixes={"region": "@{region}"},
    scopes={"region": "^arn:[^:]*:[^:]*:([^:]+):", "account_id": "^arn:[^:]*:[^:]*:[^:]*:([0-9]+):"},
)
