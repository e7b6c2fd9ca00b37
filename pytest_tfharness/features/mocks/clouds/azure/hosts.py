"""The host names, endpoints and connection strings of Azure's public cloud."""

from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.ids import pairs
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, of
from pytest_tfharness.features.mocks.clouds.table import Form

_BUS = "Endpoint=sb://{bus}.servicebus.windows.net/;SharedAccessKeyName={bus_rule};SharedAccessKey={key}"
_SYNAPSE = {"dev": "https://{name}.dev", "sql": "{name}.sql", "sqlOnDemand": "{name}-ondemand.sql"}


def _with_key(form: str) -> Form:
    """A connection string holds the key of its own rank."""

    def filled(fields: Fields) -> str:
        rank = "secondary" if "secondary" in fields["attribute"] else "primary"
        rank += "_readonly" if "readonly" in fields["attribute"] else ""
        keys = (name for name in fields["known"] if name.endswith((f"{rank}_key", f"{rank}_access_key")))
        return form.replace("{key}", f"{{{next(keys, 'base64')}}}").format_map(fields)

    return filled


def _entity_path(fields: Fields) -> str:
    """A rule for one queue, topic or hub names it."""
    below = [name for kind, name in pairs(fields["id"])[4:] if kind != "authorizationRules"]
    return f";EntityPath={below[0]}" if below else ""


def _storage_host(fields: Fields) -> str:
    rank, service, *_ = fields["attribute"].split("_")
    return f"{fields['name']}{'-secondary' if rank == 'secondary' else ''}.{service}.core.windows.net"


def _record_name(fields: Fields) -> str:
    zone = fields["zone_name"]
    return f"{zone}." if fields["name"] == "@" else f"{fields['name']}.{zone}."


def _name_servers(fields: Fields) -> list[str]:
    return [f"ns{rank}-01.azure-dns.{domain}." for rank, domain in enumerate(("com", "net", "org", "info"), 1)]


def _slot_host(fields: Fields) -> str:
    return f"{dict(pairs(fields['id']))['sites']}-{fields['name']}.azurewebsites.net"


FACTS: Mapping[str, Form] = {
    "bus": lambda fields: dict(pairs(fields["id"]))["namespaces"],
    "bus_rule": lambda fields: dict(pairs(fields["id"])).get("authorizationRules", "RootManageSharedAccessKey"),
    "entity_path": _entity_path,
    # A location as a host name has it, such as "westeurope" for "West Europe".
    "place": lambda fields: fields["location"].lower().replace(" ", ""),
}

