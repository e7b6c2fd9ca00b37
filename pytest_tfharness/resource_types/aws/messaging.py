"""The aws types that overwrite topics, queues, event rules, streams and mail settings."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import Listing, Overwrite, found_by, read_as, taken

TOPIC = "aws_sns_topic.arn"
QUEUE = "aws_sqs_queue.url"
BUS = ("aws_cloudwatch_event_bus.name", "aws_cloudwatch_event_bus.arn")
IDENTITY = (
    "aws_ses_domain_identity.domain",
    "aws_ses_domain_identity.arn",
    "aws_ses_email_identity.email",
    "aws_ses_email_identity.arn",
    "aws_sesv2_email_identity.email_identity",
    "aws_sesv2_email_identity.arn",
)
KAFKA = ("aws_msk_cluster.arn", "aws_msk_serverless_cluster.arn")

OVERWRITES = {
    "aws_cloudwatch_event_bus_policy": found_by("{event_bus_name}", event_bus_name=BUS),
    # A read takes two minutes to call one absent.
    "aws_cloudwatch_event_permission": found_by("{event_bus_name}/{statement_id}", event_bus_name=BUS),
    "aws_cloudwatch_event_rule": found_by("{event_bus_name}/{name}", "{name}", event_bus_name=BUS),
    "aws_cloudwatch_event_target": found_by(
        "{event_bus_name}/{rule}/{target_id}",
        "{rule}/{target_id}",
        event_bus_name=BUS,
        rule="aws_cloudwatch_event_rule.name",
    ),
    "aws_iot_thing": found_by("{name}"),
    "aws_iot_thing_group": found_by("{name}"),
    "aws_iot_thing_group_membership": found_by(
        "{thing_group_name}/{thing_name}", thing_group_name="aws_iot_thing_group.name", thing_name="aws_iot_thing.name"
    ),
    "aws_iot_thing_type": found_by("{name}"),
    "aws_kinesis_resource_policy": found_by(
        "{resource_arn}",
        unset={"policy": ("{}",)},
        resource_arn=("aws_kinesis_stream.arn", "aws_kinesis_stream_consumer.arn"),
    ),
    "aws_msk_cluster_policy": found_by("{cluster_arn}", cluster_arn=KAFKA),
    "aws_msk_scram_secret_association": found_by("{cluster_arn}", unset="secret_arn_list", cluster_arn=KAFKA),
    **{
        f"aws_pinpoint_{name}": found_by("{application_id}", application_id="aws_pinpoint_app.application_id")
        for name in ("email_channel", "event_stream", "gcm_channel", "sms_channel")
    },
    "aws_schemas_registry_policy": found_by("{registry_name}", registry_name="aws_schemas_registry.name"),
    "aws_ses_active_receipt_rule_set": taken(),
    "aws_ses_domain_dkim": taken(domain=IDENTITY),
    "aws_ses_domain_identity": found_by("{domain}"),
    "aws_ses_domain_mail_from": found_by("{domain}", unset="mail_from_domain", domain=IDENTITY),
    "aws_ses_email_identity": found_by("{email}"),
    "aws_ses_identity_notification_topic": found_by(
        "{identity}|{notification_type}", unset="topic_arn", identity=IDENTITY
    ),
    "aws_ses_identity_policy": found_by("{identity}|{name}", identity=IDENTITY),
    "aws_sesv2_email_identity_feedback_attributes": taken(email_identity=IDENTITY),
    "aws_sesv2_email_identity_mail_from_attributes": found_by(
        "{email_identity}", unset="mail_from_domain", email_identity=IDENTITY
    ),
    "aws_sns_platform_application": found_by("arn:{partition}:sns:{region}:{account_id}:app/{platform}/{name}"),
    "aws_sns_topic": found_by("arn:{partition}:sns:{region}:{account_id}:{name}"),
    "aws_sns_topic_data_protection_policy": found_by("{arn}", unset="policy", arn=TOPIC),
    # Every topic has a policy, and the default one cannot be told from a chosen one.
    "aws_sns_topic_policy": taken(arn=TOPIC),
    # Creating a queue again with the same settings succeeds. The cloud takes only the account and name from the URL.
    "aws_sqs_queue": Overwrite(
        ids=("https://sqs.{region}.amazonaws.com/{account_id}/{name}",),
        listing=Listing("aws_sqs_queues", {"queue_name_prefix": "name", "region": "region"}, "queue_urls"),
    ),
    # Their imports refuse the URL of an emulator's queue. A read takes 20 seconds or more to call one absent.
    **{
        f"aws_sqs_queue_{name}": read_as("{queue_url}", queue_url=QUEUE)
        for name in ("policy", "redrive_allow_policy", "redrive_policy")
    },
}
