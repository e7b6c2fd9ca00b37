"""What is known of each cloud. A provider that has no table here is mocked with the common one alone."""

import functools

from pytest_tfharness.features.mocks.clouds.aws import AWS
from pytest_tfharness.features.mocks.clouds.azure import AZURE
from pytest_tfharness.features.mocks.clouds.common import COMMON
from pytest_tfharness.features.mocks.clouds.google import GOOGLE
from pytest_tfharness.features.mocks.clouds.helm import HELM
from pytest_tfharness.features.mocks.clouds.http import HTTP
from pytest_tfharness.features.mocks.clouds.kubernetes import KUBERNETES
from pytest_tfharness.features.mocks.clouds.kubernetes.kubectl import KUBECTL
from pytest_tfharness.features.mocks.clouds.table import Cloud as Cloud

_CLOUDS = {
    "aws": AWS,
    "azurerm": AZURE,
    "google": GOOGLE,
    "google-beta": GOOGLE,
    "helm": HELM,
    "http": HTTP,
    "kubectl": KUBECTL,
    "kubernetes": KUBERNETES,
}


@functools.cache
def cloud_of(address: str) -> Cloud:
    return _CLOUDS.get(address.rpartition("/")[2], Cloud()).over(COMMON)
