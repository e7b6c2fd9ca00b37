"""Amazon Web Services."""

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws import accounts
from pytest_tfharness.features.mocks.clouds.table import Cloud

# The start of the ids that EC2 and its neighbours give, by the end of a type's name or of an attribute's.
_PREFIXES = {
    "egress_only_internet_gateway": "eigw",
    "internet_gateway": "igw",
    "nat_gateway": "nat",
    "transit_gateway_route_table": "tgw-rtb",
    "transit_gateway_vpc_attachment": "tgw-attach",
    "transit_gateway": "tgw",
    "vpn_gateway": "vgw",
    "customer_gateway": "cgw",
    "vpn_connection": "vpn",
    "vpc_endpoint": "vpce",
    "vpc_peering_connection": "pcx",
    "ipam_pool": "ipam-pool",
    "ipam_scope": "ipam-scope",
    "default_scope": "ipam-scope",
    "ipam": "ipam",
    "transit_gateway_attachment": "tgw-attach",
    "vpc_endpoint_service": "vpce-svc",
    "cidr_block_association": "vpc-cidr-assoc",
    "ipv6_association": "vpc-cidr-assoc",
    "eip_association": "eipassoc",
    "local_gateway": "lgw",
    "capacity_reservation": "cr",
    "dhcp_options": "dopt",
    "route_table_association": "rtbassoc",
    "route_table": "rtb",
    "network_acl": "acl",
    "network_interface": "eni",
    "security_group_rule": "sgr",
    "security_group_ingress_rule": "sgr",
    "security_group_egress_rule": "sgr",
    "spot_instance_request": "sir",
    "placement_group": "pg",
    "security_group": "sg",
    "prefix_list": "pl",
    "launch_template": "lt",
    "flow_log": "fl",
    "file_system": "fs",
    "access_point": "fsap",
    "allocation": "eipalloc",
    "eip": "eipalloc",
    "ebs_volume": "vol",
    "ebs_snapshot": "snap",
    "volume": "vol",
    "subnet": "subnet",
    "vpc": "vpc",
    "ami": "ami",
    "image": "ami",
    "aws_instance": "i",
    "kms_key": "",
}
# An ARN's service, by the start of a type's name, where it is not the first word of that.
_SERVICES = {
    "alb": "elasticloadbalancing",
    "api": "apigateway",
    "apigatewayv2": "apigateway",
    "appautoscaling": "application-autoscaling",
    "cloudwatch_log": "logs",
    "cognito_user": "cognito-idp",
    "db": "rds",
    "efs": "elasticfilesystem",
    "elb": "elasticloadbalancing",
    "lb": "elasticloadbalancing",
    "opensearch": "es",
    "elasticsearch": "es",
    "service_discovery": "servicediscovery",
    "sfn": "states",
}
_REGIONAL = "arn:{partition}:{arn_service}:{region}:{account}"
_IAM = "arn:{partition}:iam::{account}"
_ELB = "arn:{partition}:elasticloadbalancing:{region}:{account}"
_INVOKE = "arn:{partition}:apigateway:{region}:lambda:path/2015-03-31/functions"
_ID_IS_ARN = (
    "aws_iam_policy aws_iam_openid_connect_provider aws_iam_saml_provider aws_sns_topic aws_sns_topic_subscription"
    " aws_lb aws_alb aws_lb_listener aws_alb_listener aws_lb_listener_rule aws_lb_target_group aws_alb_target_group"
    " aws_ecs_cluster aws_ecs_service aws_acm_certificate aws_acmpca_certificate_authority aws_secretsmanager_secret"
    " aws_sfn_state_machine aws_kinesis_stream aws_kinesis_firehose_delivery_stream aws_lambda_layer_version"
    " aws_cloudtrail aws_codebuild_project aws_msk_cluster aws_ssoadmin_permission_set"
)


