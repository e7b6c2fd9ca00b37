"""The forms of invented values. No engine or provider runs here."""

import base64
import ipaddress
import json
import re
import uuid

import pytest

from pytest_tfharness.features.mocks.clouds import cloud_of
from pytest_tfharness.features.mocks.invention import Invention, awaited, first_choice
from pytest_tfharness.features.mocks.mock_values import UNKNOWN
from pytest_tfharness.relay.shapes import Shape

TEXT = Shape("string", computed=True)
TEXTS = Shape("list", element=Shape("string"), computed=True)
OPTIONAL = Shape("string", computed=True, settable=True)

SUBSCRIPTION = "/subscriptions/11111111-1111-4111-8111-111111111111"
GROUP = f"{SUBSCRIPTION}/resourceGroups/shop"
NETWORK = f"{GROUP}/providers/Microsoft.Network"
EXAMPLE = "/subscriptions/0/resourceGroups/example/providers"
SUBNET_FORM = f"{EXAMPLE}/Microsoft.Network/virtualNetworks/networkName/subnets/subnetName"
SETTINGS = {
    "aws": {"region": "eu-west-1"},
    "google": {"project": "shop"},
    "azurerm": {"subscription_id": SUBSCRIPTION.rpartition("/")[2]},
}


def invent(kind, wanted, given=None, *, forms=None, seed=b"seed", **settings):
    """`wanted` maps each unknown attribute to its shape, or lists those that are computed texts."""
    wanted = dict.fromkeys(wanted.split(), TEXT) if isinstance(wanted, str) else wanted
    shape = Shape("object", members=dict.fromkeys(given or {}, Shape("string", settable=True)) | wanted)
    provider = kind.removeprefix("data.").partition("_")[0]
    known = dict.fromkeys(wanted, UNKNOWN) | (given or {})
    settings = SETTINGS.get(provider, {}) | settings
    return Invention(cloud_of(provider), kind, shape, known, settings, seed, forms or {}).whole()


def blocks(**members):
    return Shape("list", element=Shape("object", members=members), computed=True)


def test_values_follow_from_the_seed():
    first, again, other = (invent("aws_vpc", "id arn", seed=seed) for seed in (b"a", b"a", b"b"))

    assert first == again
    assert first["id"] != other["id"]


def test_what_could_have_been_configured_is_left_empty():
    found = invent("acme_server", {"owner_id": OPTIONAL, "rules": Shape("list", TEXT, computed=True, settable=True)})

    assert found == {"owner_id": "", "rules": []}


def test_an_unknown_provider_gets_forms_from_the_names_of_attributes():
    found = invent("acme_server", "id public_ip cidr_block mac_address sha1_fingerprint date_created url")

    assert uuid.UUID(found["id"]).version == 4
    assert ipaddress.ip_address(found["public_ip"]).version == 4
    assert ipaddress.ip_network(found["cidr_block"]).is_private
    assert re.fullmatch("([0-9a-f]{2}:){5}[0-9a-f]{2}", found["mac_address"])
    assert re.fullmatch("[0-9a-f]{40}", found["sha1_fingerprint"])
    assert re.fullmatch(r"2026-01-01T\d\d:\d\d:\d\dZ", found["date_created"])
    assert found["url"].startswith("https://")


@pytest.mark.parametrize("name", ["outbound_ip_addresses", "outbound_ip_address_list", "dns_servers"])
def test_a_list_holds_what_its_name_says(name):
    (address,) = invent("acme_server", {name: TEXTS})[name]

    assert ipaddress.ip_address(address).version == 4


def test_a_data_source_lists_several_ids_of_its_kind():
    ids = invent("data.aws_subnets", {"ids": TEXTS})["ids"]

    assert len(set(ids)) == 3
    assert all(re.fullmatch("subnet-[0-9a-f]{17}", each) for each in ids)


def test_an_account_has_one_identity_center():
    (arn,) = invent("data.aws_ssoadmin_instances", {"arns": TEXTS})["arns"]
    assert re.fullmatch("arn:aws:sso:::instance/ssoins-[0-9a-f]{16}", arn)


@pytest.mark.parametrize(
    ("url", "body"), [("https://checkip.example.com", "203.0.113.10"), ("https://a.test", "mock-")]
)
def test_only_a_service_that_tells_an_address_answers_with_one(url, body):
    assert invent("data.http", "response_body", {"url": url})["response_body"].startswith(body)


