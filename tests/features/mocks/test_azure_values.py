"""The values that are made up for azurerm and azuread. No engine or provider runs here."""

import base64
import ipaddress
import json
import re

import pytest

from pytest_tfharness.features.mocks.clouds import cloud_of
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.features.mocks.mock_values import UNKNOWN
from pytest_tfharness.relay.shapes import Shape

TEXT = Shape("string", computed=True)
OPTIONAL = Shape("string", computed=True, settable=True)
SWITCH = Shape("bool", computed=True, settable=True)
TEXTS = Shape("list", element=Shape("string"), computed=True)
MAP = Shape("map", element=Shape("string"), computed=True)

SUBSCRIPTION = "/subscriptions/11111111-1111-4111-8111-111111111111"
GROUP = f"{SUBSCRIPTION}/resourceGroups/shop"
VAULT = f"{GROUP}/providers/Microsoft.KeyVault/vaults/safe"
ACCOUNT = f"{GROUP}/providers/Microsoft.Storage/storageAccounts/files"
HUBS = f"{GROUP}/providers/Microsoft.EventHub/namespaces/hubs"
SUBNETS = [{"id": "/small", "address_prefixes": ["10.7.0.0/29"]}]
PLACED = {"name": "web", "resource_group_name": "shop", "location": "West Europe"}
GUID = "[0-9a-f-]{36}"


def blocks(**members):
    return Shape("list", element=Shape("object", members=members), computed=True)


def invention(kind, wanted, given=None, *, objects=None, forms=None, seed=b"seed"):
    """`wanted` maps each unknown attribute to its shape, or lists those that are computed texts."""
    wanted = dict.fromkeys(wanted.split(), TEXT) if isinstance(wanted, str) else wanted
    shape = Shape("object", members=dict.fromkeys(given or {}, Shape("string", settable=True)) | wanted)
    cloud = cloud_of(kind.removeprefix("data.").partition("_")[0])
    settings = cloud.kept_settings({"subscription_id": SUBSCRIPTION.rpartition("/")[2]}, {})
    known = dict.fromkeys(wanted, UNKNOWN) | (given or {})
    return Invention(cloud, kind, shape, known, settings, seed, forms or {}, lambda name: (objects or {}).get(name, []))


