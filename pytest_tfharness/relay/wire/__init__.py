"""Bytes on sockets: HTTP/2, gRPC and protobuf. Nothing here knows about providers."""
