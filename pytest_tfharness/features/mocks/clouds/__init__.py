"""What is known of each cloud. A provider that has no table here is mocked with the common one alone."""

import functools
import pkgutil

from pytest_tfharness.features.mocks.clouds.common import COMMON
from pytest_tfharness.features.mocks.clouds.table import Cloud as Cloud

# Each is imported only when it is mocked, since the first command waits for that.
_TABLES = {
    "aws": "aws:AWS",
    "azuread": "azure.entra:ENTRA",
    "azurerm": "azure:AZURE",
    "google": "google:GOOGLE",
    "google-beta": "google:GOOGLE",
    "helm": "helm:HELM",
    "http": "http:HTTP",
    "kubectl": "kubernetes.kubectl:KUBECTL",
    "kubernetes": "kubernetes:KUBERNETES",
}


@functools.cache
def cloud_of(address: str) -> Cloud:
    table = _TABLES.get(address.rpartition("/")[2])
    cloud: Cloud = pkgutil.resolve_name(f"{__name__}.{table}") if table else Cloud()
    return cloud.over(COMMON)
