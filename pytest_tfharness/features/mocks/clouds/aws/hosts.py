"""The host names and URLs that AWS gives, in the domain of the region's partition."""

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.aws.rows import argument
from pytest_tfharness.features.mocks.clouds.table import Form

# S3's oldest regions have a dash before the region in the names of websites.
_DASHED = "us-east-1 us-west-1 us-west-2 ap-southeast-1 ap-southeast-2 ap-northeast-1 eu-west-1 sa-east-1 us-gov-west-1"
_REGIONAL = "{region}.{dns_suffix}"
_RDS = "{cell}.{region}.rds.{dns_suffix}"
_CACHE = "{cell:.6}.{short_region}.cache.{dns_suffix}"
_API = "execute-api.{region}.{dns_suffix}"
_SEARCH = "{domain_name}-{hex:.26}.{region}.es.{dns_suffix}"


def _instance_host(fields: Mapping[str, Any], kind: str, address: str) -> str:
    """`kind` is "ip" for the private name, or "ec2" for the public one, which needs a public address."""
    try:
        host = f"{kind}-{fields[address].replace('.', '-')}"
    except KeyError:
        return ""
    if fields["region"] == "us-east-1":
        return f"{host}.ec2.internal" if kind == "ip" else f"{host}.compute-1.{fields['dns_suffix']}"
    return f"{host}.{fields['region']}.compute.{'internal' if kind == 'ip' else fields['dns_suffix']}"


def _balancer_host(fields: Mapping[str, Any]) -> str:
    if fields["balancer_kind"] != "app":
        return "{name}-{balancer_id}.elb.{region}.{dns_suffix}".format_map(fields)
    scheme = "internal-" if fields["known"].get("internal") is True else ""
    return scheme + "{name}-{digits:.10}.{region}.elb.{dns_suffix}".format_map(fields)


def _stage_url(fields: Mapping[str, Any]) -> str:
    return f"https://{fields['api_id']}.{_API.format_map(fields)}/{fields['name'].removeprefix('$default')}"


def _api_url(fields: Mapping[str, Any]) -> str:
    scheme = "wss" if fields["known"].get("protocol_type") == "WEBSOCKET" else "https"
    return f"{scheme}://{fields['id']}.{_API.format_map(fields)}"


def _search_host(fields: Mapping[str, Any]) -> str:
    return ("vpc-" if fields["known"].get("vpc_options") else "search-") + _SEARCH.format_map(fields)


def _name_servers(fields: Mapping[str, Any]) -> list[str]:
    """Each of the four domains has 512 servers."""
    number = int(fields["hex_of"](argument(fields, "delegation_set_id") or fields["id"]), 16) % 512
    domains = enumerate(("com", "net", "org", "co.uk"))
    return sorted(f"ns-{512 * at + number}.awsdns-{number // 8:02}.{domain}" for at, domain in domains)