COMPUTED: Mapping[str, Form] = {
    **of(
        "api_management",
        developer_portal_url="https://{name}.developer.azure-api.net",
        gateway_regional_url="https://{name}-{place}-01.regional.azure-api.net",
        gateway_url="https://{name}.azure-api.net",
        management_api_url="https://{name}.management.azure-api.net",
        portal_url="https://{name}.portal.azure-api.net",
        scm_url="https://{name}.scm.azure-api.net",
    ),
    **of("app_configuration", endpoint="https://{name}.azconfig.io"),
    **of(
        "application_insights",
        connection_string="InstrumentationKey={instrumentation_key}"
        ";IngestionEndpoint=https://{place}-0.in.applicationinsights.azure.com/"
        ";LiveEndpoint=https://{place}.livediagnostics.monitor.azure.com/;ApplicationId={app_id}",
    ),
    **of("batch_account", account_endpoint="{name}.{place}.batch.azure.com"),
    **of("cdn_endpoint", fqdn="{name}.azureedge.net"),
    **of("cdn_frontdoor_endpoint", host_name="{name}-{hex:.16}.z01.azurefd.net"),
    **of(
        "ai_services cognitive_account",
        endpoint=(
            "https://{custom_subdomain_name}.cognitiveservices.azure.com/",
            "https://{place}.api.cognitive.microsoft.com/",
        ),
    ),
    **of("container_app_environment", default_domain="mock-{hex:.8}.{place}.azurecontainerapps.io"),
    **of("container_group", fqdn="{dns_name_label}.{place}.azurecontainer.io"),
    **of("cosmosdb_account", endpoint="https://{name}.documents.azure.com:443/"),
    **of("databricks_workspace", workspace_id="{digits:.16}", workspace_url="adb-{workspace_id}.1.azuredatabricks.net"),
    **of("dns_zone", name_servers=_name_servers),
    **of("eventgrid_domain eventgrid_topic", endpoint="https://{name}.{place}-1.eventgrid.azure.net/api/events"),
    **of("iothub", hostname="{name}.azure-devices.net"),
    **of("key_vault", vault_uri="https://{name}.vault.azure.net/"),
    **of("key_vault_managed_hardware_security_module", hsm_uri="https://{name}.managedhsm.azure.net/"),
    **of(
        "kusto_cluster",
        uri="https://{name}.{place}.kusto.windows.net",
        data_ingestion_uri="https://ingest-{name}.{place}.kusto.windows.net",
    ),
    **of("mssql_managed_instance", fqdn="{name}.{hex:.12}.database.windows.net"),
    **of("mssql_server", fully_qualified_domain_name="{name}.database.windows.net"),
    **of("mysql_flexible_server", fqdn="{name}.mysql.database.azure.com"),
    **of("postgresql_flexible_server postgresql_server", fqdn="{name}.postgres.database.azure.com"),
    **of("public_ip", fqdn="{domain_name_label}.{place}.cloudapp.azure.com"),
    **of("redis_cache", hostname="{name}.redis.cache.windows.net", port=6379, ssl_port=6380),
    **of("search_service", endpoint="https://{name}.search.windows.net"),
    **of("servicebus_namespace", endpoint="https://{name}.servicebus.windows.net:443/"),
    **of("signalr_service", hostname="{name}.service.signalr.net"),
    **of("static_site static_web_app", default_host_name="mock-{hex:.9}.1.azurestaticapps.net"),
    **of("storage_queue", url="https://{storage_account_name}.queue.core.windows.net/{name}"),
    **of("storage_share", url="https://{storage_account_name}.file.core.windows.net/{name}"),
    **of(
        "synapse_workspace",
        connectivity_endpoints={
            **{key: f"{host}.azuresynapse.net" for key, host in _SYNAPSE.items()},
            "web": "https://web.azuresynapse.net?workspace={id}",
        },
    ),
    **of("web_pubsub", hostname="{name}.webpubsub.azure.com"),
    "azurerm_*dns_*_record.fqdn": _record_name,
    "azurerm_*_slot.default_hostname": _slot_host,
    "default_hostname default_site_hostname": "{name}.azurewebsites.net",
    "login_server": lambda fields: f"{fields['name'].lower()}.azurecr.io",
    "primary_*_endpoint secondary_*_endpoint": lambda fields: f"https://{_storage_host(fields)}/",
    "primary_*_host secondary_*_host": _storage_host,
    "azurerm_storage_account.*connection_string": _with_key(
        "DefaultEndpointsProtocol=https;AccountName={name};AccountKey={key};EndpointSuffix=core.windows.net"
    ),
    "azurerm_eventhub*.*connection_string azurerm_servicebus*.*connection_string azurerm_relay*.*connection_string": (
        _with_key(_BUS + "{entity_path}")
    ),
    "azurerm_cosmosdb_account.*sql_connection_string": _with_key("AccountEndpoint={endpoint};AccountKey={key};"),
    "azurerm_cosmosdb_account.*mongodb_connection_string": _with_key(
        "mongodb://{name}:{key}@{name}.mongo.cosmos.azure.com:10255/?ssl=true&replicaSet=globaldb"
    ),
    "azurerm_redis_cache.*connection_string": _with_key(
        "{hostname}:{ssl_port},password={key},ssl=True,abortConnect=False"
    ),
    "azurerm_signalr_service.*connection_string azurerm_web_pubsub.*connection_string": _with_key(
        "Endpoint=https://{hostname};AccessKey={key};Version=1.0;"
    ),
    "*connection_string *connection_string_alias": "Endpoint=https://mock-{hex:.12}.example.com/;Key={base64}",
}
