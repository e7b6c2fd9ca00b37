"""What the relay needs to know of plugin protocols 5 and 6."""

from __future__ import annotations

from dataclasses import dataclass

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay.wire import protobuf
from pytest_tfharness.relay.wire.replies import OK, UNKNOWN, RpcReply

PROTOCOLS = (5, 6)

SCHEMA = "GetProviderSchema"
IDENTITIES = "GetResourceIdentitySchemas"
METADATA = "GetMetadata"
VALIDATE = "ValidateProviderConfig"
CONFIGURE = "ConfigureProvider"
APPLY = "ApplyResourceChange"
READ = "ReadResource"
UPGRADE = "UpgradeResourceState"
FUNCTION = "CallFunction"
STOP = "StopProvider"

STDIO_PATH = b"/plugin.GRPCStdio/StreamStdio"
BROKER_PATH = b"/plugin.GRPCBroker/StartStream"
SHUTDOWN_PATH = b"/plugin.GRPCController/Shutdown"

_WARNING = 2
# A DynamicValue, in MessagePack and in JSON.
_NULLS = (protobuf.encode(1, b"\xc0"), protobuf.encode(2, b"null"))


@dataclass(frozen=True)
class Method:
    """A method that takes one message. The numbers are protobuf fields of its request and its reply."""

    action: str | None = None
    type_name: int | None = None
    diagnostics: int | None = None
    streams_replies: bool = False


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
    "ReadDataSource": Method("read", 1, 2),
    "PlanResourceChange": Method("plan", 1, 4),
    "PlanAction": Method("plan", 1, 1),
    APPLY: Method(None, 1, 3),
    "ImportResourceState": Method("import", 1, 2),
    "MoveResourceState": Method("move", 5, 2),
    "OpenEphemeralResource": Method("open", 1, 1),
    "RenewEphemeralResource": Method("renew", 1, 1),
    "CloseEphemeralResource": Method("close", 1, 1),
    "ListResource": Method("list", 1, streams_replies=True),
    "InvokeAction": Method("invoke", 1, streams_replies=True),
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


def subject(method: str, request: bytes) -> tuple[str | None, str | None]:
    """The action and the resource type of a call."""
    known = KNOWN.get(method, Method())
    action, resource_type = known.action, None
    with swallowed(ValueError):
        if known.type_name and (name := protobuf.first(request, known.type_name)):
            resource_type = str(name, "utf-8")
        if method == APPLY:
            action = "delete" if _is_null(request, 3) else "create" if _is_null(request, 2) else "update"
    return action, resource_type


def configuration(request: bytes) -> bytes:
    """The provider block in a ConfigureProvider request, whose other fields differ between plan and apply."""
    return bytes(protobuf.first(request, 2) or b"")


def failure(method: str, summary: str) -> RpcReply:
    """A reply that holds one error and nothing else.

    Given an error and no new state, the engine keeps the prior object, private data and identity included.
    """
    text = summary.encode(errors="replace")
    if method == FUNCTION:
        return RpcReply(protobuf.encode(2, protobuf.encode(1, text)))
    if number := KNOWN.get(method, Method()).diagnostics:
        return RpcReply(protobuf.encode(number, protobuf.encode(1, 1) + protobuf.encode(2, text)))
    return RpcReply(status=UNKNOWN, detail=summary)


def is_clean(method: str, reply: RpcReply) -> bool:
    """Whether a call succeeded, with a reply that is well formed and free of diagnostics."""
    with swallowed(ValueError):
        numbers = {field.number for field in protobuf.fields(reply.message)}
        return reply.status == OK and KNOWN[method].diagnostics not in numbers
    return False


def error_in(method: str, reply: RpcReply) -> str | None:
    """The text of the errors in a reply. Warnings do not count."""
    if reply.status != OK:
        return reply.detail or f"the call failed with gRPC status {reply.status}"
    errors = []
    for field in protobuf.fields(reply.message):
        if field.number == KNOWN[method].diagnostics and protobuf.integer(field.value, 1) != _WARNING:
            texts = [protobuf.first(field.value, number) for number in (2, 3)]
            errors.append(": ".join(str(text, "utf-8", "replace") for text in texts if text) or "an error with no text")
    return "\n".join(errors) or None


def schema_is_optional(schema: bytes) -> bool:
    """Whether the provider declares that it works without first being asked for its schema."""
    capabilities = protobuf.first(schema, 6)
    return capabilities is not None and protobuf.integer(capabilities, 2) != 0


def _is_null(request: bytes, number: int) -> bool:
    value = protobuf.first(request, number)
    return not value or bytes(value[:8]) in _NULLS
