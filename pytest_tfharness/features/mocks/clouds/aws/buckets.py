"""What S3 is likely to report of a bucket, its grants and its objects."""

import hashlib
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.rows import Fields, argument, by_type, has, when
from pytest_tfharness.features.mocks.clouds.table import Form

# What each canned ACL grants to a group, besides full control to the owner.
_GRANTS = {
    "public-read": ("global/AllUsers", "READ"),
    "public-read-write": ("global/AllUsers", "READ WRITE"),
    "authenticated-read": ("global/AuthenticatedUsers", "READ"),
    "log-delivery-write": ("s3/LogDelivery", "READ_ACP WRITE"),
}


def owner_id(fields: Fields) -> str:
    return str(fields["hex_of"]("canonical user", fields["account"]))


def _access_policy(fields: Fields) -> list[dict[str, Any]]:
    group, permissions = _GRANTS.get(argument(fields, "acl"), ("", ""))
    nobody = dict.fromkeys(("id", "uri", "display_name", "email_address"), "")
    owner = nobody | {"type": "CanonicalUser", "id": owner_id(fields)}
    others = nobody | {"type": "Group", "uri": f"http://acs.amazonaws.com/groups/{group}"}
    grants = [(owner, "FULL_CONTROL"), *((others, permission) for permission in permissions.split())]
    return [
        {
            "owner": [{"id": owner["id"], "display_name": ""}],
            "grant": [{"grantee": [grantee], "permission": permission} for grantee, permission in grants],
        }
    ]


def _etag(fields: Fields) -> str:
    """It is the MD5 digest of the content, unless a KMS key encrypts that."""
    if (content := argument(fields, "content")) is None or has("kms_key_id")(fields):
        source = [argument(fields, name) for name in ("content", "content_base64", "source", "source_hash")]
        return str(fields["hex_of"](fields["bucket"], fields["key"], source)[:32])
    return hashlib.md5(content.encode(), usedforsecurity=False).hexdigest()


GUESSES: Mapping[str, Form] = by_type(
    {
        "s3_bucket": {
            "grant": [{"id": owner_id, "type": "CanonicalUser", "permissions": ["FULL_CONTROL"]}],
            "object_lock_configuration.object_lock_enabled": when("object_lock_enabled", "Enabled", ""),
            "versioning.enabled": has("object_lock_enabled"),
        },
        "s3_bucket_acl": {"access_control_policy": _access_policy},
        "s3_object": {
            "content_type": "application/octet-stream",
            "etag": _etag,
            "server_side_encryption": when("kms_key_id", "aws:kms", "AES256"),
        },
    }
)
