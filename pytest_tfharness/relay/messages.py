"""The messages of plugin protocols 5 and 6, as far as the relay reads or writes them."""

from __future__ import annotations

from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.wire.protobuf import MessageTypes
from pytest_tfharness.relay.wire.rpc import OK, UNKNOWN, RpcReply

ERROR, WARNING = 1, 2
_NULLS = (b"\xc0", b"null")

_PARTS = {
    "Value": "bytes msgpack = 1; bytes json = 2",
    "Diagnostic": "int64 severity = 1; string summary = 2; string detail = 3; Path attribute = 4",
    "Path": "repeated Step steps = 1",
    "Step": "oneof string attribute = 1; oneof string key = 2; oneof int64 index = 3",
    "Stored": "bytes json = 1",
    "Identity": "Value data = 1",
    "Imported": "string type_name = 1; Value state = 2; bytes private = 3; Identity identity = 4",
    "Capabilities": "bool schema_optional = 2",
    "FunctionError": "string text = 1",
    "Completed": "repeated Diagnostic diagnostics = 1",
    # A schema stays bytes until it is wanted, since a provider can have thousands.
    "Named": "string name = 1; bytes schema = 2",
    "Versioned": "int64 version = 1",
}
# Protocol 6 gave attributes nested types, and took the number that protocol 5 later gave to `write_only`.
for _protocol, _own in ((5, "bool write_only = 10"), (6, "Nested6 nested = 10; bool write_only = 11")):
    _PARTS |= {
        f"Schema{_protocol}": f"int64 version = 1; Block{_protocol} block = 2",
        f"Block{_protocol}": f"repeated Attribute{_protocol} attributes = 2; repeated Child{_protocol} children = 3",
        f"Child{_protocol}": f"string name = 1; Block{_protocol} block = 2; int64 nesting = 3;"
        " int64 min_items = 4; int64 max_items = 5",
        f"Attribute{_protocol}": "string name = 1; bytes type = 2; bool required = 4; bool optional = 5;"
        f" bool computed = 6; bool sensitive = 7; {_own}",
    }
_PARTS["Nested6"] = "repeated Attribute6 attributes = 1; int64 nesting = 3"

# The fields of each message, apart from the type's name and the diagnostics, whose numbers are in `methods.KNOWN`.
_REQUESTS = {
    methods.VALIDATE: "Value config = 1",
    methods.CONFIGURE: "string engine_version = 1; Value config = 2",
    **{
        name: "Value config = 2"
        for name, known in methods.KNOWN.items()
        if known.action == "validate" and known.type_name
    },
    methods.UPGRADE: "int64 version = 2; Stored stored = 3",
    methods.READ: "Value state = 2; bytes private = 3; bytes identity = 6",
    methods.PLAN: "Value state = 2; Value proposed = 3; Value config = 4; bytes private = 5",
    methods.APPLY: "Value state = 2; Value planned = 3; Value config = 4; bytes private = 5; bytes identity = 7",
    methods.IMPORT: "string id = 2; Identity identity = 4",
    methods.MOVE: "string source_provider = 1; string source_type = 2; int64 version = 3; Stored stored = 4;"
    " bytes private = 6",
    methods.READ_DATA: "Value config = 2",
    methods.OPEN: "Value config = 2",
}
_REPLIES = {
    methods.SCHEMA: "bytes provider = 1; repeated Named resources = 2; repeated Named data_sources = 3;"
    " Capabilities capabilities = 6; repeated Named ephemerals = 8; repeated Named lists = 9;"
    " repeated Named state_stores = 10; repeated Named actions = 11",
    methods.IDENTITIES: "repeated Named identities = 1",
    methods.UPGRADE: "Value state = 1",
    methods.READ: "Value state = 1; bytes private = 3; bytes identity = 5",
    methods.PLAN: "Value planned = 1; repeated Path replace = 2; bytes private = 3; bool legacy = 5",
    methods.APPLY: "Value state = 1; bytes private = 2; bool legacy = 4; bytes identity = 5",
    methods.IMPORT: "repeated Imported objects = 1",
    methods.MOVE: "Value state = 1; bytes private = 3; bytes identity = 4",
    methods.READ_DATA: "Value state = 1",
    methods.OPEN: "Value state = 3",
    methods.INVOKE: "Completed completed = 2",
    methods.FUNCTION: "FunctionError error = 2",
}