def test_zones_are_those_of_the_region():
    aws = invent("data.aws_availability_zones", {"names": TEXTS, "zone_ids": TEXTS})
    google = invent("data.google_compute_zones", {"names": TEXTS}, {"region": "europe-west4"})

    assert aws["names"] == ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
    assert aws["zone_ids"] == ["euw1-az1", "euw1-az2", "euw1-az3"]
    assert google["names"] == ["europe-west4-a", "europe-west4-b", "europe-west4-c"]


@pytest.mark.parametrize(("region", "letters"), [("ap-northeast-1", "acd"), ("us-west-1", "ac")])
def test_no_aws_zone_is_listed_that_does_not_exist(region, letters):
    found = invent("data.aws_availability_zones", {"names": TEXTS, "zone_ids": TEXTS}, region=region)

    assert found["names"] == [region + letter for letter in letters]
    assert len(set(found["zone_ids"])) == len(letters)


@pytest.mark.parametrize(
    ("region", "zone"), [("eu-central-1", "euc1-az1"), ("ap-southeast-2", "apse2-az1"), ("local", "local-az1")]
)
def test_a_zone_id_abbreviates_its_region(region, zone):
    assert invent("aws_subnet", "availability_zone_id", region=region) == {"availability_zone_id": zone}


@pytest.mark.parametrize(
    ("kind", "given", "arn"),
    [
        ("aws_s3_bucket", {"bucket": "logs"}, "s3:::logs"),
        ("aws_iam_role", {"name": "web", "path": "/app/"}, "iam::123456789012:role/app/web"),
        ("aws_sqs_queue", {"name": "jobs"}, "sqs:eu-west-1:123456789012:jobs"),
        ("aws_subnet", {}, "ec2:eu-west-1:123456789012:subnet/{id}"),
        ("aws_default_vpc", {}, "ec2:eu-west-1:123456789012:vpc/{id}"),
        ("aws_kms_replica_key", {}, "kms:eu-west-1:123456789012:key/{id}"),
        ("aws_ecs_service", {"name": "web", "cluster": "arn/main"}, "ecs:eu-west-1:123456789012:service/main/web"),
        # No table has this type, and neither attribute is the part of an ARN that has the same name.
        ("aws_athena_thing", {"name": "a", "service": "b", "kind": "c"}, "athena:eu-west-1:123456789012:thing/a"),
    ],
)
def test_an_arn_names_its_object(kind, given, arn):
    found = invent(kind, "id arn", given)

    assert found["arn"] == "arn:aws:" + arn.format(id=found["id"])


def test_a_load_balancer_has_its_type_in_its_arn_and_a_name_that_is_short_enough():
    found = invent("aws_lb", {"name": OPTIONAL, "arn": TEXT}, {"load_balancer_type": "network"})

    assert f":loadbalancer/net/{found['name']}/" in found["arn"]
    assert len(found["name"]) <= 32


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [("aws_vpc_security_group_ingress_rule", "sgr-[0-9a-f]{17}"), ("data.aws_canonical_user_id", "[0-9a-f]{64}")],
)
def test_an_aws_id_has_the_form_of_its_type(kind, pattern):
    assert re.fullmatch(pattern, invent(kind, "id")["id"])


def test_an_arn_is_in_the_partition_of_its_region():
    assert invent("aws_vpc", "id arn", region="cn-north-1")["arn"].startswith("arn:aws-cn:ec2:cn-north-1:")


@pytest.mark.parametrize(
    ("attribute", "pattern"),
    [
        ("default_security_group_id", "sg-[0-9a-f]{17}"),
        ("instance_owner_id", r"\d{12}"),
        ("sns_topic_arn", r"arn:aws:sns:eu-west-1:\d{12}:[\w-]+"),
        ("peer_region", "eu-west-1"),
    ],
)
def test_an_aws_attribute_has_the_form_of_what_it_names(attribute, pattern):
    assert re.fullmatch(pattern, invent("data.aws_thing", attribute)[attribute])


def test_a_self_link_ends_with_the_id():
    form = "projects/{project}/regions/{region}/subnetworks/{name}"
    found = invent("google_compute_subnetwork", "id self_link", {"name": "web"}, forms={"id": form})

    assert found["id"] == "projects/shop/regions/us-central1/subnetworks/web"
    assert found["self_link"] == f"https://www.googleapis.com/compute/v1/{found['id']}"


