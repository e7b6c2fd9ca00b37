"""The aws types that overwrite parts of buckets, file systems, databases and backups."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, taken

BUCKET = ("aws_s3_bucket.bucket", "aws_s3_bucket.arn", "aws_s3_directory_bucket.bucket")
VAULT = ("aws_backup_vault.name", "aws_backup_logically_air_gapped_vault.name")
FILE_SYSTEM = "aws_efs_file_system.id"
SEARCH_DOMAIN = ("aws_opensearch_domain.domain_name", "aws_elasticsearch_domain.domain_name")
REDSHIFT = "aws_redshift_cluster.cluster_identifier"

OVERWRITES = {
    "aws_backup_vault": found_by("{name}"),
    "aws_backup_vault_lock_configuration": found_by(
        "{backup_vault_name}", unset={"min_retention_days": (0,), "max_retention_days": (0,)}, backup_vault_name=VAULT
    ),
    "aws_backup_vault_notifications": found_by("{backup_vault_name}", backup_vault_name=VAULT),
    "aws_backup_vault_policy": found_by("{backup_vault_name}", backup_vault_name=VAULT),
    "aws_db_proxy_default_target_group": taken(db_proxy_name="aws_db_proxy.name"),
    "aws_dynamodb_resource_policy": found_by(
        "{resource_arn}", resource_arn=("aws_dynamodb_table.arn", "aws_dynamodb_table.stream_arn")
    ),
    "aws_dynamodb_tag": found_by("{resource_arn},{key}", resource_arn="aws_dynamodb_table.arn"),
    # The read fails if the file system has never had a policy.
    "aws_efs_backup_policy": taken(file_system_id=FILE_SYSTEM),
    "aws_efs_file_system_policy": found_by("{file_system_id}", file_system_id=FILE_SYSTEM),
    "aws_elasticsearch_domain_policy": taken(domain_name=SEARCH_DOMAIN),
    "aws_elasticsearch_domain_saml_options": taken(domain_name=SEARCH_DOMAIN),
    "aws_glacier_vault": found_by("{name}"),
    "aws_opensearch_domain_policy": taken(domain_name=SEARCH_DOMAIN),
    "aws_opensearch_domain_saml_options": taken(domain_name=SEARCH_DOMAIN),
    "aws_rds_instance_state": taken(identifier="aws_db_instance.identifier"),
    "aws_redshift_cluster_iam_roles": found_by(
        "{cluster_identifier}", unset="iam_role_arns", cluster_identifier=REDSHIFT
    ),
    "aws_redshift_logging": taken(cluster_identifier=REDSHIFT),
    "aws_redshift_resource_policy": found_by(
        "{resource_arn}", unset="policy", resource_arn="aws_redshift_cluster.cluster_namespace_arn"
    ),
    "aws_redshiftserverless_resource_policy": found_by(
        "{resource_arn}", resource_arn="aws_redshiftserverless_snapshot.arn"
    ),
    **{
        f"aws_s3_bucket_{name}": found_by("{bucket}", bucket=BUCKET)
        for name in (
            "cors_configuration",
            "lifecycle_configuration",
            "logging",
            "object_lock_configuration",
            "policy",
            "replication_configuration",
            "website_configuration",
        )
    },
    **{
        f"aws_s3_bucket_{name}": found_by("{bucket}:{name}", bucket=BUCKET)
        for name in ("analytics_configuration", "inventory", "metric")
    },
    "aws_s3_bucket_intelligent_tiering_configuration": found_by("{bucket}:{name}", unset="tiering", bucket=BUCKET),
    # Every new bucket has these two, and their deletes leave it with less protection than it had.
    "aws_s3_bucket_ownership_controls": found_by("{bucket}", bucket=BUCKET),
    "aws_s3_bucket_public_access_block": found_by("{bucket}", bucket=BUCKET),
    "aws_s3_bucket_abac": taken(bucket=BUCKET),
    "aws_s3_bucket_accelerate_configuration": found_by("{bucket}", unset={"status": ("Suspended",)}, bucket=BUCKET),
    "aws_s3_bucket_acl": taken(bucket=BUCKET),
    "aws_s3_bucket_notification": found_by(
        "{bucket}", unset={"eventbridge": (False,), "lambda_function": (), "queue": (), "topic": ()}, bucket=BUCKET
    ),
    "aws_s3_bucket_request_payment_configuration": found_by(
        "{bucket}", unset={"payer": ("BucketOwner",)}, bucket=BUCKET
    ),
    "aws_s3_bucket_server_side_encryption_configuration": found_by(
        "{bucket}", unset={"rule.0.apply_server_side_encryption_by_default.0.sse_algorithm": ("AES256",)}, bucket=BUCKET
    ),
    # Versioning cannot be turned off again, but a delete does suspend it.
    "aws_s3_bucket_versioning": found_by(
        "{bucket}", unset={"versioning_configuration.0.status": ("Disabled", "Suspended")}, bucket=BUCKET
    ),
    "aws_s3_bucket_object": found_by("{bucket}/{key}", bucket=BUCKET),
    "aws_s3_object": found_by("{bucket}/{key}", bucket=BUCKET),
    "aws_s3_object_copy": taken(bucket=BUCKET),
    "aws_s3control_access_point_policy": found_by("{access_point_arn}", access_point_arn="aws_s3_access_point.arn"),
    "aws_s3control_bucket_lifecycle_configuration": found_by("{bucket}", bucket="aws_s3control_bucket.arn"),
    "aws_s3control_bucket_policy": found_by("{bucket}", bucket="aws_s3control_bucket.arn"),
    "aws_s3control_object_lambda_access_point_policy": found_by(
        "{account_id}:{name}", name="aws_s3control_object_lambda_access_point.name"
    ),
    "aws_s3control_storage_lens_configuration": found_by("{account_id}:{config_id}"),
    "aws_s3tables_table_bucket_policy": found_by(
        "{table_bucket_arn}", table_bucket_arn="aws_s3tables_table_bucket.arn"
    ),
    "aws_s3tables_table_policy": found_by(
        "{table_bucket_arn};{namespace};{name}",
        table_bucket_arn="aws_s3tables_table_bucket.arn",
        name="aws_s3tables_table.name",
    ),
    "aws_s3vectors_vector_bucket_policy": found_by(
        "{vector_bucket_arn}", vector_bucket_arn="aws_s3vectors_vector_bucket.vector_bucket_arn"
    ),
    "aws_transfer_tag": found_by(
        "{resource_arn},{key}", resource_arn=("aws_transfer_server.arn", "aws_transfer_user.arn")
    ),
}
