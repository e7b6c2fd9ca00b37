"""Facts about the aws provider."""

from __future__ import annotations

from pytest_tfharness.resource_types.aws.overwrites import OVERWRITES
from pytest_tfharness.resource_types.aws.protections import PROTECTIONS
from pytest_tfharness.resource_types.table import ProviderFacts

FACTS = ProviderFacts(
    overwrites=OVERWRITES,
    protections=PROTECTIONS,
    lookups={
        "account_id": "aws_caller_identity.account_id",
        "partition": "aws_partition.partition",
        # Version 5 has no `region` here, and version 6 still has `name`.
        "region": "aws_region.name",
    },
    id_suffixes={"region": "@{region}"},
)
