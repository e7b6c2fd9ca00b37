"""Whether an object is as a data source's arguments describe it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values

UNIQUE = ("id", "arn", "self_link")
# An import's id is one of these attributes, and so is what tells a data source which object is meant.
IDENTIFYING = (*UNIQUE, "name", "bucket", "identifier")
_ALSO_IDENTIFYING = ("_name", "_id", "_arn", "cidr_block")


@dataclass(frozen=True)
class Description:
    """`aliases` maps the name of a `filter` to an attribute's, as a cloud's table does."""

    arguments: Mapping[str, Any]
    aliases: Mapping[str, str] = field(default_factory=dict)
    # Whether it is for a list of all that match. Otherwise something in it must identify the object.
    is_for_all: bool = False
    # The filters that a fitting object had no attribute for.
    passed_over: set[str] = field(default_factory=set)

    def fits(self, name: str, value: Mapping[str, Any]) -> bool:
        """Whether the object agrees with all that it has an attribute for."""
        verdicts = [*self._by_arguments(value)]
        unread = []
        for given in self.filters:
            if (held := self._filtered(name, value, given["name"])) is None:
                unread.append(given["name"])
            else:
                identifies = _identifies(_attribute_name(given["name"])) or given["name"].startswith(("tag", "cidr"))
                verdicts.append(
                    (any(_is_like(text, wanted) for text in held for wanted in given["values"]), identifies)
                )
        fitting = all(agrees for agrees, _ in verdicts) and any(
            identifies or self.is_for_all for _, identifies in verdicts
        )
        self.passed_over.update(unread if fitting else ())
        return fitting

    @property
    def filters(self) -> list[Mapping[str, Any]]:
        given = self.arguments.get("filter")
        blocks = given if isinstance(given, list) else ()
        return [block for block in blocks if isinstance(block, dict) and block.get("name") and block.get("values")]

    def _by_arguments(self, value: Mapping[str, Any]) -> list[tuple[bool, bool]]:
        """For each that can be compared: whether it agrees, and whether it identifies the object."""
        texts = _texts({name: part for name, part in self.arguments.items() if name not in ("timeouts", "filter")})
        compared = [at for at in texts if (at[0] in value if len(at) > 1 else value.get(str(at[0])))]
        held = _texts({name: value[name] for name in {str(at[0]) for at in compared}})
        # A text that is nested, as in `tags` or `metadata`, is there to identify it.
        return [(held.get(at) == texts[at], len(at) > 1 or _identifies(str(at[0]))) for at in compared]

    def _filtered(self, name: str, value: Mapping[str, Any], filter_name: str) -> list[str] | None:
        """The texts that the filter looks at, or None if the object has no such attribute."""
        tags = value.get("tags_all") or value.get("tags") or {}
        if filter_name.startswith("tag:"):
            return [tags[key]] if (key := filter_name.removeprefix("tag:")) in tags else []
        if filter_name in ("tag-key", "tag-value"):
            return list(tags if filter_name == "tag-key" else tags.values())
        attribute = _attribute_name(filter_name)
        thing, _, own = attribute.rpartition("_")
        # A subnet's "subnet-id" is its `id`, and a security group's "group-name" is its `name`.
        candidates = [attribute, self.aliases.get(filter_name), own if name.endswith(f"_{thing}") else None]
        for candidate in filter(value.__contains__, candidates):
            leaves = typed_values.leaves(value[str(candidate)])
            return [str(leaf).lower() if isinstance(leaf, bool) else str(leaf) for leaf in leaves if leaf is not None]
        return None


def _attribute_name(filter_name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|-", "_", filter_name).lower()


def _identifies(attribute: str) -> bool:
    return attribute in IDENTIFYING or attribute.endswith(_ALSO_IDENTIFYING)


def _is_like(text: str, wanted: str | None) -> bool:
    """A filter's value can have the wildcards * and ?, and a backslash before one that is meant as it stands."""
    parts = re.findall(r"\\.|.", wanted or "", re.DOTALL)
    pattern = "".join({"*": ".*", "?": "."}.get(part) or re.escape(part[-1]) for part in parts)
    return re.fullmatch(pattern, text, re.DOTALL) is not None


def _texts(value: Any, at: Steps = ()) -> dict[Steps, str]:
    if isinstance(value, str):
        return {at: value}
    if typed_values.is_dynamic(value):
        return _texts(value[1], at)
    return {path: text for step, part in typed_values.parts(value) for path, text in _texts(part, (*at, step)).items()}