@pytest.mark.parametrize(
    ("kind", "form", "given", "expected"),
    [
        ("google_dns_record_set", "rrsets/{name}/{type}", {"name": "www.", "type": "A"}, "rrsets/www./A"),
        (
            "google_container_node_pool",
            "projects/{project}/locations/{location}/clusters/{cluster}/nodePools/{name}",
            {"cluster": "projects/other/locations/asia-east1/clusters/main", "name": "big"},
            "projects/other/locations/asia-east1/clusters/main/nodePools/big",
        ),
        (
            "google_storage_bucket_iam_member",
            "b/{bucket}",
            {"bucket": "logs", "role": "roles/viewer", "member": "allUsers"},
            "b/logs/roles/viewer/allUsers",
        ),
        (
            "google_project_iam_binding",
            "",
            {"role": "roles/viewer", "condition": [{"title": "day", "description": None, "expression": "true"}]},
            "shop/roles/viewer/day//true",
        ),
        ("google_folder_iam_audit_config", "", {"folder": "folders/1", "service": "a"}, "folders/1/audit_config/a"),
        ("google_logging_folder_sink", "", {"folder": "folders/1", "name": "all"}, "folders/1/sinks/all"),
        ("google_logging_metric", "", {"name": "web/errors"}, "web/errors"),
        ("google_compute_network_peering", "", {"network": "projects/a/global/networks/b", "name": "c"}, "b/c"),
        ("google_compute_router_nat", "other/{name}", {"router": "edge", "name": "nat"}, "shop/us-central1/edge/nat"),
        ("google_acme_alert_policy", "", {"name": "slow"}, "projects/shop/alertPolicies/slow"),
    ],
)
def test_a_google_id_is_made_of_what_is_configured(kind, form, given, expected):
    assert invent(kind, "id", given, forms={"id": form})["id"] == expected


@pytest.mark.parametrize(
    ("kind", "form", "given", "pattern"),
    [
        ("monitoring_alert_policy", "", {}, r"projects/shop/alertPolicies/\d+"),
        ("eventarc_pipeline", "projects/{project}/pipelines/{pipeline_id}", {"pipeline_id": "a"}, "projects/shop/.*/a"),
        (
            "secret_manager_secret",
            "projects/{project}/secrets/{secret_id}",
            {"secret_id": "a"},
            r"projects/\d{12}/.*/a",
        ),
        ("secret_manager_secret_version", "", {"secret": "projects/b/secrets/a"}, r"projects/\d{12}/.*/a/versions/1"),
        ("sql_database_instance", "projects/{project}/instances/{name}", {}, r"terraform-\d+"),
    ],
)
def test_a_name_that_google_gives_is_the_whole_path_unless_the_id_is_made_from_it(kind, form, given, pattern):
    assert re.fullmatch(pattern, invent(f"google_{kind}", "name id version", given, forms={"id": form})["name"])


def test_each_project_has_one_number_of_its_own():
    def numbers(project, **settings):
        number = invent("data.google_project", "number", {"project_id": project}, seed=b"a", **settings)["number"]
        wanted = {"project_number": Shape("number", computed=True)}
        bucket = invent("google_storage_bucket", wanted, {"project": project}, seed=b"b", **settings)
        account = invent("data.google_compute_default_service_account", "email", {"project": project}, **settings)
        return {number, str(bucket["project_number"]), account["email"].partition("-")[0]}

    (ours,), (theirs,) = numbers("shop"), numbers("other")

    assert re.fullmatch(r"\d{12}", ours)
    assert ours != theirs
    assert (numbers("shop", own_number="42"), numbers("other", own_number="42")) == ({"42"}, {theirs})


