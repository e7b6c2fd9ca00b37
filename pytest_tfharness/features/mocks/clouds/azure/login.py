"""The login that the azurerm and azuread providers share under a mock."""

import base64
import json

SUBSCRIPTION = "00000000-0000-4000-8000-000000000001"
TENANT = "00000000-0000-4000-8000-000000000002"
USER = "00000000-0000-4000-8000-000000000003"

# A provider will not start without a token, and can get one from `az`. This one reply serves all its questions.
_CLAIMS = base64.urlsafe_b64encode(json.dumps({"oid": USER, "tid": TENANT, "appid": USER}).encode())
_AZ_REPLY = {
    "azure-cli": "2.99.0",
    "id": SUBSCRIPTION,
    "isDefault": True,
    "user": {"name": "mock", "type": "user"},
    "tenantId": TENANT,
    "accessToken": f"e30.{_CLAIMS.decode().rstrip('=')}.mock",
    "expiresOn": "2999-01-01 00:00:00.000000",
    "tokenType": "Bearer",
}
_AZ = f"""#!/bin/sh
reply='{json.dumps(_AZ_REPLY)}'
if [ "$2" = list ]; then echo "[$reply]"; else echo "$reply"; fi
"""
PROGRAMS = {"az": _AZ}

ENVIRONMENT = {
    "ARM_DISABLE_TERRAFORM_PARTNER_ID": "true",
    # A provider retries a failed connection for minutes, but gives up at once on a request that is malformed.
    "TF_APPEND_USER_AGENT": "mock\x01",
    "AZURE_HTTP_USER_AGENT": "mock\x01",
}
BLOCKED_ERROR = "invalid header field value"
