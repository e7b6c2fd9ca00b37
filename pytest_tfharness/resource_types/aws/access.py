"""The aws types that overwrite identities, permissions, keys and secrets."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, read_as, taken

ROLE = "aws_iam_role.name"
USER = "aws_iam_user.name"
GROUP = "aws_iam_group.name"
POLICY = "aws_iam_policy.arn"
SECRET = ("aws_secretsmanager_secret.arn", "aws_secretsmanager_secret.name")
USER_POOL = "aws_cognito_user_pool.id"
IDENTITY_POOL = "aws_cognito_identity_pool.id"
PERMISSION_SET = "aws_ssoadmin_permission_set.arn"
SHARE = "aws_ram_resource_share.arn"
AUTHORITY = "aws_acmpca_certificate_authority.arn"

OVERWRITES = {
    "aws_acmpca_certificate_authority_certificate": found_by(
        "{certificate_authority_arn}", certificate_authority_arn=AUTHORITY
    ),
    "aws_acmpca_policy": found_by("{resource_arn}", resource_arn=AUTHORITY),
    "aws_cognito_identity_pool_roles_attachment": found_by(
        "{identity_pool_id}", unset={"roles": (), "role_mapping": ()}, identity_pool_id=IDENTITY_POOL
    ),
    "aws_cognito_log_delivery_configuration": found_by(
        "{user_pool_id}", unset="log_configurations", user_pool_id=USER_POOL
    ),
    "aws_cognito_managed_user_pool_client": taken(user_pool_id=USER_POOL),
    "aws_cognito_risk_configuration": found_by(
        "{user_pool_id}:{client_id}",
        "{user_pool_id}",
        user_pool_id=USER_POOL,
        client_id="aws_cognito_user_pool_client.id",
    ),
    "aws_cognito_user_in_group": found_by(
        "{user_pool_id},{group_name},{username}",
        user_pool_id=USER_POOL,
        group_name="aws_cognito_user_group.name",
        username="aws_cognito_user.username",
    ),
    "aws_cognito_user_pool_ui_customization": found_by(
        "{user_pool_id},{client_id}",
        unset={"css": (), "image_url": ()},
        user_pool_id=(USER_POOL, "aws_cognito_user_pool_domain.user_pool_id"),
        client_id="aws_cognito_user_pool_client.id",
    ),
    # A refresh takes in all of the group's members, and the delete then removes them.
    "aws_iam_group_membership": taken(group=GROUP),
    "aws_iam_group_policies_exclusive": found_by("{group_name}", unset="policy_names", group_name=GROUP),
    "aws_iam_group_policy": found_by("{group}:{name}", group=GROUP),
    "aws_iam_group_policy_attachment": found_by("{group}/{policy_arn}", group=GROUP, policy_arn=POLICY),
    "aws_iam_group_policy_attachments_exclusive": found_by("{group_name}", unset="policy_arns", group_name=GROUP),
    # It claims every attachment of the policy in the account, so that a role of ours does not make it safe.
    "aws_iam_policy_attachment": read_as(
        "{policy_arn}", unset={"roles": (), "users": (), "groups": ()}, policy_arn=POLICY
    ),
    "aws_iam_role_policies_exclusive": found_by("{role_name}", unset="policy_names", role_name=ROLE),
    "aws_iam_role_policy": found_by("{role}:{name}", role=ROLE),
    "aws_iam_role_policy_attachment": found_by("{role}/{policy_arn}", role=ROLE, policy_arn=POLICY),
    "aws_iam_role_policy_attachments_exclusive": found_by("{role_name}", unset="policy_arns", role_name=ROLE),
    # An id cannot list a whole set, so only the first group is looked at.
    "aws_iam_user_group_membership": found_by("{user}/{groups.0}", unset="groups", user=USER),
    "aws_iam_user_policies_exclusive": found_by("{user_name}", unset="policy_names", user_name=USER),
    "aws_iam_user_policy": found_by("{user}:{name}", user=USER),
    "aws_iam_user_policy_attachment": found_by("{user}/{policy_arn}", user=USER, policy_arn=POLICY),
    "aws_iam_user_policy_attachments_exclusive": found_by("{user_name}", unset="policy_arns", user_name=USER),
    "aws_kms_key_policy": taken(
        key_id=tuple(
            f"aws_kms_{kind}.{name}"
            for kind in ("key", "external_key", "replica_key", "replica_external_key")
            for name in ("id", "arn")
        )
    ),
    "aws_ram_principal_association": found_by("{resource_share_arn},{principal}", resource_share_arn=SHARE),
    "aws_ram_resource_association": found_by("{resource_share_arn},{resource_arn}", resource_share_arn=SHARE),
    "aws_ram_resource_share_associations_exclusive": taken(resource_share_arn=SHARE),
    "aws_secretsmanager_secret_policy": found_by("{secret_arn}", unset="policy", secret_arn=SECRET),
    "aws_secretsmanager_secret_rotation": found_by(
        "{secret_id}", unset={"rotation_enabled": (False,)}, secret_id=SECRET
    ),
    # The new version becomes the secret's value, and the delete does not bring back the old one.
    "aws_secretsmanager_secret_version": taken(secret_id=SECRET),
    "aws_secretsmanager_tag": found_by("{secret_id},{key}", secret_id=SECRET),
    "aws_ssm_default_patch_baseline": taken(),
    # Without `overwrite`, the cloud refuses a name that is in use.
    "aws_ssm_parameter": found_by("{name}{overwrite:.0}"),
    "aws_ssoadmin_customer_managed_policy_attachments_exclusive": taken(permission_set_arn=PERMISSION_SET),
    "aws_ssoadmin_instance_access_control_attributes": found_by("{instance_arn}"),
    "aws_ssoadmin_managed_policy_attachments_exclusive": taken(permission_set_arn=PERMISSION_SET),
    "aws_ssoadmin_permission_set_inline_policy": found_by(
        "{permission_set_arn},{instance_arn}", permission_set_arn=PERMISSION_SET
    ),
    "aws_ssoadmin_permissions_boundary_attachment": found_by(
        "{permission_set_arn},{instance_arn}", permission_set_arn=PERMISSION_SET
    ),
    "aws_verifiedpermissions_schema": taken(policy_store_id="aws_verifiedpermissions_policy_store.id"),
}
