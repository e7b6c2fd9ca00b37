"""AWS's ARNs, ids and host names. No engine or provider runs here."""

import re

import pytest

from pytest_tfharness.features.mocks.clouds import cloud_of
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.features.mocks.mock_values import UNKNOWN
from pytest_tfharness.relay.shapes import Shape

HERE = "eu-west-1:123456789012"
UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
BALANCER = f"arn:aws:elasticloadbalancing:{HERE}:loadbalancer/net/front/50dc"
ROLE = "arn:aws:iam::222222222222:role/team/admin"


def invent(kind, wanted, given="", region="eu-west-1"):
    """`given` is such as "name=web path=/app/"."""
    known = dict.fromkeys(wanted.split(), UNKNOWN) | dict(pair.split("=") for pair in given.split())
    shape = Shape("object", members=dict.fromkeys(known, Shape("string", computed=True)))
    return Invention(cloud_of("aws"), kind, shape, known, {"region": region}, b"seed").whole()


def fits(form, text, found):
    """In `form`, <uuid> and <8> stand for drawn text, and <id> for the object's id."""
    pattern = re.escape(form).replace("<uuid>", UUID).replace("<id>", re.escape(found.get("id", "")))
    return re.fullmatch(re.sub(r"<(\d+)>", r"[0-9a-zA-Z]{\1}", pattern), text)


@pytest.mark.parametrize(
    ("kind", "given", "arn", "id"),
    [
        ("amplify_branch", "app_id=d1 branch_name=main", f"amplify:{HERE}:apps/d1/branches/main", "d1/main"),
        ("api_gateway_stage", "rest_api_id=a stage_name=b", "apigateway:eu-west-1::/restapis/a/stages/b", "ags-a-b"),
        ("apigatewayv2_api", "name=web", "apigateway:eu-west-1::/apis/<id>", "<10>"),
        ("appmesh_virtual_node", "mesh_name=m name=n", f"appmesh:{HERE}:mesh/m/virtualNode/n", "<uuid>"),
        ("athena_workgroup", "name=w", f"athena:{HERE}:workgroup/w", "w"),
        ("autoscaling_group", "name=g", f"autoscaling:{HERE}:autoScalingGroup:<uuid>:autoScalingGroupName/g", "g"),
        ("backup_plan", "name=p", f"backup:{HERE}:backup-plan:<id>", "<uuid>"),
        ("backup_vault", "name=v", f"backup:{HERE}:backup-vault:v", "v"),
        ("batch_job_queue", "name=q", f"batch:{HERE}:job-queue/q", "ARN"),
        ("cloudfront_function", "name=f", "cloudfront::123456789012:function/f", "f"),
        ("cloudwatch_event_rule", "name=r event_bus_name=default", f"events:{HERE}:rule/r", "r"),
        ("cloudwatch_event_rule", "name=r event_bus_name=shop", f"events:{HERE}:rule/shop/r", "shop/r"),
        ("cloudwatch_log_stream", "name=s log_group_name=/g", f"logs:{HERE}:log-group:/g:log-stream:s", "s"),
        ("codecommit_repository", "repository_name=r", f"codecommit:{HERE}:r", "r"),
        ("cognito_user_pool", "name=p", f"cognito-idp:{HERE}:userpool/<id>", "eu-west-1_<9>"),
        ("db_subnet_group", "name=g", f"rds:{HERE}:subgrp:g", "g"),
        ("docdb_cluster_instance", "identifier=i", f"rds:{HERE}:db:i", "i"),
        ("ebs_snapshot", "", "ec2:eu-west-1::snapshot/<id>", "snap-<17>"),
        ("eip", "", f"ec2:{HERE}:elastic-ip/<id>", "eipalloc-<17>"),
        ("eks_node_group", "cluster_name=c node_group_name=g", f"eks:{HERE}:nodegroup/c/g/<uuid>", "c:g"),
        ("elasticache_replication_group", "replication_group_id=r", f"elasticache:{HERE}:replicationgroup:r", "r"),
        ("emr_cluster", "name=c", f"elasticmapreduce:{HERE}:cluster/<id>", "j-<13>"),
        ("glue_catalog_table", "database_name=d name=t", f"glue:{HERE}:table/d/t", "123456789012:d:t"),
        (
            "iam_openid_connect_provider",
            "url=https://a.test/id/1",
            "iam::123456789012:oidc-provider/a.test/id/1",
            "ARN",
        ),
        ("iam_user", "name=u", "iam::123456789012:user/u", "u"),
        ("kinesis_firehose_delivery_stream", "name=s", f"firehose:{HERE}:deliverystream/s", "ARN"),
        ("kms_alias", "name=alias/a/b", f"kms:{HERE}:alias/a/b", "alias/a/b"),
        (
            "lb_listener",
            f"load_balancer_arn={BALANCER}",
            f"elasticloadbalancing:{HERE}:listener/net/front/50dc/<16>",
            "ARN",
        ),
        ("mq_broker", "broker_name=b", f"mq:{HERE}:broker:b:<id>", "b-<uuid>"),
        (
            "organizations_policy",
            "type=TAG_POLICY",
            "organizations::123456789012:policy/o-<10>/tag_policy/<id>",
            "p-<8>",
        ),
        ("route53_health_check", "", "route53:::healthcheck/<id>", "<uuid>"),
        ("scheduler_schedule", "name=s", f"scheduler:{HERE}:schedule/default/s", "default/s"),
        ("ssm_parameter", "name=/app/key", f"ssm:{HERE}:parameter/app/key", "/app/key"),
        ("transfer_user", "server_id=s-1 user_name=u", f"transfer:{HERE}:user/s-1/u", "s-1/u"),
        ("vpc_ipam_pool", "", "ec2::123456789012:ipam-pool/<id>", "ipam-pool-<17>"),
        ("wafv2_web_acl", "name=a scope=REGIONAL", f"wafv2:{HERE}:regional/webacl/a/<id>", "<uuid>"),
    ],
)
def test_a_resource_has_the_arn_and_the_id_of_its_type(kind, given, arn, id):
    found = invent(f"aws_{kind}", "id arn", given)

    assert fits(f"arn:aws:{arn}", found["arn"], found), found
    assert found["id"] == found["arn"] if id == "ARN" else fits(id, found["id"], found), found


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "form"),
    [
        ("aws_eks_access_entry", f"cluster_name=c principal_arn={ROLE}", "id", f"c:{ROLE}"),
        ("aws_route53_record", "zone_id=Z1 name=www type=A set_identifier=eu", "id", "Z1_www_A_eu"),
        (
            "aws_cloudwatch_dashboard",
            "dashboard_name=d",
            "dashboard_arn",
            "arn:aws:cloudwatch::123456789012:dashboard/d",
        ),
        # A data source may have its own word for the name or the id, or not be told them.
        ("data.aws_ecs_cluster", "cluster_name=c", "arn", f"arn:aws:ecs:{HERE}:cluster/c"),
        ("data.aws_route53_zone", "zone_id=Z1", "arn", "arn:aws:route53:::hostedzone/Z1"),
        ("data.aws_kms_key", "key_id=alias/a", "arn", f"arn:aws:kms:{HERE}:key/<uuid>"),
        ("data.aws_glue_catalog_table", "name=t", "arn", f"arn:aws:glue:{HERE}:table/mock-<8>/t"),
        # These hold the ARN or the id of another object.
        ("data.aws_thing", "name=n", "execution_role_arn", "arn:aws:iam::123456789012:role/mock-<8>"),
        ("data.aws_thing", "name=n", "kms_key_arn", f"arn:aws:kms:{HERE}:key/<uuid>"),
        ("data.aws_thing", "", "target_group_arn", f"arn:aws:elasticloadbalancing:{HERE}:targetgroup/mock-<8>/<16>"),
        ("data.aws_thing", "", "transit_gateway_attachment_id", "tgw-attach-<17>"),
        ("data.aws_fsx_thing", "", "backup_id", "backup-<17>"),
    ],
)
def test_an_attribute_has_the_form_of_what_it_holds(kind, given, attribute, form):
    found = invent(kind, f"id {attribute}", given)

    assert fits(form, found[attribute], found), found


