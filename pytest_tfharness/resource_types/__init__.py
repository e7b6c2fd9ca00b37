"""Facts about resource types: which creates overwrite what exists, and what protects an object from a delete.

Each provider's facts are in a module of its own, which is imported when it is first needed.
"""

from __future__ import annotations

import functools
import importlib

from pytest_tfharness.resource_types.facts import ProviderFacts

_MODULES = {
    "aws": "aws",
    "azurerm": "azure",
    "google": "google",
    "google-beta": "google",
    "consul": "consul",
    "kubernetes": "kubernetes",
    "vault": "vault",
    "archive": "local_files",
    "local": "local_files",
}


@functools.cache
def facts_of(provider: str) -> ProviderFacts:
    """`provider` is a source address."""
    module = _MODULES.get(provider.rpartition("/")[2])
    facts: ProviderFacts = importlib.import_module(f"{__name__}.{module}").FACTS if module else ProviderFacts()
    return facts
