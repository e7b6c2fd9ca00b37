"""The aws types that overwrite a setting of a whole account, region or organization."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, taken

DETECTOR = "aws_guardduty_detector.id"
ACCOUNT = "aws_organizations_account.id"
TARGET = (ACCOUNT, "aws_organizations_organizational_unit.id")

# These always have a value. Either a delete does not put it back, or a read cannot tell whether somebody chose it.
SETTINGS = """
    account_region apprunner_default_auto_scaling_configuration_version auditmanager_account_registration
    backup_global_settings backup_region_settings bedrockagentcore_token_vault_cmk ce_cost_allocation_tag
    chimesdkvoice_global_settings computeoptimizer_enrollment_status costoptimizationhub_enrollment_status
    costoptimizationhub_preferences devopsguru_event_sources_config devopsguru_service_integration
    ebs_default_kms_key ec2_allowed_images_settings ec2_availability_zone_group ec2_default_credit_specification
    ec2_image_block_public_access ecr_account_setting ecs_account_setting_default
    emr_block_public_access_configuration iam_organizations_features iam_security_token_service_preferences
    inspector2_enabler inspector2_organization_configuration iot_event_configurations iot_indexing_configuration
    iot_logging_options lakeformation_data_lake_settings macie2_organization_configuration
    quicksight_account_settings quicksight_ip_restriction quicksight_key_registration rds_certificate
    route53domains_registered_domain sagemaker_servicecatalog_portfolio_status securityhub_organization_configuration
    servicecatalog_organizations_access servicequotas_service_quota servicequotas_template_association
    sesv2_account_suppression_attributes sesv2_account_vdm_attributes shield_proactive_engagement shield_subscription
    sns_sms_preferences xray_encryption_config xray_indexing_rule xray_trace_segment_destination
"""
CATALOG = "data_catalog_encryption_settings.0"
OFF = {"enabled": (False,)}

OVERWRITES = {
    **{f"aws_{name}": taken() for name in SETTINGS.split()},
    "aws_account_alternate_contact": taken(account_id=ACCOUNT),
    "aws_account_primary_contact": taken(account_id=ACCOUNT),
    "aws_api_gateway_account": found_by("{account_id}", unset="cloudwatch_role_arn"),
    "aws_bedrock_model_invocation_logging_configuration": found_by(
        "{region}", unset={"logging_config.0.cloudwatch_config": (), "logging_config.0.s3_config": ()}
    ),
    "aws_config_config_rule": found_by("{name}"),
    "aws_config_configuration_aggregator": found_by("{name}"),
    "aws_config_configuration_recorder": found_by("{name}"),
    "aws_config_configuration_recorder_status": found_by(
        "{name}", unset={"is_enabled": (False,)}, name="aws_config_configuration_recorder.name"
    ),
    "aws_config_conformance_pack": found_by("{name}"),
    "aws_config_delivery_channel": found_by("{name}"),
    "aws_config_organization_conformance_pack": found_by("{name}"),
    "aws_config_organization_custom_policy_rule": found_by("{name}"),
    "aws_config_organization_custom_rule": found_by("{name}"),
    "aws_config_organization_managed_rule": found_by("{name}"),
    "aws_config_remediation_configuration": found_by(
        "{config_rule_name}", config_rule_name="aws_config_config_rule.name"
    ),
    "aws_config_retention_configuration": found_by("default"),
    "aws_detective_organization_configuration": taken(graph_arn="aws_detective_graph.graph_arn"),
    "aws_ebs_encryption_by_default": found_by("default", unset=OFF),
    "aws_ebs_snapshot_block_public_access": found_by("{region}", unset={"state": ("unblocked",)}),
    "aws_ec2_instance_metadata_defaults": taken(),
    "aws_ec2_serial_console_access": found_by("{region}", unset=OFF),
    "aws_ecr_registry_policy": found_by("{account_id}"),
    "aws_ecr_registry_scanning_configuration": found_by("{account_id}", unset={"scan_type": ("BASIC",), "rule": ()}),
    "aws_ecr_replication_configuration": found_by("{account_id}", unset="replication_configuration.0.rule"),
    "aws_glue_data_catalog_encryption_settings": found_by(
        "{catalog_id}",
        "{account_id}",
        unset={
            f"{CATALOG}.encryption_at_rest.0.catalog_encryption_mode": ("DISABLED",),
            f"{CATALOG}.connection_password_encryption.0.return_connection_password_encrypted": (False,),
        },
    ),
    "aws_glue_resource_policy": found_by("{region}"),
    "aws_guardduty_detector_feature": taken(detector_id=DETECTOR),
    "aws_guardduty_member_detector_feature": taken(detector_id=DETECTOR),
    "aws_guardduty_organization_configuration": taken(detector_id=DETECTOR),
    "aws_guardduty_organization_configuration_feature": taken(detector_id=DETECTOR),
    "aws_iam_account_alias": found_by("{account_alias}"),
    "aws_iam_account_password_policy": found_by("iam-account-password-policy"),
    "aws_organizations_resource_policy": taken(),
    "aws_organizations_tag": found_by("{resource_id},{key}", resource_id=(*TARGET, "aws_organizations_policy.id")),
    "aws_s3_account_public_access_block": found_by("{account_id}"),
    "aws_spot_datafeed_subscription": found_by("spot-datafeed-subscription"),
    "aws_ssm_service_setting": found_by("{setting_id}", unset={"status": ("Default",)}),
    "aws_vpc_block_public_access_options": found_by("{region}", unset={"internet_gateway_block_mode": ("off",)}),
}