def _ec2_id(fields: Mapping[str, Any]) -> str:
    attribute = fields["attribute"].removesuffix("s")
    thing = fields["type"].removesuffix("s") if attribute == "id" else attribute.removesuffix("_id")
    for ending, prefix in _PREFIXES.items():
        if f"_{thing}".endswith((f"_{ending}", f"_{ending}".removesuffix("s"))):
            return f"{prefix}-{fields['hex'][:17]}" if prefix else str(fields["uuid"])
    raise KeyError(thing)


def _service(fields: Mapping[str, Any]) -> str:
    word = str(fields["type"].split("_")[1])
    is_ec2 = any(fields["type"].endswith(ending) for ending in _PREFIXES) and word not in ("kms", "efs", "s3")
    listed = (service for start, service in _SERVICES.items() if f"{fields['type']}_".startswith(f"aws_{start}_"))
    return "ec2" if is_ec2 else next(listed, word)


def _kind(fields: Mapping[str, Any]) -> str:
    words = fields["type"].split("_")[1:]
    if fields["arn_service"] == "ec2":
        return "-".join(word for word in words if word not in ("default", "ec2", "ebs"))
    return "-".join(words[1:] or words)


def _label(fields: Mapping[str, Any]) -> str:
    """The attribute that names the object, such as the `function_name` of an aws_lambda_function."""
    last = fields["type"].rpartition("_")[2]
    for name in ("name", f"{last}_name", "identifier", f"{last}_identifier", "family", f"{last}_id"):
        if isinstance(label := fields["known"].get(name), str) and label:
            return label
    return str(fields["name"])


def _zone_id(fields: Mapping[str, Any]) -> str:
    short = re.sub("north|south|east|west|central|gov", lambda word: word[0][0], fields["region"])
    return f"{short.replace('-', '')}-az{fields['index'] + 1}"


def _ec2_arn(fields: Mapping[str, Any]) -> str:
    if fields["arn_service"] != "ec2":
        raise KeyError("ec2")
    return (_REGIONAL + ":{arn_kind}/{id}").format_map(fields)


def _balancer_arn(fields: Mapping[str, Any]) -> str:
    kind = {"network": "net", "gateway": "gwy"}.get(str(fields["known"].get("load_balancer_type")), "app")
    return f"{_ELB.format_map(fields)}:loadbalancer/{kind}/{fields['name']}/{fields['hex'][:16]}"


def _ecs_service_arn(fields: Mapping[str, Any]) -> str:
    return f"{_REGIONAL.format_map(fields)}:service/{fields['cluster'].rpartition('/')[2]}/{fields['name']}"


def _child_arn(fields: Mapping[str, Any], parent: str, kind: str) -> str:
    return f"{_ELB.format_map(fields)}:{kind}/{fields[parent].partition('/')[2]}/{fields['hex'][:16]}"


def _events_arn(fields: Mapping[str, Any]) -> str:
    kind = fields["type"].removeprefix("aws_cloudwatch_event_").replace("bus", "event-bus").replace("_", "-")
    return f"arn:{fields['partition']}:events:{fields['region']}:{fields['account']}:{kind}/{fields['name']}"


def _ipv6_block(fields: Mapping[str, Any]) -> str:
    asked = fields["known"].get("assign_generated_ipv6_cidr_block") or fields["known"].get("ipv6_ipam_pool_id")
    return f"2001:db8:{fields['hex'][:4]}:ff00::/56" if asked else ""


def _database_port(fields: Mapping[str, Any]) -> int:
    ports = {"mysql": 3306, "mariadb": 3306, "postgres": 5432, "oracle": 1521, "sqlserver": 1433, "db2": 50000}
    return ports[next((name for name in ports if name in fields["engine"]), "")]


def _parameter(fields: Mapping[str, Any]) -> str:
    """Amazon publishes the ids of its images as parameters."""
    name = fields["name"]
    if name.startswith("/aws/service/") and name.endswith("/recommended"):
        return f'{{"image_id": "ami-{fields["hex"][:17]}"}}'
    if name.startswith("/aws/service/") and not name.endswith("version"):
        return f"ami-{fields['hex'][:17]}"
    raise KeyError(name)


