"""The ids of Azure's resources. Most are built on the example that the provider's importer gives for the type."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from pytest_tfharness.features.mocks.clouds.azure.rows import guid_of
from pytest_tfharness.features.mocks.clouds.table import Complaint, Form, singular

GROUP = "/subscriptions/{subscription_id}/resourceGroups/{resource_group_name}"
VAULT = "https://{vault}.vault.azure.net"
_AUTHORIZATION = "{scope}/providers/Microsoft.Authorization"
_HSM = "https://{hsm}.managedhsm.azure.net"

# How the provider's examples start for a type that extends a resource of any kind.
_ANY_SCOPE = "/subscriptions/x/resourceGroups/some-resource-group"
_UNTOLD = "Microsoft.Mock"
# The older types do not tell their namespace. These are by patterns for a type's name, first match first.
_NAMESPACES = {
    "*_template_deployment": "Resources",
    "*_cost_management_*": "CostManagement",
    "*_policy_remediation": "PolicyInsights",
    "active_directory_*": "AAD",
    "api_management*": "ApiManagement",
    "app_service* function_app* static_site*": "Web",
    "backup_* site_recovery_*": "RecoveryServices",
    "bot_*": "BotService",
    "data_factory*": "DataFactory",
    "disk_* virtual_machine*": "Compute",
    "firewall* frontdoor* lb_* virtual_hub* virtual_network*": "Network",
    "iothub*": "Devices",
    "kubernetes_*": "ContainerService",
    "mssql_*": "Sql",
    "security_center_* iot_security_*": "Security",
    "sentinel_*": "SecurityInsights",
    "spring_cloud_*": "AppPlatform",
}
# An attribute that starts so names another object of the parent's kind, such as the far end of a peering.
_FOREIGN = re.compile("(remote|peer|partner|linked|replica|destination|creation_source)_")
# The names that Azure gives to children of which there is only one.
_ONLY_CHILD = {
    "backupFabrics": "Azure",
    "config": "virtualNetwork",
    "encryptionProtector": "current",
    "managedVirtualNetworks buildServices customDomains dnsServers fallbackRoute onboardingStates": "default",
    "managementPolicies immutabilityPolicies blobServices registrationInfo schedule workspaceSettings": "default",
    "extendedAuditingSettings devOpsAuditingSettings securityAlertPolicies vulnerabilityAssessments": "Default",
}


async def learn_form(complaint: Complaint) -> str:
    """Most types answer with an example. Older ones name one missing part at a time."""
    form = f"/subscriptions/x/resourceGroups/x/providers/{_UNTOLD}"
    for _ in range(6):
        said = await complaint(form + "/wrong/id")
        if example := re.search(r"^> (/\S+)$", said, re.MULTILINE):
            return example[1]
        if extension := re.search(r'with the regex "\^\(\(\.\)\{1,\}\)(/providers/\S+)"', said):
            return _ANY_SCOPE + extension[1].replace("(.){1,}", "x")
        if not (missing := re.search(r"ID was missing the [`'](\w+)[`'] element", said)):
            break
        form += f"/{missing[1]}/x"
    return "" if form.endswith(_UNTOLD) else form


def own_id(fields: Mapping[str, Any]) -> str:
    """The object's own id. It starts with its parent's id, if an attribute holds that."""
    steps = _form(fields)
    if steps[1:2] == pairs(_ANY_SCOPE)[1:]:
        start = next(iter(_held_ids(fields)), None) or _scope(fields)
        rest = steps[max(index for index, (kind, _) in enumerate(steps) if kind == "providers") :]
    elif _UNTOLD in fields["id_form"]:
        start, rest = _under_any_namespace(fields, steps)
    else:
        start = _shared_start(fields, steps)
        rest = steps[len(pairs(start)) :]
    return start + "".join(f"/{pair[0]}/{_name(fields, *pair, last=pair is steps[-1])}" for pair in rest)


def other_id(fields: Mapping[str, Any]) -> str:
    """The id of some object of the type that the attribute names."""
    name = f"mock{fields['hex'][:8]}"
    shared = {"subscriptions": _subscription(fields), "resourceGroups": fields["resource_group_name"]}
    return "".join(
        f"/{kind}/{shared.get(kind, text if _is_fixed(kind, text) else name)}" for kind, text in _form(fields)
    )


def block_id(fields: Mapping[str, Any]) -> str:
    """A block such as `frontend_ip_configuration` is a child of its resource."""
    return part_id(fields["id"], fields["block"], fields["name"])


def part_id(owner: str, block: str, name: str) -> str:
    first, *rest = singular(block).split("_")
    kind = first + "".join("IP" if word == "ip" else word.title() for word in rest)
    kinds = f"{re.sub('y$', 'ie', kind)}s".replace("backendHttpSettings", "backendHttpSettingsCollection")
    return f"{owner}/{kinds}/{name}"


def _group_name(fields: Mapping[str, Any]) -> str:
    found = re.search("/resourceGroups/([^/ ]+)", " ".join(_held_ids(fields)))
    return found[1] if found else "mock"


def _scope(fields: Mapping[str, Any]) -> str:
    owners = (fields["known"].get(f"{name}_id") for name in ("management_group", "resource_group", "resource"))
    return next((text for text in owners if isinstance(text, str) and text), f"/subscriptions/{_subscription(fields)}")


def role_id(fields: Mapping[str, Any]) -> str:
    """Azure keeps a role with its subscription, whatever it is scoped to."""
    return _role_at(fields["known"].get("scope") or "", fields["role_definition_id"].rpartition("/")[2])


def _role_at(scope: str, role: str) -> str:
    found = re.match("/subscriptions/[^/]+", scope)
    return f"{found[0] if found else ''}/providers/Microsoft.Authorization/roleDefinitions/{role}"


def pairs(id: str) -> list[tuple[str, str]]:
    """An id is pairs of a kind and a name."""
    parts = id.strip("/").split("/")
    return list(zip(parts[::2], parts[1::2], strict=False))


def _listed_namespace(fields: Mapping[str, Any]) -> str | None:
    kind = fields["type"].removeprefix("azurerm_")
    listed = (name for patterns, name in _NAMESPACES.items() if any(fnmatchcase(kind, p) for p in patterns.split()))
    return next((f"Microsoft.{name}" for name in listed), None)


def _form(fields: Mapping[str, Any]) -> list[tuple[str, str]]:
    namespace = _listed_namespace(fields) or f"Microsoft.{fields['type'].split('_')[1].title()}"
    steps = pairs(fields["id_form"].replace(_UNTOLD, namespace))
    if "providers" not in dict(steps):
        raise KeyError("id_form")
    return steps


def _held_ids(fields: Mapping[str, Any]) -> list[str]:
    """The resource ids that are configured. That of the object's owner, which its type names, comes first."""
    known, kind = fields["known"], fields["type"].removeprefix("azurerm_")
    names = [name for name in known if re.search("_id$|^scope$", name) and str(known[name]).startswith("/")]
    scopes = [name for name in names if name in ("scope", "target_resource_id", "resource_id", "scoped_resource_id")]
    owners = sorted((name for name in names if name[:-3] in kind), key=lambda name: kind.index(name[:-3]))
    # The target of a connection is its far end.
    first = owners + scopes if kind.endswith("_connection") else scopes + owners
    # An API's revision is no part of its children's ids.
    return [re.sub(";rev=[^/]*$", "", known[name]) for name in dict.fromkeys(first + names)]