def invent(*args, **kwargs):
    return invention(*args, **kwargs).whole()


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "form"),
    [
        ("azurerm_mssql_server", {}, "fully_qualified_domain_name", r"web\.database\.windows\.net"),
        ("azurerm_dns_a_record", {"zone_name": "shop.test"}, "fqdn", r"web\.shop\.test\."),
        ("azurerm_private_dns_mx_record", {"name": "@", "zone_name": "shop.test"}, "fqdn", r"shop\.test\."),
        ("azurerm_public_ip", {"domain_name_label": "a"}, "fqdn", r"a\.westeurope\.cloudapp\.azure\.com"),
        ("azurerm_public_ip", {"domain_name_label": None}, "fqdn", ""),
        ("azurerm_public_ip_prefix", {"prefix_length": 30}, "ip_prefix", r"203\.0\.113\.\d+/30"),
        ("azurerm_databricks_workspace", {"workspace_id": "47"}, "workspace_url", r"adb-47\.\d\.azuredatabricks\.net"),
        ("azurerm_databricks_workspace", {}, "managed_resource_group_id", rf"{SUBSCRIPTION}/resourceGroups/\w+"),
        (
            "azurerm_eventhub_authorization_rule",
            {"id": f"{HUBS}/eventhubs/orders/authorizationRules/web", "primary_key": "k"},
            "primary_connection_string",
            "Endpoint=sb://hubs.servicebus.windows.net/;SharedAccessKeyName=web;SharedAccessKey=k;EntityPath=orders",
        ),
        (
            "azurerm_cosmosdb_account",
            {"endpoint": "e", "primary_key": "write", "primary_readonly_key": "read"},
            "primary_readonly_sql_connection_string",
            "AccountEndpoint=e;AccountKey=read;",
        ),
        (
            "azurerm_key_vault_certificate",
            {"key_vault_id": VAULT},
            "versionless_secret_id",
            "https://safe.vault.azure.net/secrets/web",
        ),
        (
            "data.azurerm_key_vault_certificate_data",
            {"key_vault_id": VAULT, "version": "7"},
            "id",
            "https://safe.vault.azure.net/certificates/web/7",
        ),
        (
            "azurerm_key_vault_key",
            {"key_vault_id": VAULT, "version": "7", "resource_versionless_id": f"{VAULT}/keys/web"},
            "resource_id",
            f"{VAULT}/keys/web/versions/7",
        ),
        (
            "azurerm_storage_container",
            {"storage_account_name": "files"},
            "id",
            "https://files.blob.core.windows.net/web",
        ),
        ("azurerm_storage_queue", {"storage_account_id": ACCOUNT}, "id", f"{ACCOUNT}/queueServices/default/queues/web"),
        (
            "azurerm_storage_share",
            {"storage_account_name": "files"},
            "resource_manager_id",
            f"{ACCOUNT}/fileServices/default/shares/web",
        ),
        ("data.azurerm_managed_api", {}, "id", f"{SUBSCRIPTION}/providers/Microsoft.Web/locations/westeurope/.*/web"),
        ("data.azurerm_bastion_host", {}, "public_ip_address_id", f"{GROUP}/providers/.*/publicIPAddresses/\\w+"),
        ("data.azurerm_kubernetes_service_versions", {"version_prefix": "1.30"}, "latest_version", r"1\.30\.0"),
        ("data.azurerm_policy_definition", {}, "parameters", "{}"),
        ("data.azuread_user", {}, "user_principal_name", r"[\w-]+@mock\.onmicrosoft\.com"),
    ],
)
def test_a_value_has_azures_form(kind, given, attribute, form):
    assert re.fullmatch(form, invent(kind, attribute, PLACED | given)[attribute])


def interface(name, address=UNKNOWN, others=()):
    places = blocks(name=OPTIONAL, subnet_id=OPTIONAL, private_ip_address=OPTIONAL)
    wanted = {"private_ip_address": TEXT, "private_ip_addresses": TEXTS, "ip_configuration": places}
    place = {"name": "main", "subnet_id": "/small", "private_ip_address": address}
    objects = {"azurerm_subnet": SUBNETS, "azurerm_network_interface": others}
    return invention(
        "azurerm_network_interface", wanted, PLACED | {"name": name, "ip_configuration": [place]}, objects=objects
    )


def test_interfaces_get_the_free_addresses_of_their_subnet():
    made = []
    for name in "abc":
        made.append(interface(name, others=made).whole())

    assert sorted(one["private_ip_address"] for one in made) == ["10.7.0.4", "10.7.0.5", "10.7.0.6"]
    assert all(one["private_ip_addresses"] == [one["ip_configuration"][0]["private_ip_address"]] for one in made)


def test_only_an_address_that_azure_chooses_is_a_guess():
    fixed, chosen = interface("a", "10.7.0.6"), interface("a")
    chosen.whole()

    assert (fixed.whole()["private_ip_address"], fixed.guessed) == ("10.7.0.6", [])
    assert chosen.guessed == [("ip_configuration", 0, "private_ip_address")]


@pytest.mark.parametrize(("public_id", "public"), [("/front", "203.0.113.9"), (None, "")])
def test_a_machine_has_its_interfaces_addresses(public_id, public):
    card = {"id": "/a", "private_ip_addresses": ["10.7.0.5"], "ip_configuration": [{"public_ip_address_id": public_id}]}
    objects = {"azurerm_network_interface": [card], "azurerm_public_ip": [{"id": "/front", "ip_address": public}]}
    given = {"network_interface_ids": ["/a"]}
    found = invent("azurerm_linux_virtual_machine", "private_ip_address public_ip_address", given, objects=objects)

    assert (found["private_ip_address"], found["public_ip_address"]) == ("10.7.0.5", public)


