"""What keeps a delete from removing an aws object.

These are left out, since lifting them would reach objects that may be somebody else's:

- `force_destroy` of a default VPC or subnet, a global cluster, a link aggregation group, a snapshot schedule, or an
  event rule or target that a service manages.
- `skip_destroy` of a volume attachment, a bucket's public access block, a policy attachment or a subscription, where
  the delete would change the object that they belong to.
- `revoke_rules_on_delete`, which edits other security groups, and `close_on_deletion` of an account.
"""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import abandoning, by_type, in_cloud, in_state

PROTECTIONS = by_type(
    "aws_",
    # The cloud refuses the delete.
    (in_cloud("delete_protection"), "networkfirewall_firewall"),
    (
        in_cloud("deletion_protection"),
        """db_instance docdb_cluster docdb_global_cluster eks_cluster neptune_cluster neptune_global_cluster
        neptunegraph_graph qldb_ledger rds_cluster rds_global_cluster""",
    ),
    (in_cloud("deletion_protection", "DISABLED"), "verifiedpermissions_policy_store"),
    (in_cloud("deletion_protection", "INACTIVE"), "cognito_user_pool"),
    (
        in_cloud("deletion_protection_enabled"),
        "cloudwatch_log_group dsql_cluster dynamodb_table dynamodb_table_replica pinpointsmsvoicev2_phone_number",
    ),
    (in_cloud("disable_api_stop"), "instance"),
    (in_cloud("disable_api_termination"), "instance"),
    (in_cloud("enable_deletion_protection"), "alb lb"),
    (in_cloud("mutation_protection", "DISABLED"), "route53_resolver_firewall_rule_group_association"),
    (in_cloud("termination_protection"), "emr_cluster"),
    (in_cloud("termination_protection_enabled"), "cloudtrail_event_data_store"),
    # The delete fails while the object has contents.
    (in_state("delete_reports", True), "codebuild_report_group"),
    (in_state("enforce_consumer_deletion", True), "kinesis_stream"),
    (in_state("force_delete", True), "ecr_repository lightsail_bucket"),
    (
        in_state("force_destroy", True),
        """athena_database athena_workgroup backup_vault ecrpublic_repository iam_user route53_zone s3_bucket
        s3_directory_bucket s3tables_table_bucket s3vectors_vector_bucket service_discovery_service transfer_server""",
    ),
    (in_state("force_detach_policies", True), "iam_role"),
    # The delete does nothing, or leaves a part behind.
    (in_state("delete_automated_backups", True), "db_instance rds_cluster"),
    (in_state("delete_lambda", True), "synthetics_canary"),
    (abandoning("preserve"), "eks_addon"),
    (abandoning("retain_on_delete"), "cloudfront_distribution"),
    (abandoning("retain_physical_resources"), "servicecatalog_provisioned_product"),
    (abandoning("retain_stack"), "cloudformation_stack_set_instance"),
    (abandoning("retain_stacks"), "cloudformation_stack_instances"),
    (
        abandoning("skip_destroy"),
        """bedrock_guardrail_version cloudwatch_log_group db_option_group db_parameter_group dx_connection
        ecs_task_definition imagebuilder_component lambda_function lambda_layer_version lambda_layer_version_permission
        lambda_provisioned_concurrency_config mq_configuration organizations_policy""",
    ),
    (in_state("terminate_instances", True), "ec2_fleet"),
    (in_state("terminate_instances_on_delete", "true"), "spot_fleet_request"),
    # The delete makes a snapshot that nothing would remove, or fails for want of a name for one.
    (in_state("final_snapshot", False), "ebs_volume"),
    (in_state("final_snapshot_identifier", None), "elasticache_cluster elasticache_replication_group"),
    (in_state("final_snapshot_name", None), "memorydb_cluster"),
    (
        in_state("skip_final_backup", True),
        "fsx_lustre_file_system fsx_ontap_volume fsx_openzfs_file_system fsx_windows_file_system",
    ),
    (
        in_state("skip_final_snapshot", True),
        "db_instance docdb_cluster lightsail_database neptune_cluster rds_cluster redshift_cluster",
    ),
    # The delete is only scheduled. These are the shortest waits that the cloud allows.
    (in_state("deletion_window_in_days", 3), "paymentcryptography_key"),
    (in_state("deletion_window_in_days", 7), "kms_external_key kms_key kms_replica_external_key kms_replica_key"),
    (in_state("permanent_deletion_time_in_days", 7), "acmpca_certificate_authority"),
    (in_state("recovery_window_in_days", 0), "quicksight_analysis secretsmanager_secret"),
)