def _relatives(fields: Mapping[str, Any]) -> list[str]:
    foreign = [text for name, text in fields["known"].items() if _FOREIGN.match(name)]
    return [id for id in _held_ids(fields) if id not in foreign]


def _alike(first: list[tuple[str, str]], second: list[tuple[str, str]]) -> int:
    """For how many pairs they are of the same kinds. Log Analytics and Synapse both have workspaces."""
    kinds = ([(name if kind == "providers" else kind).lower() for kind, name in steps] for steps in (first, second))
    same = [one == other for one, other in zip(*kinds, strict=False)]
    return [*same, False].index(False)


def _shared_start(fields: Mapping[str, Any], form: list[tuple[str, str]]) -> str:
    """The id of the nearest ancestor that an attribute holds, or else of one that the object shares with a sibling."""
    # What has no name may be only a setting of another resource, whose id it then shares.
    above = form[:-1] if "name" in fields["known"] else form
    held = [(steps, _alike(steps, above)) for steps in map(pairs, _relatives(fields))]
    ancestors = [steps for steps, length in held if length == len(steps)]
    # A sibling in the same namespace, with no common resource above the two, may be in any group.
    shared = [steps[:length] for steps, length in held if length > 3 and not _names_a_parent(fields)]
    return "".join(f"/{kind}/{name}" for kind, name in max(ancestors or shared, key=len, default=[]))


