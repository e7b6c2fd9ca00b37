"""The aws types that overwrite alarms, dashboards and the handling of logs."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, taken

LOG_GROUP = "aws_cloudwatch_log_group.name"
PROMETHEUS = "aws_prometheus_workspace.id"

OVERWRITES = {
    "aws_cloudwatch_alarm_mute_rule": found_by("{name}"),
    "aws_cloudwatch_composite_alarm": found_by("{alarm_name}"),
    "aws_cloudwatch_contributor_insight_rule": found_by("{rule_name}"),
    "aws_cloudwatch_dashboard": found_by("{dashboard_name}"),
    "aws_cloudwatch_log_account_policy": found_by("{policy_name}:{policy_type}"),
    "aws_cloudwatch_log_data_protection_policy": found_by("{log_group_name}", log_group_name=LOG_GROUP),
    "aws_cloudwatch_log_delivery_destination": found_by("{name}"),
    "aws_cloudwatch_log_delivery_destination_policy": found_by(
        "{delivery_destination_name}", delivery_destination_name="aws_cloudwatch_log_delivery_destination.name"
    ),
    "aws_cloudwatch_log_delivery_source": found_by("{name}"),
    "aws_cloudwatch_log_destination": found_by("{name}"),
    "aws_cloudwatch_log_destination_policy": found_by(
        "{destination_name}", unset="access_policy", destination_name="aws_cloudwatch_log_destination.name"
    ),
    "aws_cloudwatch_log_index_policy": found_by("{log_group_name}", log_group_name=LOG_GROUP),
    "aws_cloudwatch_log_metric_filter": found_by("{log_group_name}:{name}", log_group_name=LOG_GROUP),
    "aws_cloudwatch_log_resource_policy": found_by(
        "{policy_name}", "{resource_arn}", resource_arn="aws_cloudwatch_log_group.arn"
    ),
    "aws_cloudwatch_log_subscription_filter": found_by("{log_group_name}|{name}", log_group_name=LOG_GROUP),
    "aws_cloudwatch_log_transformer": found_by("{log_group_arn}", log_group_arn="aws_cloudwatch_log_group.arn"),
    "aws_cloudwatch_metric_alarm": found_by("{alarm_name}"),
    "aws_cloudwatch_metric_stream": found_by("{name}"),
    "aws_grafana_workspace_saml_configuration": taken(workspace_id="aws_grafana_workspace.id"),
    "aws_oam_sink_policy": found_by(
        "{sink_identifier}", unset="policy", sink_identifier=("aws_oam_sink.arn", "aws_oam_sink.id")
    ),
    "aws_prometheus_resource_policy": found_by("{workspace_id}", workspace_id=PROMETHEUS),
    "aws_prometheus_workspace_configuration": taken(workspace_id=PROMETHEUS),
    "aws_xray_resource_policy": found_by("{policy_name}"),
}