FACTS: Mapping[str, Form] = {
    "balancer_id": lambda fields: fields["arn"].rpartition("/")[2],
    # The databases of one account share this part of their names.
    "cell": "c{account:.11}",
    "website_zone": lambda f: f"s3-website{'-' if f['region'] in _DASHED.split() else '.'}{_REGIONAL.format_map(f)}",
}
COMPUTED: Mapping[str, Form] = {
    "aws_amplify_app.default_domain": "{id}.amplifyapp.com",
    "aws_api_gateway_domain_name.regional_domain_name target_domain_name": "d-{hex:.10}." + _API,
    "aws_api_gateway_stage.invoke_url": "https://{rest_api_id}." + _API + "/{stage_name}",
    "aws_apigatewayv2_api.api_endpoint": _api_url,
    "aws_apigatewayv2_stage.invoke_url": _stage_url,
    "aws_apprunner_service.service_url": "{hex:.10}.{region}.awsapprunner.com",
    "aws_cloudfront_*distribution.domain_name cloudfront_domain_name appsync_domain_name"
    " aws_cognito_user_pool_domain.cloudfront_distribution": (
        lambda fields: f"d{fields['hex'][:13]}.cloudfront.{'cn' if fields['partition'] == 'aws-cn' else 'net'}"
    ),
    "aws_cloudfront_*distribution.hosted_zone_id cloudfront_zone_id cloudfront_distribution_zone_id": (
        lambda fields: "Z3RFFRIM2A3IF5" if fields["partition"] == "aws-cn" else "Z2FDTNDATAQYW2"
    ),
    "aws_codecommit_repository.clone_url_http": "https://git-codecommit." + _REGIONAL + "/v1/repos/{repository_name}",
    "aws_codecommit_repository.clone_url_ssh": "ssh://git-codecommit." + _REGIONAL + "/v1/repos/{repository_name}",
    "aws_cognito_user_pool_domain.cloudfront_distribution_arn": "{cloudfront_distribution}",
    "aws_cognito_user_pool.endpoint": "cognito-idp." + _REGIONAL + "/{id}",
    "aws_db_instance.address aws_rds_cluster_instance.endpoint": ("{identifier}." + _RDS, "{label}." + _RDS),
    "aws_db_instance.endpoint aws_neptune_cluster_instance.endpoint": "{address}:{port}",
    "aws_db_proxy.endpoint": "{name}.proxy-" + _RDS,
    "aws_db_proxy_endpoint.endpoint": "{db_proxy_endpoint_name}.endpoint.proxy-" + _RDS,
    "aws_rds_cluster.endpoint": "{cluster_identifier}.cluster-" + _RDS,
    "aws_rds_cluster.reader_endpoint": "{cluster_identifier}.cluster-ro-" + _RDS,
    "aws_rds_cluster_endpoint.endpoint": "{cluster_endpoint_identifier}.cluster-custom-" + _RDS,
    "aws_rds_global_cluster.endpoint": "{global_cluster_identifier}.global-{hex:.12}.global.rds.{dns_suffix}",
    "aws_docdb_cluster.endpoint": "{cluster_identifier}.cluster-{cell}.{region}.docdb.{dns_suffix}",
    "aws_docdb_cluster.reader_endpoint": "{cluster_identifier}.cluster-ro-{cell}.{region}.docdb.{dns_suffix}",
    "aws_docdb_cluster_instance.endpoint": "{identifier}.{cell}.{region}.docdb.{dns_suffix}",
    "aws_neptune_cluster.endpoint": "{cluster_identifier}.cluster-{cell}.{region}.neptune.{dns_suffix}",
    "aws_neptune_cluster.reader_endpoint": "{cluster_identifier}.cluster-ro-{cell}.{region}.neptune.{dns_suffix}",
    "aws_neptune_cluster_instance.address": "{identifier}.{cell}.{region}.neptune.{dns_suffix}",
    "aws_redshift_cluster.dns_name": "{cluster_identifier}.{cell}.{region}.redshift.{dns_suffix}",
    "aws_redshift_cluster.endpoint": ("{dns_name}:{port}", "{dns_name}:5439"),
    "aws_ecr_repository.repository_url": "{account}.dkr.ecr." + _REGIONAL + "/{name}",
    "aws_efs_file_system.dns_name": "{id}.efs." + _REGIONAL,
    "aws_efs_mount_target.dns_name": "{file_system_id}.efs." + _REGIONAL,
    "aws_efs_mount_target.mount_target_dns_name": "{availability_zone_name}.{file_system_id}.efs." + _REGIONAL,
    "aws_fsx_*_file_system.dns_name": "{id}.fsx." + _REGIONAL,
    "aws_eks_cluster.endpoint": "https://{HEX:.32}.gr7.{region}.eks.{dns_suffix}",
    "aws_eks_cluster.identity.oidc.issuer": "https://oidc.eks." + _REGIONAL + "/id/{HEX:.32}",
    "aws_elasticache_cluster.cache_nodes.address": "{cluster_id}.{cell:.6}.0001.{short_region}.cache.{dns_suffix}",
    "aws_elasticache_cluster.cluster_address": "{cluster_id}.{cell:.6}.cfg.{short_region}.cache.{dns_suffix}",
    "aws_elasticache_cluster.configuration_endpoint": ("{cluster_address}:{port}", "{cluster_address}:11211"),
    "aws_elasticache_replication_group.primary_endpoint_address": "master.{replication_group_id}." + _CACHE,
    "aws_elasticache_replication_group.reader_endpoint_address": "replica.{replication_group_id}." + _CACHE,
    "aws_elasticache_replication_group.configuration_endpoint_address": "clustercfg.{replication_group_id}." + _CACHE,
    "aws_elasticache_serverless_cache.*endpoint.address": (
        "{name}-{cell:.6}.serverless.{short_region}.cache.{dns_suffix}"
    ),
    "aws_memorydb_cluster.cluster_endpoint.address": "clustercfg.{name}.{cell:.6}.memorydb." + _REGIONAL,
    "aws_elasticsearch_domain.endpoint aws_opensearch_domain.endpoint": _search_host,
    "aws_elasticsearch_domain.kibana_endpoint": "{endpoint}/_plugin/kibana/",
    "aws_opensearch_domain.dashboard_endpoint": "{endpoint}/_dashboards",
    "aws_opensearchserverless_collection.collection_endpoint": "https://{id}.{region}.aoss.{dns_suffix}",
    "aws_opensearchserverless_collection.dashboard_endpoint": "{collection_endpoint}/_dashboards",
    "aws_globalaccelerator_*accelerator.dns_name": "a{hex:.16}.awsglobalaccelerator.com",
    "aws_grafana_workspace.endpoint": "{id}.grafana-workspace." + _REGIONAL,
    "aws_lambda_function_url.function_url": "https://{url_id}.lambda-url.{region}.on.aws/",
    "aws_lb.dns_name aws_alb.dns_name aws_elb.dns_name": _balancer_host,
    "aws_mwaa_environment.webserver_url": "{uuid}.c2.{region}.airflow.{dns_suffix}",
    "aws_prometheus_workspace.prometheus_endpoint": "https://aps-workspaces." + _REGIONAL + "/workspaces/{id}/",
    "aws_route53_record.fqdn": "{name}",
    "aws_route53_zone.name_servers aws_route53_delegation_set.name_servers": _name_servers,
    "aws_route53_zone.primary_name_server": lambda fields: _name_servers(fields)[0],
    "aws_s3_bucket.bucket_domain_name": "{bucket}.s3.{dns_suffix}",
    "aws_s3_bucket.bucket_regional_domain_name": "{bucket}.s3." + _REGIONAL,
    "aws_s3_*.website_domain": "{website_zone}",
    "aws_s3_*.website_endpoint": "{bucket}.{website_zone}",
    "aws_transfer_server.endpoint": "{id}.server.transfer." + _REGIONAL,
    "aws_vpc_endpoint.dns_entry.dns_name": "{id}-{hex:.8}.vpce-svc-{hex:.17}.{region}.vpce.{dns_suffix}",
    "private_dns aws_network_interface.private_dns_name": lambda fields: _instance_host(fields, "ip", "private_ip"),
    "public_dns": lambda fields: _instance_host(fields, "ec2", "public_ip"),
    "resource_record_name resource_record_value": "_{hex:.32}.example.com.",
}