def _names_a_parent(fields: Mapping[str, Any]) -> bool:
    return isinstance(fields["known"].get("resource_group_name"), str)


def _under_any_namespace(fields: Mapping[str, Any], form: list[tuple[str, str]]) -> tuple[str, list[tuple[str, str]]]:
    """For a form that lacks its namespace: its start, and what follows. A parent may be in another namespace."""
    own, fitting = _listed_namespace(fields), []
    for id in _relatives(fields):
        steps = [pair for pair in pairs(id)[2:] if pair[0] != "providers"]
        if steps and _alike(steps, form[3:-1] if "name" in fields["known"] else form[3:]) == len(steps):
            fitting.append((id, form[3 + len(steps) :]))
    if not fitting:
        start = _shared_start(fields, form)
        return start, form[len(pairs(start)) :]
    start, rest = min(fitting, key=lambda found: len(found[1]))
    extends = own and rest and f"/{own.lower()}/" not in start.lower()
    return start, [("providers", str(own)), *rest] if extends else rest


def _name(fields: Mapping[str, Any], kind: str, example: str, *, last: bool) -> str:
    if kind == "subscriptions" and not last:
        return _subscription(fields)
    if kind.lower() == "resourcegroups":
        return str(fields["resource_group_name"])
    if _is_fixed(kind, example):
        return example
    known = {name: text for name, text in fields["known"].items() if isinstance(text, str) and text}
    if last and "name" in known:
        return known["name"]
    words = singular(re.sub("(?<=.)([A-Z])", r"_\1", kind).lower()).split("_")
    labels = [name for name in known if re.search("(name|_id|_type|^identifier)$", name) and not _FOREIGN.match(name)]
    # As `product_id` does for "products", and `hostname` for "hostNameBindings".
    endings = (f"{words[-1]}_name", f"{words[-1]}_id", f"{words[-1]}_type", "".join(words[:2]), "identifier")
    fitting = [
        name for ending in endings for name in labels if name.endswith(ending) and (last or name != "identifier")
    ]
    fitting = [name for name in fitting if name != "resource_group_name"]
    only = [name for kinds, name in _ONLY_CHILD.items() if kind in kinds.split()]
    owners = [name for name in labels if name.endswith("_name") and name not in ("resource_group_name", "display_name")]
    owners.sort(key=lambda name: (words[-1] not in name, name.removesuffix("_name") not in fields["type"]))
    names = [
        *(re.split("[;|]", known[name])[0].rpartition("/")[2] for name in fitting),
        *only,
        *(known[name] for name in owners if not last),
    ]
    return str(names[0] if names else fields["uuid"])


def _is_fixed(kind: str, example: str) -> bool:
    return kind == "providers" or example in ("default", "current")


def _subscription(fields: Mapping[str, Any]) -> str:
    """Some types take a subscription's whole id."""
    return str(fields["subscription_id"]).rpartition("/")[2]


def _record_id(fields: Mapping[str, Any]) -> str:
    """The provider's example for every type of DNS record is that of an A record."""
    return own_id(fields).replace("/A/", f"/{fields['type'].split('_')[-2].upper()}/")


def _endpoint_id(fields: Mapping[str, Any]) -> str:
    return f"{fields['profile_id']}/{fields['type'].split('_')[-2].title()}Endpoints/{fields['name']}"


def _identity_provider_id(fields: Mapping[str, Any]) -> str:
    return f"{own_id(fields).rpartition('/')[0]}/{fields['type'].rpartition('_')[2].replace('b2c', 'B2C')}"


def _link_id(fields: Mapping[str, Any]) -> str:
    """Something that is only a link between resources goes by their ids."""
    if not (ids := _held_ids(fields)):
        raise KeyError("id")
    return "|".join(ids)


def _interface_link_id(fields: Mapping[str, Any]) -> str:
    other = fields["known"].get("nat_rule_id") or fields["backend_address_pool_id"]
    return f"{fields['network_interface_id']}/ipConfigurations/{fields['ip_configuration_name']}|{other}"


def _setting_id(fields: Mapping[str, Any]) -> str:
    known, store = fields["known"], fields["configuration_store_id"].rpartition("/")[2]
    key = known.get("key") if isinstance(known.get("key"), str) else fields["name"]
    key = f".appconfig.featureflag/{key}" if fields["type"].endswith("_feature") else key
    return f"https://{store}.azconfig.io/kv/{quote(key, safe='')}?label={quote(known.get('label') or '', safe='')}"


