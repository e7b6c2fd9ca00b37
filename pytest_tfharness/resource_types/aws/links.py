"""The aws types that join two objects. A create succeeds if they are joined already, and the delete then parts them.

No import can find such a link before it is made, so one of its ends must be ours.
"""

from __future__ import annotations

from pytest_tfharness.resource_types.aws.compute import FUNCTION, SCALING_GROUP
from pytest_tfharness.resource_types.aws.messaging import TOPIC
from pytest_tfharness.resource_types.aws.network import BALANCER, CLASSIC_BALANCER
from pytest_tfharness.resource_types.facts import taken

INSTANCE = ("aws_instance.id", "aws_spot_instance_request.spot_instance_id")
TARGET_GROUP = ("aws_lb_target_group.arn", "aws_alb_target_group.arn")
CERTIFICATE = "aws_iot_certificate.arn"

OVERWRITES = {
    "aws_ami_launch_permission": taken(image_id=("aws_ami.id", "aws_ami_copy.id", "aws_ami_from_instance.id")),
    "aws_autoscaling_attachment": taken(
        autoscaling_group_name=SCALING_GROUP, lb_target_group_arn=TARGET_GROUP, elb=CLASSIC_BALANCER
    ),
    "aws_autoscaling_notification": taken(topic_arn=TOPIC),
    # It also takes the address away from whatever has it.
    "aws_eip_association": taken(allocation_id="aws_eip.allocation_id", public_ip="aws_eip.public_ip"),
    "aws_elb_attachment": taken(elb=CLASSIC_BALANCER, instance=INSTANCE),
    "aws_iot_policy_attachment": taken(policy="aws_iot_policy.name", target=CERTIFICATE),
    "aws_iot_thing_principal_attachment": taken(thing="aws_iot_thing.name", principal=CERTIFICATE),
    **{
        f"aws_{name}_listener": taken(load_balancer_arn=BALANCER, **{"default_action.0.target_group_arn": TARGET_GROUP})
        for name in ("lb", "alb")
    },
    **{
        f"aws_{name}_target_group_attachment": taken(
            target_group_arn=TARGET_GROUP, target_id=(*INSTANCE, "aws_instance.private_ip", *FUNCTION, *BALANCER)
        )
        for name in ("lb", "alb")
    },
    "aws_snapshot_create_volume_permission": taken(snapshot_id=("aws_ebs_snapshot.id", "aws_ebs_snapshot_copy.id")),
    "aws_sns_topic_subscription": taken(
        topic_arn=TOPIC,
        endpoint=(
            "aws_sqs_queue.arn",
            "aws_kinesis_firehose_delivery_stream.arn",
            "aws_lambda_alias.arn",
            "aws_lambda_function.qualified_arn",
            *FUNCTION,
        ),
    ),
    "aws_vpc_endpoint_service_allowed_principal": taken(vpc_endpoint_service_id="aws_vpc_endpoint_service.id"),
}
