"""What is known of the http provider."""

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Cloud

# Stacks ask these services for their own address, in order to let it through a firewall.
_TELLS_ADDRESS = re.compile(r"icanhazip|ifconfig\.|ipify|checkip\.|ipinfo\.io/ip|myip|ident\.me|ipecho")


def _own_address(fields: Mapping[str, Any]) -> str:
    if not _TELLS_ADDRESS.search(fields["url"]):
        raise KeyError("url")
    return "203.0.113.10"


HTTP = Cloud(
    surveyed=True,
    always={"http.id": "{url}"},
    computed={"http.response_body http.body": _own_address, "http.status_code": 200},
)