def _alias_id(fields: Mapping[str, Any]) -> str:
    """The resource is an alias, and the data source is the subscription itself."""
    if "alias" in fields["known"]:
        return f"/providers/Microsoft.Subscription/aliases/{fields['alias']}"
    return f"/subscriptions/{fields['subscription_id']}"


def _role_definition_id(fields: Mapping[str, Any]) -> str:
    return f"{role_id(fields)}|{fields['scope']}" if fields["is_resource"] else role_id(fields)


def role_guid(fields: Mapping[str, Any]) -> str:
    """A lookup by name gets a whole id here, and the same role wherever it looks."""
    if fields["is_resource"]:
        return str(fields["uuid"])
    return _role_at(fields["known"].get("scope") or "", guid_of(fields, "role", fields["name"]))


def assigned_role(fields: Mapping[str, Any]) -> str:
    """The id of the role that an assignment gives by its name."""
    name = fields["role_definition_name"]
    made = {role["name"]: role["role_definition_id"] for role in fields["objects"]("azurerm_role_definition")}
    return _role_at(fields["scope"], made.get(name) or guid_of(fields, "role", name))


def _storage_child_id(service: str, kind: str) -> Form:
    """One that is given its account by name has the older form of id. Only that one can change to the account's id."""

    def form(fields: Mapping[str, Any]) -> str:
        if fields["attribute"] == "id" and fields["known"].get("storage_account_name"):
            return f"https://{fields['storage_account_name']}.{service}.core.windows.net/{fields['name']}"
        return f"{_storage_account_id(fields)}/{service}Services/default/{kind}/{fields['name']}"

    return form


def _storage_account_id(fields: Mapping[str, Any]) -> str:
    name = fields["storage_account_name"]
    made = {account["name"]: account["id"] for account in fields["objects"]("azurerm_storage_account")}
    elsewhere = f"{GROUP.format_map(fields)}/providers/Microsoft.Storage/storageAccounts/{name}"
    return str(fields["known"].get("storage_account_id") or made.get(name, elsewhere))


def some(kind: str) -> str:
    """The form of the id of any object of a kind, such as "Network/publicIPAddresses"."""
    return f"{GROUP}/providers/Microsoft.{kind}/mock{{hex:.8}}"


def _last_part(attribute: str) -> Form:
    return lambda fields: fields[attribute].rpartition("/")[2]


FACTS: Mapping[str, Form] = {
    "resource_group_name": _group_name,
    "scope": _scope,
    "storage_account_name": _last_part("storage_account_id"),
    "vault": _last_part("key_vault_id"),
    "hsm": _last_part("managed_hsm_id"),
}