@pytest.mark.parametrize(
    ("given", "settings", "place"),
    [
        ({}, {}, ("us-central1", "us-central1-a")),
        ({}, {"region": "europe-west1"}, ("europe-west1", "europe-west1-b")),
        ({}, {"zone": "asia-east1-c"}, ("asia-east1", "asia-east1-c")),
        ({"zone": "us-east1-d"}, {}, ("us-east1", "us-east1-d")),
    ],
)
def test_a_google_zone_is_in_its_region(given, settings, place):
    found = invent("data.google_client_config", "region zone", given, **settings)

    assert (found["region"], found["zone"]) == place


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "value", "is_guess"),
    [
        ("google_compute_subnetwork", {}, "purpose", "PRIVATE", False),
        ("google_compute_address", {}, "network_tier", "PREMIUM", True),
        ("azurerm_linux_virtual_machine", {"name": "web"}, "computer_name", "web", False),
        ("azurerm_linux_virtual_machine", {"provision_vm_agent": False}, "allow_extension_operations", False, False),
        ("azurerm_key_vault", {"enable_rbac_authorization": True}, "rbac_authorization_enabled", True, False),
        ("azurerm_key_vault", {"rbac_authorization_enabled": True}, "enable_rbac_authorization", True, False),
        ("azurerm_log_analytics_workspace", {}, "local_authentication_disabled", False, False),
        (
            "azurerm_log_analytics_workspace",
            {"local_authentication_disabled": True},
            "local_authentication_enabled",
            False,
            False,
        ),
        ("azurerm_storage_account", {}, "access_tier", "Hot", True),
        ("azurerm_storage_account", {"account_kind": "BlockBlobStorage"}, "access_tier", "", True),
    ],
)
def test_a_documented_default_is_no_guess(kind, given, attribute, value, is_guess):
    wanted = Shape("bool" if isinstance(value, bool) else "string", computed=True, settable=True)
    shape = Shape("object", members=dict.fromkeys(given, Shape("string", settable=True)) | {attribute: wanted})
    invention = Invention(cloud_of(kind.partition("_")[0]), kind, shape, given | {attribute: UNKNOWN}, {}, b"seed")

    assert invention.whole()[attribute] == value
    assert bool(invention.guessed) == is_guess


def test_a_service_account_key_can_be_decoded():
    account = {"service_account_id": "projects/shop/serviceAccounts/web@shop.iam.gserviceaccount.com"}
    key = invent("google_service_account_key", "private_key", account)["private_key"]

    assert json.loads(base64.b64decode(key))["client_email"] == "web@shop.iam.gserviceaccount.com"


@pytest.mark.parametrize(
    ("kind", "form", "given", "expected"),
    [
        pytest.param(
            "subnet",
            SUBNET_FORM,
            {"name": "web", "virtual_network_name": "main", "resource_group_name": "shop"},
            f"{NETWORK}/virtualNetworks/main/subnets/web",
            id="parent by name",
        ),
        pytest.param(
            "lb_probe",
            f"{EXAMPLE}/Microsoft.Network/loadBalancers/balancerName/probes/probeName",
            {"name": "http", "loadbalancer_id": f"{NETWORK}/loadBalancers/front"},
            f"{NETWORK}/loadBalancers/front/probes/http",
            id="parent by id",
        ),
        pytest.param(
            "mssql_managed_instance",
            f"{EXAMPLE}/Microsoft.Mock/managedInstances/x",
            {"name": "db", "subnet_id": f"{NETWORK}/virtualNetworks/main/subnets/db"},
            f"{GROUP}/providers/Microsoft.Sql/managedInstances/db",
            id="no namespace and no group",
        ),
        pytest.param(
            "subnet_route_table_association",
            SUBNET_FORM,
            {"route_table_id": f"{NETWORK}/routeTables/out", "subnet_id": f"{NETWORK}/virtualNetworks/a/subnets/b"},
            f"{NETWORK}/virtualNetworks/a/subnets/b",
            id="setting of another resource",
        ),
        pytest.param(
            "nat_gateway_public_ip_association",
            "",
            {"public_ip_address_id": f"{NETWORK}/publicIPAddresses/b", "nat_gateway_id": f"{NETWORK}/natGateways/a"},
            f"{NETWORK}/natGateways/a|{NETWORK}/publicIPAddresses/b",
            id="link",
        ),
        pytest.param(
            "management_lock",
            "/subscriptions/0/resourceGroups/some-resource-group/providers/Microsoft.Authorization/locks/lockName",
            {"name": "keep", "scope": f"{NETWORK}/routeTables/out"},
            f"{NETWORK}/routeTables/out/providers/Microsoft.Authorization/locks/keep",
            id="extension",
        ),
        pytest.param(
            "subscription_policy_assignment",
            "",
            {"name": "tags", "subscription_id": SUBSCRIPTION},
            f"{SUBSCRIPTION}/providers/Microsoft.Authorization/policyAssignments/tags",
            id="subscription by its whole id",
        ),
        pytest.param(
            "dns_txt_record",
            f"{EXAMPLE}/Microsoft.Network/dnsZones/zoneName/A/recordName",
            {"name": "www", "zone_name": "example.com", "resource_group_name": "shop"},
            f"{NETWORK}/dnsZones/example.com/TXT/www",
            id="record",
        ),
        pytest.param(
            "virtual_network_peering",
            f"{EXAMPLE}/Microsoft.Network/virtualNetworks/networkName/virtualNetworkPeerings/peeringName",
            {
                "name": "out",
                "resource_group_name": "shop",
                "virtual_network_name": "near",
                "remote_virtual_network_id": f"{NETWORK}/virtualNetworks/far",
            },
            f"{NETWORK}/virtualNetworks/near/virtualNetworkPeerings/out",
            id="not under the far end",
        ),
        pytest.param(
            "mssql_job_agent",
            f"{EXAMPLE}/Microsoft.Sql/servers/serverName/jobAgents/agentName",
            {"name": "night", "database_id": f"{GROUP}/providers/Microsoft.Sql/servers/main/databases/jobs"},
            f"{GROUP}/providers/Microsoft.Sql/servers/main/jobAgents/night",
            id="parent of a sibling",
        ),
        pytest.param(
            "sentinel_automation_rule",
            f"{EXAMPLE}/Microsoft.Mock/workspaces/x/automationRules/x",
            {
                "name": "a",
                "log_analytics_workspace_id": f"{GROUP}/providers/Microsoft.OperationalInsights/workspaces/b",
            },
            f"{GROUP}/providers/Microsoft.OperationalInsights/workspaces/b"
            "/providers/Microsoft.SecurityInsights/automationRules/a",
            id="parent in another namespace",
        ),
        pytest.param(
            "api_management_product",
            f"{EXAMPLE}/Microsoft.ApiManagement/service/serviceName/products/productId",
            {"display_name": "Gold", "product_id": "gold", "api_management_name": "api", "resource_group_name": "shop"},
            f"{GROUP}/providers/Microsoft.ApiManagement/service/api/products/gold",
            id="named by another attribute",
        ),
        pytest.param(
            "virtual_network_dns_servers",
            f"{EXAMPLE}/Microsoft.Mock/virtualNetworks/x/dnsServers/x",
            {"virtual_network_id": f"{NETWORK}/virtualNetworks/main"},
            f"{NETWORK}/virtualNetworks/main/dnsServers/default",
            id="only child",
        ),
    ],
)
def test_an_azure_id_is_where_azure_would_put_it(kind, form, given, expected):
    assert invent(f"azurerm_{kind}", "id", given, forms={"id": form})["id"] == expected


