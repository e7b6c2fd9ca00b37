"""What differs from one real run to the next, and so is compared by its kind alone."""

from dataclasses import replace
from typing import Any

from benchmarks.conformance.corrections import Choice
from benchmarks.conformance.recording import Recording

_NAME = "<first|second>-<[bcdfghjklmnpqrstvwxz2456789]{5}>"
_SOURCE = "The server adds five random characters to a generate_name."
CORRECTIONS = [
    Choice("kubernetes_config_map.generated:metadata.name", _NAME, _SOURCE),
    Choice("kubernetes_config_map.generated:id", "default/${metadata.name}", _SOURCE),
]


def comparable(recording: Recording) -> Recording:
    return {name: replace(step, state=_by_kind(step.state, ())) for name, step in recording.items()}


def _by_kind(value: Any, names: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {name: _by_kind(part, (*names, name)) for name, part in value.items()}
    if isinstance(value, list):
        return [_by_kind(part, names) for part in value]
    if names[-1].endswith("node_port") and value in range(30000, 32768):
        return "a node port"
    if names[-2:] in (("ingress", "hostname"), ("ingress", "ip")) and value:
        return "a load balancer's address"
    # The comparison takes a long number for a random one only if it is text.
    return str(value) if names[-1].endswith("_deployed") else value