def test_a_private_endpoint_has_a_record_in_each_zone():
    wanted = {"private_dns_zone_configs": blocks(name=TEXT, record_sets=blocks(fqdn=TEXT, ip_addresses=TEXTS))}
    group = {"name": "default", "private_dns_zone_ids": ["/zones/a.test", "/zones/b.test"]}
    given = PLACED | {"id": "/web", "subnet_id": "/small", "private_dns_zone_group": [group]}
    found = invent("azurerm_private_endpoint", wanted, given, objects={"azurerm_subnet": SUBNETS})
    records = [zone["record_sets"][0] for zone in found["private_dns_zone_configs"]]

    assert [record["fqdn"] for record in records] == ["web.a.test", "web.b.test"]
    assert ipaddress.ip_address(records[0]["ip_addresses"][0]) in ipaddress.ip_network("10.7.0.0/29")


def test_a_gateways_parts_refer_to_each_other():
    wanted = {"http_listener": blocks(frontend_port_name=OPTIONAL, frontend_port_id=TEXT)}
    given = PLACED | {"http_listener": [{"frontend_port_name": "tls", "frontend_port_id": UNKNOWN}]}
    (listener,) = invent("azurerm_application_gateway", wanted, given)["http_listener"]

    assert listener["frontend_port_id"].endswith("/applicationGateways/web/frontendPorts/tls")


@pytest.mark.parametrize(("kind", "form"), [("SystemAssigned, UserAssigned", GUID), ("UserAssigned", "")])
def test_only_an_identity_of_its_own_has_a_principal(kind, form):
    wanted = {"identity": blocks(type=OPTIONAL, principal_id=TEXT)}
    found = invent("azurerm_linux_web_app", wanted, {"identity": [{"type": kind, "principal_id": UNKNOWN}]})

    assert re.fullmatch(form, found["identity"][0]["principal_id"])


def test_a_clusters_logins_agree():
    login = blocks(host=TEXT, client_key=TEXT)
    wanted = {"fqdn": TEXT, "kube_config": login, "kube_admin_config": login, "kube_config_raw": TEXT}
    found = invent("azurerm_kubernetes_cluster", wanted, PLACED | {"id": "/web"})
    raw = json.loads(found["kube_config_raw"])

    assert found["kube_config"][0]["host"] == raw["clusters"][0]["cluster"]["server"] == f"https://{found['fqdn']}:443"
    assert found["kube_config"][0]["client_key"] == raw["users"][0]["user"]["client-key-data"]
    assert found["kube_admin_config"] == []


def test_a_role_is_the_same_for_each_lookup_and_assignment():
    given = {"name": "Reader", "scope": GROUP}
    first, second = (
        invent("data.azurerm_role_definition", "id role_definition_id", given, seed=s) for s in (b"a", b"b")
    )
    given = {"role_definition_name": "Reader", "scope": VAULT}
    assignment = invention("azurerm_role_assignment", {"role_definition_id": OPTIONAL}, given)

    assert re.fullmatch(f"{SUBSCRIPTION}/providers/Microsoft.Authorization/roleDefinitions/{GUID}", first["id"])
    assert first["id"] == first["role_definition_id"] == second["id"] == assignment.whole()["role_definition_id"]
    assert assignment.guessed == [("role_definition_id",)]


def test_a_deployment_has_its_templates_outputs():
    outputs = {"size": {"type": "int", "value": 3}, "host": {"type": "string", "value": "[reference('a').host]"}}
    given = {"template_content": json.dumps({"outputs": outputs})}
    found = json.loads(invent("azurerm_resource_group_template_deployment", "output_content", given)["output_content"])

    assert found["size"] == {"type": "Int", "value": 3}
    assert found["host"]["value"].startswith("mock-")


