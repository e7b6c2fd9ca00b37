"""Azure resource ids, built on the example that the provider gives for each type."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Complaint, singular

# How the provider's examples start for a type that extends a resource of any kind.
_ANY_SCOPE = "/subscriptions/x/resourceGroups/some-resource-group"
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


async def learn_form(complaint: Complaint) -> str:
    """Most types answer with an example. Older ones name one missing part at a time."""
    form = "/subscriptions/x/resourceGroups/x/providers/Microsoft.Mock"
    for _ in range(6):
        said = await complaint(form + "/wrong/id")
        if example := re.search(r"^> (/\S+)$", said, re.MULTILINE):
            return example[1]
        if extension := re.search(r'with the regex "\^\(\(\.\)\{1,\}\)(/providers/\S+)"', said):
            return _ANY_SCOPE + extension[1].replace("(.){1,}", "x")
        if not (missing := re.search(r"ID was missing the [`'](\w+)[`'] element", said)):
            break
        form += f"/{missing[1]}/x"
    return "" if form.endswith("Mock") else form


def _form_parts(fields: Mapping[str, Any]) -> list[str]:
    """An id is pairs of a kind and a name."""
    kind = fields["type"].removeprefix("azurerm_")
    listed = (name for patterns, name in _NAMESPACES.items() if any(fnmatchcase(kind, p) for p in patterns.split()))
    namespace = next(listed, kind.partition("_")[0].title())
    parts: list[str] = fields["id_form"].replace("Microsoft.Mock", f"Microsoft.{namespace}").strip("/").split("/")
    if "providers" not in parts:
        raise KeyError("id_form")
    return parts


def _held_ids(fields: Mapping[str, Any]) -> list[str]:
    """The resource ids that are configured. That of the object's owner, which its type names, comes first."""
    known, kind = fields["known"], fields["type"].removeprefix("azurerm_")
    names = [name for name in known if re.search("_id$|^scope$", name) and str(known[name]).startswith("/")]
    scopes = [name for name in names if name in ("scope", "target_resource_id", "resource_id")]
    owners = sorted((name for name in names if name[:-3] in kind), key=lambda name: kind.index(name[:-3]))
    return [known[name] for name in dict.fromkeys(scopes + owners + names)]


def own(fields: Mapping[str, Any]) -> str:
    """It starts with its parent's id, if an attribute holds that."""
    parts = _form_parts(fields)
    if parts[2:4] == _ANY_SCOPE.split("/")[3:]:
        start = next(iter(_held_ids(fields)), None) or scope(fields)
        parts = parts[len(parts) - parts[::-1].index("providers") - 1 :]
    else:
        # What has no name may be only a setting of another resource, whose id it then shares.
        longest = len(parts) - 1 if "name" in fields["known"] else len(parts)
        parents = [text for text in _held_ids(fields) if text.count("/") <= longest and _is_start_of(text, parts)]
        start = max(parents, key=lambda text: text.count("/"), default="")
        parts = parts[start.count("/") :]
    pairs = list(zip(parts[::2], parts[1::2], strict=False))
    names = [_name_in_id(fields, kind, example, last=(kind, example) == pairs[-1]) for kind, example in pairs]
    return start + "".join(f"/{kind}/{name}" for (kind, _), name in zip(pairs, names, strict=True))


def other(fields: Mapping[str, Any]) -> str:
    """The id of some object of the type that the attribute names."""
    parts, name = _form_parts(fields), f"mock{fields['hex'][:8]}"
    shared = {"subscriptions": _subscription(fields), "resourceGroups": fields["resource_group_name"]}
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return "".join(f"/{kind}/{shared.get(kind, text if _is_fixed(kind, text) else name)}" for kind, text in pairs)


def of_block(fields: Mapping[str, Any]) -> str:
    """A block such as `frontend_ip_configuration` is a child of its resource."""
    first, *rest = singular(fields["block"]).split("_")
    kind = first + "".join("IP" if word == "ip" else word.title() for word in rest)
    return f"{fields['id']}/{re.sub('y$', 'ie', kind)}s/{fields['name']}"


def of_record(fields: Mapping[str, Any]) -> str:
    """The provider's example for every type of DNS record is that of an A record."""
    return own(fields).replace("/A/", f"/{fields['type'].split('_')[-2].upper()}/")


def _subscription(fields: Mapping[str, Any]) -> str:
    """Some types take a subscription's whole id."""
    return str(fields["subscription_id"]).rpartition("/")[2]


def group_name(fields: Mapping[str, Any]) -> str:
    found = re.search("/resourceGroups/([^/ ]+)", " ".join(_held_ids(fields)))
    return found[1] if found else "mock"


def scope(fields: Mapping[str, Any]) -> str:
    owners = (fields["known"].get(f"{name}_id") for name in ("management_group", "resource_group", "resource"))
    return next((text for text in owners if isinstance(text, str) and text), f"/subscriptions/{_subscription(fields)}")


def _is_fixed(kind: str, example: str) -> bool:
    return kind == "providers" or example in ("default", "current")


def _is_start_of(id: str, parts: list[str]) -> bool:
    kinds = [kind.lower() for kind in id.strip("/").split("/")[::2]]
    namespace = re.search("/providers/([^/]+)", id)
    # Log Analytics and Synapse both have workspaces.
    if namespace and namespace[1].lower() not in map(str.lower, parts):
        return False
    return kinds == [kind.lower() for kind in parts[::2]][: len(kinds)]


def _name_in_id(fields: Mapping[str, Any], kind: str, example: str, *, last: bool) -> str:
    if kind == "subscriptions" and not last:
        return _subscription(fields)
    if kind.lower() == "resourcegroups":
        return str(fields["resource_group_name"])
    if _is_fixed(kind, example):
        return example
    known = fields["known"]
    word = singular(re.sub("(?<=.)([A-Z])", r"_\1", kind).lower())
    parents = [name for name in known if name.endswith("_name") and name != "resource_group_name"]
    fitting = ["name"] if last else sorted(parents, key=lambda name: word.rpartition("_")[2] not in name)
    names = [known[name] for name in fitting if isinstance(known.get(name), str) and known[name]]
    return str(names[0] if names else fields["uuid"])


def of_link(fields: Mapping[str, Any]) -> str:
    """Something that is only a link between resources goes by their ids."""
    if not (ids := _held_ids(fields)):
        raise KeyError("id")
    return "|".join(ids)