@pytest.mark.parametrize(
    ("block", "kind"), [("frontend_ip_configuration", "frontendIPConfigurations"), ("ssl_policy", "sslPolicies")]
)
def test_an_azure_block_is_a_child_of_its_resource(block, kind):
    given = {"id": f"{NETWORK}/loadBalancers/front", block: [{"name": "public", "id": UNKNOWN}]}
    found = invent("azurerm_lb", {block: blocks(name=Shape("string", settable=True), id=TEXT)}, given)

    assert found[block][0]["id"] == f"{NETWORK}/loadBalancers/front/{kind}/public"


def test_an_azure_attribute_holds_an_id_of_the_type_that_it_names():
    found = invent("data.azurerm_thing", "subnet_id", {"resource_group_name": "shop"}, forms={"subnet_id": SUBNET_FORM})

    assert re.fullmatch(rf"{NETWORK}/virtualNetworks/\w+/subnets/\w+", found["subnet_id"])


def test_the_types_that_an_attribute_may_name():
    azure = cloud_of("azurerm")

    assert azure.types_named_by("azurerm_app", "backup_subnet_ids") == ["azurerm_backup_subnet", "azurerm_subnet"]
    assert azure.types_named_by("azurerm_linux_virtual_machine", "virtual_machine_id") == []
    assert cloud_of("google").types_named_by("google_compute_image", "source_disk_id") == []


def test_attributes_are_awaited_at_any_depth():
    shape = Shape("object", members={"name": TEXT, "id": TEXT, "disk": blocks(key_id=TEXT), "nic": blocks(ip=TEXT)})
    value = {"name": "web", "id": UNKNOWN, "disk": UNKNOWN, "nic": [{"ip": UNKNOWN}]}

    assert set(awaited(shape, value)) == {"id", "disk", "key_id", "ip"}


@pytest.mark.parametrize(
    ("complaint", "choice"),
    [
        ('expected sku to be one of ["Basic" "Premium"], got mock', "Basic"),
        ('value must be one of: ["" "Very Large"], got: "mock"', "Very Large"),
        ("does not match any valid values.\n\nValid Values: [ipv4 dualstack]", "ipv4"),
        ("expected a valid CIDR [sic]", None),
    ],
)
def test_a_choice_is_read_from_the_complaint(complaint, choice):
    assert first_choice(complaint) == choice
