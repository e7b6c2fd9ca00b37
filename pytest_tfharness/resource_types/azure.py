"""Facts about the azurerm provider."""

from __future__ import annotations

from pytest_tfharness.resource_types.table import ProviderFacts

FACTS = ProviderFacts()
