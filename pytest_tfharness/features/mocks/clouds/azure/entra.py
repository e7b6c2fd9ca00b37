"""Microsoft Entra ID, which the azuread provider manages."""

from collections.abc import Mapping
from functools import partial

from pytest_tfharness.features.mocks.clouds.azure import ids, login
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, blocks, guid_of, text
from pytest_tfharness.features.mocks.clouds.table import Cloud, Form, Login, rows_for

_of = partial(rows_for, "azuread")
_DOMAIN = "mock.onmicrosoft.com"
_GRAPH = "00000003-0000-0000-c000-000000000000"
# The permissions of Microsoft Graph that stacks most often look up. It has each both as a role and as a scope.
_GRAPH_PERMISSIONS = (
    "Application.Read.All Application.ReadWrite.All AppRoleAssignment.ReadWrite.All AuditLog.Read.All Device.Read.All"
    " Directory.Read.All Directory.ReadWrite.All Domain.Read.All Files.Read.All Files.ReadWrite.All Group.Read.All"
    " Group.ReadWrite.All GroupMember.Read.All GroupMember.ReadWrite.All Mail.Read Mail.ReadWrite Mail.Send"
    " Organization.Read.All Policy.Read.All Reports.Read.All RoleManagement.Read.Directory"
    " RoleManagement.ReadWrite.Directory Sites.Read.All Sites.ReadWrite.All Sites.Selected User.Read.All"
    " User.ReadBasic.All User.ReadWrite.All"
)
_GRAPH_ONLY = {
    "app_role_ids": "Application.ReadWrite.OwnedBy",
    "oauth2_permission_scope_ids": "User.Read User.ReadWrite email offline_access openid profile",
}


def _id(fields: Fields) -> str:
    """Since version 3 of the provider, a path comes before the object's id. Its importer tells which."""
    path = fields["id_form"].rpartition("/")[0]
    return f"{path}/{fields['object_id']}" if path else str(fields["object_id"])


def _declared(fields: Fields) -> dict[str, str]:
    """An application's roles or scopes, by their values."""
    known = fields["known"]
    scopes = [scope for api in blocks(known, "api") for scope in blocks(api, "oauth2_permission_scope")]
    parts = blocks(known, "app_role") if fields["attribute"] == "app_role_ids" else scopes
    return {part["value"]: part["id"] for part in parts if part.get("value")}


def _application(fields: Fields) -> Fields:
    """The mocked application of a service principal. Raises KeyError if there is none."""
    made = (one for kind in ("application", "application_registration") for one in fields["objects"](f"azuread_{kind}"))
    by_client: dict[str, Fields] = {one.get("client_id"): one for one in made}
    return by_client[text(fields["known"], "client_id")]


def _permissions(fields: Fields) -> Mapping[str, str]:
    known, attribute = fields["known"], fields["attribute"]
    if _GRAPH in (known.get("client_id"), known.get("application_id")) or known["display_name"] == "Microsoft Graph":
        names = f"{_GRAPH_PERMISSIONS} {_GRAPH_ONLY[attribute]}".split()
        return {name: guid_of(fields, attribute, name) for name in names}
    return dict(_application(fields)[attribute])


def _listed(fields: Fields) -> list[dict[str, str]]:
    """A data source that is given several names or ids finds one object for each."""
    arguments = ("object_ids", "display_names", "user_principal_names", "mail_nicknames", "mails", "client_ids")
    if not (given := next((name for name in arguments if blocks(fields["known"], name)), None)):
        raise KeyError("object_ids")
    return [
        {
            "object_id": guid_of(fields, fields["type"], value),
            "client_id": guid_of(fields, "client", value),
            **dict.fromkeys(("display_name", "mail_nickname"), value.partition("@")[0]),
            **dict.fromkeys(("user_principal_name", "mail"), value if "@" in value else f"{value}@{_DOMAIN}"),
            given.removesuffix("s"): value,
        }
        for value in fields["known"][given]
    ]


def _each(fields: Fields) -> list[str]:
    return [found[fields["attribute"].removesuffix("s")] for found in _listed(fields)]


_COMPUTED: Mapping[str, Form] = {
    **_of("application", app_role_ids=_declared, oauth2_permission_scope_ids=_declared),
    **_of("client_config", client_id=login.USER, object_id=login.USER),
    **_of("domains", domains=[{"domain_name": _DOMAIN, "default": True, "initial": True, "verified": True}]),
    **_of("groups service_principals users", object_ids=_each),
    **_of("groups service_principals", display_names=_each),
    **_of("service_principals", client_ids=_each, service_principals=_listed),
    **_of("users", mail_nicknames=_each, mails=_each, user_principal_names=_each, users=_listed),
    **_of(
        "service_principal",
        app_role_ids=_permissions,
        oauth2_permission_scope_ids=_permissions,
        display_name=lambda fields: _application(fields)["display_name"],
        type="Application",
    ),
    "member owner": "{uuid}",
    "mail user_principal_name": f"mock-{{hex:.8}}@{_DOMAIN}",
    "publisher_domain": _DOMAIN,
}

ENTRA = Cloud(
    keeps={"tenant_id": ()},
    unset={"tenant_id": login.TENANT},
    login=Login("data.azuread_client_config", {"tenant_id": "tenant_id"}, same_user=True),
    dummies={"tenant_id": login.TENANT, "use_cli": True},
    environment=login.ENVIRONMENT,
    programs=login.PROGRAMS,
    blocked_error=login.BLOCKED_ERROR,
    pure="azuread_application_published_app_ids",
    surveyed=True,
    learn_id_form=ids.learn_form,
    always={
        "*.id": _id,
        "*tenant_id": "{tenant_id}",
        **_of("application_from_template", application_id="/applications/{application_object_id}"),
        **_of("application_from_template", service_principal_id="/servicePrincipals/{service_principal_object_id}"),
    },
    guesses={"azuread_*_password.start_date": "{time}", "azuread_*_password.end_date": "2028-01-01T00:00:00Z"},
    computed=_COMPUTED,
)