@pytest.mark.parametrize("order", ["id zone_id arn", "zone_id arn id"])
def test_two_names_for_an_id_agree(order):
    found = invent("aws_route53_zone", order)

    assert found["id"] == found["zone_id"] == found["arn"].rpartition("/")[2]


@pytest.mark.parametrize(
    ("kind", "given", "region", "attribute", "form"),
    [
        ("db_instance", "identifier=d", "cn-north-1", "address", "d.<12>.cn-north-1.rds.amazonaws.com.cn"),
        ("rds_cluster", "cluster_identifier=c", "eu-west-1", "endpoint", "c.cluster-<12>.eu-west-1.rds.amazonaws.com"),
        ("lb", "name=web", "eusc-de-east-1", "dns_name", "web-<10>.eusc-de-east-1.elb.amazonaws.eu"),
        ("lb", "name=web load_balancer_type=network", "eu-west-1", "dns_name", "web-<16>.elb.eu-west-1.amazonaws.com"),
        ("efs_file_system", "", "cn-north-1", "dns_name", "<id>.efs.cn-north-1.amazonaws.com.cn"),
        ("cloudfront_distribution", "", "eu-west-1", "domain_name", "d<13>.cloudfront.net"),
        (
            "s3_bucket_website_configuration",
            "bucket=b",
            "eu-west-1",
            "website_endpoint",
            "b.s3-website-eu-west-1.amazonaws.com",
        ),
        (
            "s3_bucket_website_configuration",
            "bucket=b",
            "eu-west-2",
            "website_endpoint",
            "b.s3-website.eu-west-2.amazonaws.com",
        ),
        ("instance", "private_ip=10.0.1.2", "us-east-1", "private_dns", "ip-10-0-1-2.ec2.internal"),
        ("instance", "private_ip=10.0.1.2", "eu-west-1", "private_dns", "ip-10-0-1-2.eu-west-1.compute.internal"),
    ],
)
def test_a_host_name_follows_the_region(kind, given, region, attribute, form):
    found = invent(f"aws_{kind}", f"id arn {attribute}", given, region)

    assert fits(form, found[attribute], found), found
