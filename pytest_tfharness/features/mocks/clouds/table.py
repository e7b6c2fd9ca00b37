"""The form of a cloud's table.

A *pattern* with a dot, such as "aws_vpc.id" or "aws_eks_*.identity.oidc.issuer", is a type and a path without indexes.
One without, such as "*_arn", is an attribute's name at any depth of any type. A key can hold several, parted by spaces.
A row for one exact type and path comes before any other. Among the rest, the first that matches comes first.

A *form* is text with fields, such as "vpc-{hex:.17}"; a number, a bool or None; a function of the fields; a list or a
dict of forms; or a tuple of forms, of which the first that has all its fields counts. A function raises KeyError if it
has no answer. A form that does not fit the attribute's type is passed over. A field is one of these:

- `hex`, `HEX`, `digits`, `uuid`, `base64`, `octet` or `octet2`, which are drawn from the object's seed;
- `hex_of`, a function that draws from its arguments alone, for a value that several objects must agree on;
- `time`, which differs between objects, and is later after each update;
- `type`, `attribute`, `block` (that holds the attribute), `index` (in a list), `prefix` (the value of
  ATTRIBUTE_prefix), `id_form` (what the provider has said of the attribute's ids), `own_id_form` (and of the
  object's), `known` (the object), `prior` (the object before an update), `holder` (the part of it that has the
  attribute), `is_resource`, `provider_settings`, or `cwd` (the root module's folder);
- `objects`, a function that lists the objects of a type that the workspace has or has had. It lists none for a data
  source, whose made-up values must not change;
- another attribute of the object, or else a setting of its provider, or else one of the cloud's `facts`.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks.proposals import Object, OwnPlanner

Form = str | int | float | Callable[[Mapping[str, Any]], Any] | list[Any] | dict[str, Any] | tuple[Any, ...] | None
# Gives the provider's error for an import with that id.
Complaint = Callable[[str], Awaitable[str]]


def _unless_set(block: Mapping[str, Any], ruled: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in ruled.items() if not block.get(name)}


@dataclass(frozen=True)
class Login:
    """How the mock learns whose account a provider block works in."""

    # The data source that would tell. `settings` maps its attributes to the settings that a rule for it gives.
    data_source: str
    settings: Mapping[str, str]
    # Takes the block and what a rule gave, and returns the settings that count. Raises UsageError if they conflict.
    choose: Callable[[Mapping[str, Any], dict[str, str]], dict[str, str]] = _unless_set
    # Whether a block sees only the objects of its own account.
    confines: bool = True
    # Whether the rest of that rule holds for a block in another account too.
    same_user: bool = False
    # More settings that a rule can give: each with its data source, its attribute, and the settings for the arguments.
    details: Mapping[str, tuple[str, str, Mapping[str, str]]] = field(default_factory=dict)
    # Takes a block's settings and an import's id, and gives that id as a provider which never logged in would have it.
    logged_out_id: Callable[[Mapping[str, Any], str], str] = lambda settings, id: id


@dataclass(frozen=True)
class Lookup:
    """What a data source looks for, where its name and its arguments do not say that as they stand."""

    types: list[str]
    # What the object must agree with, by the resource's attributes.
    arguments: Object
    # Takes the object's attributes as plain data, and gives the data source's.
    view: Callable[[Object], Object] = lambda attributes: attributes


@dataclass(frozen=True)
class Cloud:
    # The settings of the provider block that change a plan and are no secret, each with the variables that can set it.
    keeps: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unset: Mapping[str, Any] = field(default_factory=dict)
    login: Login | None = None
    # The settings, environment and stand-in programs with which the provider starts and needs no cloud. Without
    # `dummies`, it is never configured, since its defaults could name a real server.
    dummies: Mapping[str, Any] | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    programs: Mapping[str, str] = field(default_factory=dict)
    # Takes the provider's version, and gives the variables that only some versions can start with.
    environment_of: Callable[[str], Mapping[str, str]] = lambda version: {}
    # What the provider's error says when `environment` has stopped a request.
    blocked_error: str = ""
    # For each type that the provider cannot plan as it stands: what plans it, perhaps with the provider's help.
    planners: Mapping[str, OwnPlanner] = field(default_factory=dict)

    # Patterns for the data sources that only compute a value, which the real provider can do without the cloud.
    pure: str = ""
    # Data sources that are pure only if they are given a certain argument. This maps each to that argument.
    pure_with: Mapping[str, str] = field(default_factory=dict)
    # Those that are pure only with some inputs. Each function takes the arguments and the root module's folder, and
    # gives the reason why these need a service, if they do.
    impure_if: Mapping[str, Callable[[Object, Path], str]] = field(default_factory=dict)
    # Whether `pure` has them all. Otherwise each other data source is tried, to see whether it needs a service.
    surveyed: bool = False
    # Patterns for the optional arguments that a data source fills in, although its schema does not say so.
    filled: str = ""
    # Patterns for the attributes that mean something else in a data source than in the resource that it finds.
    unshared: str = ""
    # Maps the name of a `filter` to the attribute that it looks at, where the two differ by more than their dashes.
    filters: Mapping[str, str] = field(default_factory=dict)
    # Takes a data source's type and its arguments.
    lookup: Callable[[str, Object], Lookup] | None = None
    # Takes a type, and an import's identity or {"id": ID}. Gives the attributes that those name, for a provider that
    # would tell only with the cloud. Raises UsageError for an id of the wrong form.
    imported: Callable[[str, Object], Object] | None = None
    # Patterns for the arguments that a real import does not give back as they were written.
    not_imported: str = ""

    facts: Mapping[str, Form] = field(default_factory=dict)
    # What the cloud is known to give. This serves also for an attribute that the configuration could have set.
    always: Mapping[str, Form] = field(default_factory=dict)
    # Gives more rows of `always`, which are too many to load for a cloud that is not mocked.
    derived: Callable[[], Mapping[str, Form]] = dict
    # Likely values for such attributes, which are otherwise left empty. Either way, they are marked as guesses.
    guesses: Mapping[str, Form] = field(default_factory=dict)
    # For the attributes that no configuration can set, and for data sources.
    computed: Mapping[str, Form] = field(default_factory=dict)
    # For the attributes that a resource has only with some feature: they are empty unless this form gives a true value.
    only_if: Mapping[str, Form] = field(default_factory=dict)
    # Patterns for the texts that have no form, but are the same for all the resources of a type.
    constant: str = ""
    learn_id_form: Callable[[Complaint], Awaitable[str]] | None = None
    # Whether an attribute such as `subnet_id` holds an id in the form that is learnt for the type that it names.
    whole_ids: bool = False

    # Patterns for the attributes that get a new value from an update whose plan has them as unknown.
    volatile: str = ""
    # Patterns for the top-level attributes that an update may change, although its plan shows them as they were.
    unannounced: str = ""
    # What an apply leaves in an attribute that the configuration does not set, whatever its plan showed. These forms
    # come last, so their `known` has no unknowns.
    applied: Mapping[str, Form] = field(default_factory=dict)
    # Maps an attribute such as `tags` to those that hold its entries and more.
    totals: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    _general: Cloud | None = None

    def over(self, general: Cloud) -> Cloud:
        """This table, with `general` to fall back on where it has no entry."""
        return replace(
            self,
            facts={**general.facts, **self.facts},
            pure=f"{self.pure} {general.pure}",
            pure_with={**general.pure_with, **self.pure_with},
            volatile=f"{self.volatile} {general.volatile}",
            constant=f"{self.constant} {general.constant}",
            _general=general,
        )

    def kept_settings(self, block: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
        """Those of a provider block's settings that the table lists as harmless, such as the region."""
        settings = {}
        for name, variables in self.keeps.items():
            candidates = [block.get(name), *(env.get(variable) for variable in variables), self.unset.get(name)]
            if chosen := [value for value in candidates if value not in (None, "", [])]:
                settings[name] = chosen[0]
        return settings

    def is_pure(self, data_source: str, config: Mapping[str, Any]) -> bool:
        if data_source in self.pure_with:
            return config.get(self.pure_with[data_source]) is not None
        return listed(self.pure, data_source)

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

    def forms_for(self, path: str, *sections: str) -> tuple[Form, ...]:
        """`sections` are among "always", "guesses", "computed", "only_if" and "applied"."""
        own = tuple(form for section in sections for form in self._rows[section].forms_for(path))
        return own + self._general.forms_for(path, *sections) if self._general else own

    @cached_property
    def _rows(self) -> dict[str, _Rows]:
        rows = {name: _Rows(getattr(self, name)) for name in ("guesses", "computed", "only_if", "applied")}
        return {"always": _Rows(self.always, self.derived()), **rows}


