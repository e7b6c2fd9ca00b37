"""The outcome of a gRPC call. pytest's process imports this, and has no use for the HTTP/2 stack."""

from dataclasses import dataclass

OK, UNKNOWN, UNIMPLEMENTED, INTERNAL, UNAVAILABLE = 0, 2, 12, 13, 14


@dataclass(frozen=True)
class RpcReply:
    message: bytes = b""
    status: int = OK
    detail: str = ""


# Stands for a reply that has gone to the engine already, part by part.
FORWARDED = RpcReply()
