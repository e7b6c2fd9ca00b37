"""The form of a cloud's table.

A *pattern* with a dot, such as "aws_vpc.id" or "aws_eks_*.identity.oidc.issuer", is a type and a path without indexes.
One without, such as "*_arn", is an attribute's name at any depth of any type. A key can hold several, parted by spaces.

A *form* is text with fields, such as "vpc-{hex:.17}"; a number or a bool; a function of the fields; a list of forms,
for a list; or a tuple of forms, of which the first that has all its fields counts. A field is one of these:

- `hex`, `HEX`, `digits`, `uuid`, `base64`, `octet` or `octet2`, which are drawn from the object's seed;
- `type`, `attribute`, `block` (that holds the attribute), `index` (in a list), `prefix` (the value of
  ATTRIBUTE_prefix), `id_form` (what the provider has said of the attribute's ids) or `known` (the object);
- another attribute of the object, or else a setting of its provider, or else one of the cloud's `facts`.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

Form = str | int | Callable[[Mapping[str, Any]], Any] | list[Any] | tuple[Any, ...]
# Gives the provider's error for an import with that id.
Complaint = Callable[[str], Awaitable[str]]


@dataclass(frozen=True)
class Cloud:
    # The settings of the provider block that change a plan and are no secret, each with the variables that can set it.
    keeps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The settings, environment and stand-in programs with which the provider starts and needs no cloud.
    dummies: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    programs: Mapping[str, str] = field(default_factory=dict)
    # Patterns for the data sources that only compute a value, which the real provider can do without the cloud.
    pure: str = ""
    # Data sources that are pure only if they are given a certain argument. This maps each to that argument.
    pure_with: Mapping[str, str] = field(default_factory=dict)
    facts: Mapping[str, Form] = field(default_factory=dict)
    # Forms by pattern, first match first. Those in `always` serve also for an attribute that a resource's
    # configuration could have set, which is otherwise left empty.
    always: Mapping[str, Form] = field(default_factory=dict)
    computed: Mapping[str, Form] = field(default_factory=dict)
    learn_id_form: Callable[[Complaint], Awaitable[str]] | None = None
    # Whether an attribute such as `subnet_id` holds an id in the form that is learnt for the type that it names.
    whole_ids: bool = False
    # What the provider's error says when `environment` has stopped a request.
    blocked_error: str = ""
    _general: Cloud | None = None
    _found: dict[tuple[str, bool], tuple[Form, ...]] = field(default_factory=dict)

    def over(self, general: Cloud) -> Cloud:
        """This table, with `general` to fall back on where it has no entry."""
        facts, pure = {**general.facts, **self.facts}, f"{self.pure} {general.pure}"
        return replace(self, facts=facts, pure=pure, pure_with=general.pure_with, _general=general, _found={})

    def kept_settings(self, block: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
        """Those of a provider block's settings that the table lists as harmless, such as the region."""
        settings = {}
        for name, variables in self.keeps.items():
            candidates = [block.get(name), *(env.get(variable) for variable in variables), self.defaults.get(name)]
            if chosen := [value for value in candidates if value not in (None, "", [])]:
                settings[name] = chosen[0]
        return settings

    def is_pure(self, data_source: str, config: Mapping[str, Any]) -> bool:
        if data_source in self.pure_with:
            return config.get(self.pure_with[data_source]) is not None
        return any(fnmatchcase(data_source, pattern) for pattern in self.pure.split())

    def types_named_by(self, owner: str, attribute: str) -> list[str]:
        """The types whose id an attribute of the type `owner` may hold, the likeliest first."""
        if attribute == "id":
            return [owner]
        thing = re.fullmatch("(.+)_ids?", attribute)
        # The `virtual_machine_id` of a virtual machine is a second id, of another form.
        if not self.whole_ids or not thing or owner.endswith(f"_{thing[1]}"):
            return []
        provider, words = owner.partition("_")[0], thing[1].split("_")
        return ["_".join([provider, *words[start:]]) for start in range(len(words))]

    def forms_for(self, path: str, *, optional: bool) -> tuple[Form, ...]:
        if (path, optional) not in self._found:
            rules = [*self.always.items(), *(() if optional else self.computed.items())]
            own = [form for patterns, form in rules if any(_matches(each, path) for each in patterns.split())]
            general = self._general.forms_for(path, optional=optional) if self._general else ()
            self._found[path, optional] = (*own, *general)
        return self._found[path, optional]


def _matches(pattern: str, path: str) -> bool:
    wanted, steps = pattern.split("."), path.split(".")
    steps = steps if len(wanted) > 1 else steps[-1:]
    return len(wanted) == len(steps) and all(map(_fits, wanted, steps))


def _fits(pattern: str, name: str) -> bool:
    head, star, tail = pattern.partition("*")
    return name.startswith(head) and name.endswith(tail) if star else name == pattern


def singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<=x)es$|(?<!s)s$", "", re.sub("ies$", "y", name))