class _Rows:
    def __init__(self, *tables: Mapping[str, Form]) -> None:
        self._exact: dict[str, list[Form]] = {}
        self._patterns: list[tuple[str, Form]] = []
        self._found: dict[str, list[Form]] = {}
        for patterns, form in (row for table in tables for row in table.items()):
            for pattern in patterns.split():
                if "." in pattern and "*" not in pattern:
                    self._exact.setdefault(pattern, []).append(form)
                else:
                    self._patterns.append((pattern, form))

    def forms_for(self, path: str) -> list[Form]:
        if path not in self._found:
            matching = [form for pattern, form in self._patterns if _matches(pattern, path)]
            self._found[path] = [*self._exact.get(path, ()), *matching]
        return self._found[path]


def rows_for(provider: str, kinds: str, /, **values: Form) -> dict[str, Form]:
    """The same rows for each of those types. Two underscores in a name stand for a dot."""
    return {
        " ".join(f"{provider}_{kind}.{name.replace('__', '.')}" for kind in kinds.split()): form
        for name, form in values.items()
    }


def listed(patterns: str, path: str) -> bool:
    return any(_matches(pattern, path) for pattern in patterns.split())


def _matches(pattern: str, path: str) -> bool:
    wanted, steps = pattern.split("."), path.split(".")
    steps = steps if len(wanted) > 1 else steps[-1:]
    return len(wanted) == len(steps) and all(map(_fits, wanted, steps))


def _fits(pattern: str, name: str) -> bool:
    # Most patterns fail the first test, and so are never compiled.
    return all(part in name for part in pattern.split("*")) and fnmatchcase(name, pattern)


def singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<=x)es$|(?<!s)s$", "", re.sub("ies$", "y", name))