def _declare() -> MessageTypes:
    declared = dict(_PARTS)
    for name, method in methods.KNOWN.items():
        type_name = f"string type_name = {method.type_name};" if method.type_name else ""
        diagnostics = f"repeated Diagnostic diagnostics = {method.diagnostics};" if method.diagnostics else ""
        declared[f"{name}Request"] = type_name + _REQUESTS.get(name, "")
        declared[f"{name}Reply"] = diagnostics + _REPLIES.get(name, "")
    return MessageTypes(declared)


TYPES = _declare()


def read_request(method: str, message: bytes) -> Any:
    """Raises ValueError if it is malformed, as `read_reply` does."""
    return TYPES.parse(f"{method}Request", message)


def read_reply(method: str, reply: RpcReply) -> Any:
    return TYPES.parse(f"{method}Reply", reply.message)


def make_request(method: str, **fields: object) -> bytes:
    return bytes(TYPES.new(f"{method}Request", **fields).SerializeToString())


def make_reply(method: str, **fields: object) -> RpcReply:
    return RpcReply(TYPES.new(f"{method}Reply", **fields).SerializeToString())


def unwrap(value: Any) -> bytes:
    """The MessagePack or JSON in a `Value`. Empty for null."""
    found = bytes(value.msgpack or value.json)
    return b"" if found in _NULLS else found


def object_in(method: str, reply: RpcReply) -> Any:
    """The `Value` of the object in a reply to a plan, an apply or a read."""
    parsed = read_reply(method, reply)
    return parsed.planned if method == methods.PLAN else parsed.state


def subject(method: str, message: bytes) -> tuple[str | None, str | None]:
    """The action and the resource type of a call."""
    known = methods.KNOWN.get(method, methods.Method())
    action, resource_type = known.action, None
    if known.type_name:
        with swallowed(ValueError):
            request = read_request(method, message)
            resource_type = request.type_name or None
            if method == methods.APPLY:
                action = "delete" if not unwrap(request.planned) else "update" if unwrap(request.state) else "create"
    return action, resource_type


def configuration(request: bytes) -> bytes:
    """The provider block in a ConfigureProvider request, whose other fields differ between plan and apply."""
    return bytes(read_request(methods.CONFIGURE, request).config.SerializeToString())


def failure(method: str, summary: str, detail: str = "") -> RpcReply:
    """A reply that holds one error and nothing else.

    Given an error and no new state, the engine keeps the prior object, private data and identity included.
    """
    summary, detail = (text.encode(errors="replace").decode() for text in (summary, detail))
    if method == methods.FUNCTION:
        return make_reply(method, error={"text": summary})
    if methods.KNOWN.get(method, methods.Method()).diagnostics:
        return make_reply(method, diagnostics=[{"severity": ERROR, "summary": summary, "detail": detail}])
    return RpcReply(status=UNKNOWN, detail=summary)


def is_clean(method: str, reply: RpcReply) -> bool:
    """Whether a call succeeded, with a reply that is well formed and free of diagnostics."""
    with swallowed(ValueError):
        return reply.status == OK and not read_reply(method, reply).diagnostics
    return False


def errors_of(parsed: Any) -> list[Any]:
    """The diagnostics of a reply that has been read, without its warnings."""
    return [found for found in getattr(parsed, "diagnostics", ()) if found.severity != WARNING]


def error_in(method: str, reply: RpcReply) -> str | None:
    """The text of the errors in a reply."""
    if reply.status != OK:
        return reply.detail or f"the call failed with gRPC status {reply.status}"
    errors = errors_of(read_reply(method, reply))
    return "\n".join(": ".join(filter(None, (e.summary, e.detail))) or "an error with no text" for e in errors) or None
