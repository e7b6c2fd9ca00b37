"""The ways to name an object: its name, its path from "projects/" on, or a link that ends with that path."""

import re
from collections.abc import Callable, Mapping
from typing import Any

COMPUTE = "https://www.googleapis.com/compute/v1/projects/{project}"


def path_in(link: object) -> str | None:
    found = re.search("(?:^|/)(projects/.+)", link) if isinstance(link, str) else None
    return found[1] if found else None


def named(fields: Mapping[str, Any], kind: str, reference: object) -> Mapping[str, Any]:
    """The object of that type which the reference means. Raises KeyError unless the workspace has just one."""
    wanted = path_in(reference) or reference
    found = {one["id"]: one for one in fields["objects"](kind) if wanted in (one["id"], one["name"])}
    if len(found) != 1:
        raise KeyError(kind)
    return dict(found.popitem()[1])


def from_own_link(pattern: str) -> Callable[[Mapping[str, Any]], str]:
    """The form for a part of the `self_link` that a data source was given in place of a name."""

    def part(fields: Mapping[str, Any]) -> str:
        if found := re.search(pattern, path_in(fields["known"].get("self_link")) or ""):
            return found[1]
        raise KeyError("self_link")

    return part
