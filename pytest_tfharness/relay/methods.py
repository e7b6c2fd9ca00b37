"""The methods of plugin protocols 5 and 6, and what each is for."""

from __future__ import annotations

from dataclasses import dataclass

PROTOCOLS = (5, 6)

SCHEMA = "GetProviderSchema"
IDENTITIES = "GetResourceIdentitySchemas"
METADATA = "GetMetadata"
VALIDATE = "ValidateProviderConfig"
CONFIGURE = "ConfigureProvider"
APPLY = "ApplyResourceChange"
READ = "ReadResource"
UPGRADE = "UpgradeResourceState"
PLAN = "PlanResourceChange"
IMPORT = "ImportResourceState"
MOVE = "MoveResourceState"
READ_DATA = "ReadDataSource"
OPEN = "OpenEphemeralResource"
INVOKE = "InvokeAction"
GENERATE = "GenerateResourceConfig"
FUNCTION = "CallFunction"
STOP = "StopProvider"

STDIO_PATH = b"/plugin.GRPCStdio/StreamStdio"
BROKER_PATH = b"/plugin.GRPCBroker/StartStream"
SHUTDOWN_PATH = b"/plugin.GRPCController/Shutdown"


@dataclass(frozen=True)
class Method:
    """A method that takes one message. The numbers are protobuf fields of its request and its reply."""

    action: str | None = None
    type_name: int | None = None
    diagnostics: int | None = None
    streams_replies: bool = False
    # What goes before the name of a type that is not a managed resource.
    prefix: str = ""


KNOWN = {
    SCHEMA: Method("schema", None, 4),
    IDENTITIES: Method("schema", None, 2),
    METADATA: Method("schema", None, 2),
    "GetFunctions": Method("schema", None, 2),
    VALIDATE: Method("validate", None, 2),
    "ValidateResourceConfig": Method("validate", 1, 1),
    "ValidateDataResourceConfig": Method("validate", 1, 1),
    "ValidateEphemeralResourceConfig": Method("validate", 1, 1),
    "ValidateListResourceConfig": Method("validate", 1, 1),
    "ValidateActionConfig": Method("validate", 1, 1),
    CONFIGURE: Method("configure", None, 1),
    UPGRADE: Method("upgrade", 1, 2),
    "UpgradeResourceIdentity": Method("upgrade", 1, 2),
    READ: Method("read", 1, 2),
    READ_DATA: Method("read", 1, 2, prefix="data."),
    PLAN: Method("plan", 1, 4),
    "PlanAction": Method("plan", 1, 1, prefix="action."),
    APPLY: Method(None, 1, 3),
    IMPORT: Method("import", 1, 2),
    MOVE: Method("move", 5, 2),
    GENERATE: Method("plan", 1, 2),
    OPEN: Method("open", 1, 1, prefix="ephemeral."),
    "RenewEphemeralResource": Method("renew", 1, 1, prefix="ephemeral."),
    "CloseEphemeralResource": Method("close", 1, 1, prefix="ephemeral."),
    "ListResource": Method("list", 1, streams_replies=True),
    INVOKE: Method("invoke", 1, streams_replies=True, prefix="action."),
    FUNCTION: Method("function"),
    STOP: Method("stop"),
}

_IN_PROTOCOL_5 = {
    SCHEMA: "GetSchema",
    VALIDATE: "PrepareProviderConfig",
    "ValidateResourceConfig": "ValidateResourceTypeConfig",
    "ValidateDataResourceConfig": "ValidateDataSourceConfig",
    CONFIGURE: "Configure",
    STOP: "Stop",
}
_IN_PROTOCOL_6 = {old: new for new, old in _IN_PROTOCOL_5.items()}


def path_of(method: str, protocol: int) -> bytes:
    name = _IN_PROTOCOL_5.get(method, method) if protocol == 5 else method
    return f"/tfplugin{protocol}.Provider/{name}".encode()


def in_protocol_6(name: str) -> str:
    return _IN_PROTOCOL_6.get(name, name)


def method_at(path: bytes) -> str:
    """The provider method that a request path names. Empty for go-plugin's own services."""
    service, _, name = path.decode(errors="replace").rpartition("/")
    return in_protocol_6(name) if service.startswith("/tfplugin") else ""


def is_unary(method: str) -> bool:
    return method in KNOWN and not KNOWN[method].streams_replies