def test_a_looked_up_ssh_key_has_2048_bits():
    kind, key = invent("data.azurerm_ssh_public_key", "public_key")["public_key"].split()
    start, modulus = base64.b64decode(key)[:22], base64.b64decode(key)[22:]

    assert (kind, start) == ("ssh-rsa", b"\0\0\0\7ssh-rsa\0\0\0\3\1\0\1" + len(modulus).to_bytes(4, "big"))
    assert int.from_bytes(modulus, "big").bit_length() == 2048


@pytest.mark.parametrize(
    ("kind", "given", "attribute", "value"),
    [
        ("azurerm_lb_nat_rule", {"enable_floating_ip": True}, "floating_ip_enabled", True),
        ("azurerm_federated_identity_credential", {"parent_id": "/web"}, "user_assigned_identity_id", "/web"),
        ("azurerm_eventhub", {"namespace_name": "hubs", "resource_group_name": "shop"}, "namespace_id", HUBS),
        ("azurerm_eventhub", {"namespace_id": HUBS}, "namespace_name", "hubs"),
    ],
)
def test_a_renamed_argument_is_known_by_its_other_name(kind, given, attribute, value):
    made = invention(kind, {attribute: SWITCH if value is True else OPTIONAL}, given)

    assert (made.whole()[attribute], made.guessed) == (value, [])


def test_a_switch_in_a_block_is_known_by_its_other_name():
    wanted = {"protocols": blocks(enable_http2=SWITCH, http2_enabled=SWITCH)}
    found = invent("azurerm_api_management", wanted, {"protocols": [{"enable_http2": True, "http2_enabled": UNKNOWN}]})

    assert found["protocols"][0]["http2_enabled"] is True


@pytest.mark.parametrize(("form", "start"), [("/applications/applicationId", "/applications/"), ("", "")])
def test_an_entra_id_has_the_form_of_the_providers_version(form, start):
    found = invent("azuread_application", "id object_id", forms={"id": form})

    assert found["id"] == start + found["object_id"]


def test_a_service_principal_has_its_applications_roles():
    given = {"client_id": "c", "display_name": "web", "app_role": [{"id": "1", "value": "Admin"}]}
    objects = {"azuread_application": [invent("azuread_application", {"app_role_ids": MAP}, given)]}
    wanted = {"app_role_ids": MAP, "display_name": TEXT}
    own = invent("azuread_service_principal", wanted, {"client_id": "c"}, objects=objects)
    graph = invent("data.azuread_service_principal", wanted, {"display_name": "Microsoft Graph"})

    assert (own["app_role_ids"], own["display_name"]) == ({"Admin": "1"}, "web")
    assert "User.Read.All" in graph["app_role_ids"]
    assert "User.Read" not in graph["app_role_ids"]


def test_a_list_of_users_has_one_for_each_name():
    wanted = {"object_ids": TEXTS, "users": blocks(object_id=TEXT, user_principal_name=TEXT)}
    found = invent("data.azuread_users", wanted, {"user_principal_names": ["ann@a.test", "bob@a.test"]})

    assert [user["user_principal_name"] for user in found["users"]] == ["ann@a.test", "bob@a.test"]
    assert [user["object_id"] for user in found["users"]] == found["object_ids"]


def test_both_providers_have_the_same_login():
    arm, entra = (invent(f"data.{name}_client_config", "object_id tenant_id") for name in ("azurerm", "azuread"))

    assert arm == entra


@pytest.mark.parametrize(("version", "is_set"), [("3.62.1", True), ("4.74.0", True), ("5.2.0", False)])
def test_version_5_does_not_get_the_variable_that_it_refuses(version, is_set):
    cloud = cloud_of("azurerm")

    assert ("ARM_PROVIDER_ENHANCED_VALIDATION" in {**cloud.environment, **cloud.environment_of(version)}) == is_set