AWS = Cloud(
    keeps={
        "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
        "default_tags": (),
        "ignore_tags": (),
        "skip_region_validation": (),
    },
    unset={"region": "us-east-1"},
    login=accounts.LOGIN,
    dummies={
        "access_key": "mock",
        "secret_key": "mock",
        "max_retries": 1,
        "skip_credentials_validation": True,
        "skip_metadata_api_check": "true",
        "skip_requesting_account_id": True,
    },
    environment={"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"},
    pure="aws_arn aws_partition aws_region aws_default_tags aws_service aws_service_principal aws_*_service_account"
    " aws_*_hosted_zone_id aws_cloudfront_log_delivery_canonical_user_id aws_sagemaker_prebuilt_ecr_image",
    surveyed=True,
    filters={
        "cidr": "cidr_block",
        "group-name": "name",
        "group-id": "id",
        "instance-state-name": "instance_state",
        "image-id": "ami",
    },
    totals={"tags": ("tags_all",)},
    facts={
        **accounts.FACTS,
        "arn_service": _service,
        "arn_kind": _kind,
        "label": _label,
        "path": "/",
    },
    always={
        " ".join(f"{name}.id" for name in _ID_IS_ARN.split()): "{arn}",
        "aws_sqs_queue.id aws_sqs_queue.url": "https://sqs.{region}.{dns_suffix}/{account}/{name}",
        "aws_s3_*.id": ("{key}", "{bucket}"),
        "aws_caller_identity.id": "{account}",
        "aws_canonical_user_id.id": "{hex}",
        "aws_placement_group.id": "{name}",
        "aws_availability_zones.id": "{region}",
        "aws_kms_*key.id": "{uuid}",
        "aws_kms_*key.key_id aws_route53_zone.zone_id aws_eip.allocation_id": "{id}",
        "aws_route53_zone.id": "Z{HEX:.20}",
        "aws_cloudfront_distribution.id aws_cloudfront_origin_*.id": "E{HEX:.13}",
        "aws_api_gateway_*.id aws_apigatewayv2_*.id": "{hex:.10}",
        "aws_cognito_user_pool.id": "{region}_{hex:.9}",
        "aws_iam_access_key.id": "AKIA{HEX:.16}",
        "aws_db_instance.id": "db-{HEX:.26}",
        "aws_organizations_account.id": "{digits:.12}",
        "aws_organizations_organization.id": "o-{hex:.10}",
        "aws_organizations_organizational_unit.id": "ou-mock-{hex:.8}",
        "aws_organizations_policy.id": "p-{hex:.8}",
        "aws_iam_role_policy.id": "{role}:{name}",
        "aws_iam_account_alias.id": "{account_alias}",
        "*.id": (_ec2_id, "{label}", "{hex:.17}"),
        # These names can have only 32 characters.
        "aws_lb.name aws_alb.name aws_elb.name *_target_group.name": ("{prefix}{digits:.26}", "tf-{digits:.26}"),
        "*.name *.bucket *.identifier *.cluster_identifier aws_key_pair.key_name": (
            "{prefix}{digits:.26}",
            "terraform-{digits:.26}",
        ),
        "*.name_prefix *.bucket_prefix": "",
        "*.region": "{region}",
        "aws_db_*.port aws_rds_*.port": _database_port,
        "aws_lambda_function.version": lambda fields: "1" if fields["known"].get("publish") else "$LATEST",
        "aws_lambda_alias.arn": lambda f: (
            f"{_REGIONAL.format_map(f)}:function:{f['function_name'].rpartition(':')[2]}:{f['name']}"
        ),
        "aws_s3_*.arn": ("arn:{partition}:s3:::{bucket}/{key}", "arn:{partition}:s3:::{bucket}"),
        "aws_iam_openid_connect_provider.arn": lambda f: (
            f"{_IAM.format_map(f)}:oidc-provider/{f['url'].split('//')[-1]}"
        ),
        "aws_iam_service_linked_role.arn": _IAM + ":role/aws-service-role/{aws_service_name}/{name}",
        "aws_caller_identity.arn aws_iam_session_context.issuer_arn": _IAM + ":role/mock",
        "aws_iam_*.arn": _IAM + ":{arn_kind}{path}{name}",
        "aws_sqs_queue.arn aws_sns_topic.arn": _REGIONAL + ":{name}",
        "aws_sns_topic_subscription.arn": "{topic_arn}:{uuid}",
        "aws_lambda_function.arn": _REGIONAL + ":function:{function_name}",
        "aws_lambda_layer_version.arn": "{layer_arn}:1",
        "aws_cloudwatch_log_group.arn": "arn:{partition}:logs:{region}:{account}:log-group:{name}",
        "aws_cloudwatch_event_*.arn": _events_arn,
        "aws_cloudwatch_*_alarm.arn": _REGIONAL + ":alarm:{alarm_name}",
        "aws_kms_alias.arn": _REGIONAL + ":{name}",
        "aws_ssm_parameter.arn": lambda f: f"{_REGIONAL.format_map(f)}:parameter/{f['name'].lstrip('/')}",
        "aws_secretsmanager_secret.arn": _REGIONAL + ":secret:{name}-{hex:.6}",
        "aws_sfn_state_machine.arn": _REGIONAL + ":stateMachine:{name}",
        "aws_db_instance.arn": _REGIONAL + ":db:{identifier}",
        "aws_rds_cluster.arn": _REGIONAL + ":cluster:{cluster_identifier}",
        "aws_ecs_task_definition.arn": "{arn_without_revision}:1",
        "aws_lb.arn aws_alb.arn": _balancer_arn,
        "aws_ecs_service.arn": (_ecs_service_arn, _REGIONAL + ":service/default/{name}"),
        "aws_ami*.arn": "arn:{partition}:ec2:{region}::image/{id}",
        "aws_organizations_*.arn": "arn:{partition}:organizations::{account}:{arn_kind}/{id}",
        "*_target_group.arn": _ELB + ":targetgroup/{name}/{hex:.16}",
        "aws_lb_listener.arn aws_alb_listener.arn": lambda f: _child_arn(f, "load_balancer_arn", "listener"),
        "aws_lb_listener_rule.arn": lambda f: _child_arn(f, "listener_arn", "listener-rule"),
        "aws_route53_zone.arn": "arn:{partition}:route53:::hostedzone/{id}",
        "aws_cloudfront_*.arn": "arn:{partition}:cloudfront::{account}:{arn_kind}/{id}",
        "aws_acm_certificate.arn aws_acmpca_*.arn": _REGIONAL + ":{arn_kind}/{uuid}",
        "aws_kms_*key.arn": _REGIONAL + ":key/{id}",
        "aws_efs_*.arn": _REGIONAL + ":{arn_kind}/{id}",
        "*.arn": (_ec2_arn, _REGIONAL + ":{arn_kind}/{label}", _REGIONAL + ":{arn_kind}/{id}"),
    },
    guesses={
        "*.availability_zone": "{region}a",
        "*.availability_zone_id": _zone_id,
        "*.vpc_id *.subnet_id *.network_interface_id": _ec2_id,
        "*.private_ip": "10.0.{octet2}.{octet}",
        "aws_eip.public_ip": "203.0.113.{octet}",
        "aws_vpc.cidr_block aws_default_vpc.cidr_block": "10.0.0.0/16",
        "*.ipv6_cidr_block": _ipv6_block,
        "aws_db_*.port aws_rds_*.port": 5432,
        "aws_eks_addon_version.version aws_eks_addon.addon_version": "v1.0.0-eksbuild.1",
        "aws_eks_*.version": "1.33",
        "service_ipv4_cidr": "172.20.0.0/16",
    },
    computed={
        "aws_availability_zones.names": ["{region}a", "{region}b", "{region}c"],
        "aws_availability_zones.zone_ids": [_zone_id] * 3,
        # An account has one instance of IAM Identity Center at most.
        "aws_ssoadmin_instances.arns": ["arn:{partition}:sso:::instance/ssoins-{hex:.16}"],
        "aws_ssoadmin_instances.identity_store_ids": ["d-{hex:.10}"],
        "aws_regions.names": ["us-east-1", "us-west-2", "eu-west-1"],
        "aws_organizations_organization.roots.id": "r-mock",
        "aws_organizations_organization.accounts.id": "{digits:.12}",
        "identity_store_id": "d-{hex:.10}",
        "aws_ssoadmin_instance.arn": "arn:{partition}:sso:::instance/ssoins-{hex:.16}",
        "aws_vpc_endpoint_service.service_name": (
            "com.amazonaws.{region}.{service}",
            "com.amazonaws.vpce.{region}.{id}",
        ),
        "region *_region": "{region}",
        "availability_zone": lambda fields: f"{fields['region']}{'abc'[fields['index'] % 3]}",
        "availability_zone_id": _zone_id,
        "instance_id spot_instance_id": "i-{hex:.17}",
        "account_id *_account_id owner_id *_owner_id owner resource_owner registry_id": "{account}",
        "*.hosted_zone_id *.zone_id *_zone_id": "Z{HEX:.13}",
        "*_id": _ec2_id,
        "unique_id user_id": "AROA{HEX:.17}",
        "aws_ssm_parameter.value aws_ssm_parameter.insecure_value": _parameter,
        "aws_secretsmanager_*.secret_string": "{{}}",
        "aws_s3_bucket.bucket_domain_name": "{bucket}.s3.{dns_suffix}",
        "aws_s3_bucket.bucket_regional_domain_name": "{bucket}.s3.{region}.{dns_suffix}",
        "aws_ecr_repository.repository_url": "{account}.dkr.ecr.{region}.{dns_suffix}/{name}",
        "aws_lambda_function.qualified_arn": "{arn}:{version}",
        "qualified_invoke_arn": _INVOKE + "/{qualified_arn}/invocations",
        "*invoke_arn": _INVOKE + "/{arn}/invocations",
        "layer_arn": _REGIONAL + ":layer:{layer_name}",
        "arn_without_revision": _REGIONAL + ":task-definition/{family}",
        "execution_arn": "arn:{partition}:execute-api:{region}:{account}:{id}",
        "arn_suffix": lambda fields: fields["arn"].split(":")[5].removeprefix("loadbalancer/"),
        "aws_dynamodb_table.stream_arn": "{arn}/stream/2026-01-01T00:00:00.000",
        "*role_arn iam_arn": _IAM + ":role/mock-{hex:.8}",
        "*key_arn kms_key_identifier": "arn:{partition}:kms:{region}:{account}:key/{uuid}",
        "*topic_arn": "arn:{partition}:sns:{region}:{account}:mock-{hex:.8}",
        "*bucket_arn": "arn:{partition}:s3:::mock-{hex:.8}",
        "*certificate_arn": "arn:{partition}:acm:{region}:{account}:certificate/{uuid}",
        "*log_group_arn": "arn:{partition}:logs:{region}:{account}:log-group:mock-{hex:.8}",
        "arn *_arn": _REGIONAL + ":{arn_kind}/{hex:.17}",
        "aws_eks_cluster.identity.oidc.issuer": "https://oidc.eks.{region}.{dns_suffix}/id/{HEX:.32}",
        "aws_eks_cluster.certificate_authority.data": "{base64}",
        "aws_db_*.endpoint": "{address}:{port}",
        "aws_rds_*.endpoint *reader_endpoint": "mock-{hex:.12}.{region}.rds.{dns_suffix}",
        "resource_record_type": "CNAME",
        "resource_record_name resource_record_value": "_{hex:.32}.example.com.",
        "aws_route53_record.fqdn": "{name}",
        "aws_ami.architecture": "x86_64",
        "website_endpoint": "{bucket}.s3-website.{region}.{dns_suffix}",
        "*device_name": "/dev/xvda",
    },
)