_FORMS: Mapping[str, Form] = {
    "advanced_threat_protection": (
        "{target_resource_id}/providers/Microsoft.Security/advancedThreatProtectionSettings/current"
    ),
    "api_management_api": lambda fields: f"{own_id(fields)};rev={fields['revision']}",
    "api_management_identity_provider_*": _identity_provider_id,
    "app_configuration_feature app_configuration_key": _setting_id,
    "app_service_certificate_binding": "{hostname_binding_id}|{certificate_id}",
    "app_service_source_control_token": lambda fields: fields["known"]["type"],
    "application_insights_analytics_item": "{application_insights_id}/analyticsItems/{uuid}",
    "automation_job_schedule": "|".join(
        f"{GROUP}/providers/Microsoft.Automation/automationAccounts/{{automation_account_name}}/{kind}s/{{{kind}_name}}"
        for kind in ("schedule", "runbook")
    ),
    "dns_*_record private_dns_*_record": _record_id,
    "eventgrid_partner_configuration": GROUP,
    "iot_security_device_group": "{iothub_id}/providers/Microsoft.Security/deviceSecurityGroups/{name}",
    "key_vault_access_policy": (
        "{key_vault_id}/objectId/{object_id}/applicationId/{application_id}",
        "{key_vault_id}/objectId/{object_id}",
    ),
    "key_vault_certificate_contacts": VAULT + "/certificates/contacts",
    "key_vault_certificate_issuer": VAULT + "/certificates/issuers/{name}",
    "key_vault_managed_hardware_security_module_key": _HSM + "/keys/{name}",
    "key_vault_managed_hardware_security_module_key_rotation_policy": "{managed_hsm_key_id}",
    "key_vault_managed_hardware_security_module_role_assignment": _HSM + "/{scope}/RoleAssignment/{name}",
    "key_vault_managed_hardware_security_module_role_definition": _HSM + "///RoleDefinition/{name}",
    "key_vault_managed_storage_account": VAULT + "/storage/{name}",
    "key_vault_managed_storage_account_sas_token_definition": "{managed_storage_account_id}/sas/{name}",
    "management_group": "/providers/Microsoft.Management/managementGroups/{name}",
    "management_group_template_deployment": "{management_group_id}/providers/Microsoft.Resources/deployments/{name}",
    "marketplace_role_assignment": (
        "/providers/Microsoft.Marketplace/providers/Microsoft.Authorization/roleAssignments/{name}"
    ),
    "monitor_diagnostic_setting": "{target_resource_id}|{name}",
    "network_interface_*_pool_association network_interface_nat_rule_association": _interface_link_id,
    "network_manager_deployment": "{network_manager_id}/commit|{location}|{scope_access}",
    "pim_*_role_assignment": "{scope}|{role_definition_id}|{principal_id}",
    "policy_definition": _AUTHORIZATION + "/policyDefinitions/{name}",
    "*policy_set_definition": _AUTHORIZATION + "/policySetDefinitions/{name}",
    "resource_*policy_assignment subscription_policy_assignment management_group_policy_assignment": (
        _AUTHORIZATION + "/policyAssignments/{name}"
    ),
    "*_policy_exemption": _AUTHORIZATION + "/policyExemptions/{name}",
    "*_policy_remediation": "{scope}/providers/Microsoft.PolicyInsights/remediations/{name}",
    "postgresql_flexible_server_virtual_endpoint": (
        "{source_server_id}/virtualEndpoints/{name}|{replica_server_id}/virtualEndpoints/{name}"
    ),
    "portal_tenant_configuration": "/providers/Microsoft.Portal/tenantConfigurations/default",
    "resource_group": "/subscriptions/{subscription_id}/resourceGroups/{name}",
    "resource_provider_registration": "/subscriptions/{subscription_id}/providers/{name}",
    "role_assignment": _AUTHORIZATION + "/roleAssignments/{name}",
    "role_definition": _role_definition_id,
    "role_management_policy": "{role_definition_id}|{scope}",
    "security_center_assessment": lambda f: (
        f"{f['target_resource_id']}/providers/Microsoft.Security/assessments/{f['assessment_policy_id'].split('/')[-1]}"
    ),
    "source_control_token": "/providers/Microsoft.Web/sourceControls/GitHub",
    "storage_blob": "{url}",
    "storage_data_lake_gen2_filesystem": "https://{storage_account_name}.dfs.core.windows.net/{name}",
    "storage_data_lake_gen2_path": "https://{storage_account_name}.dfs.core.windows.net/{filesystem_name}/{path}",
    "storage_object_replication": ";".join(
        f"{{{end}_storage_account_id}}/objectReplicationPolicies/{{uuid}}" for end in ("source", "destination")
    ),
    "storage_share_directory storage_share_file": ("{storage_share_url}/{name}", "{storage_share_id}/{name}"),
    "storage_table": "https://{storage_account_name}.table.core.windows.net/Tables('{name}')",
    "subscription": _alias_id,
    "synapse_role_assignment": ("{synapse_workspace_id}|{uuid}", "{synapse_spark_pool_id}|{uuid}"),
    "tenant_template_deployment": "/providers/Microsoft.Resources/deployments/{name}",
    "traffic_manager_*_endpoint": _endpoint_id,
    "*_association": (own_id, _link_id),
    "*": (own_id, GROUP + f"/providers/{_UNTOLD}/{{type}}/{{name}}", _link_id),
}
_STORAGE_CHILDREN = {"container": "blob", "queue": "queue", "share": "file"}
ROWS: Mapping[str, Form] = {
    **{" ".join(f"azurerm_{kind}.id" for kind in kinds.split()): form for kinds, form in _FORMS.items()},
    **{
        f"azurerm_storage_{kind}.id azurerm_storage_{kind}.resource_manager_id": _storage_child_id(service, f"{kind}s")
        for kind, service in _STORAGE_CHILDREN.items()
    },
    "azurerm_storage_share.rbac_scope_id": _storage_child_id("file", "fileshares"),
}
