"""The form of one provider's facts, and short ways to write the rows of its tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Parents = str | tuple[str, ...]
Unset = Mapping[str, tuple[object, ...]]


@dataclass(frozen=True)
class Listing:
    """A data source whose attribute `found` is empty if the object is absent. `arguments` names planned attributes."""

    name: str
    arguments: Mapping[str, str]
    found: str


@dataclass(frozen=True)
class Overwrite:
    """How to find the object that a create of one type would overwrite or adopt.

    With neither `ids` nor `file`, the object always exists, as a VPC's default security group does.
    A path such as "versioning_configuration.0.status" leads into an object's attributes, and a step "*" takes
    each element.
    """

    # Forms of the import id, such as "{role}:{name}". A field is a planned attribute, or else one of the provider's
    # `lookups`. The first form whose fields all have a value is used. If none has, the cloud is to choose a new name.
    ids: tuple[str, ...] = ()
    # For a type that writes a file: the attribute that has its path.
    file: str = ""
    # Maps an attribute to those of the parents that it can name, such as "vpc_id" to ("aws_vpc.id",).
    # What comes with a parent that we created, or lies inside it, is ours.
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Some reads find an object even if nobody has set it. It is unset if each of these paths is empty, or has one of
    # the values listed for it.
    unset: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    # False for a type with no import, or one that fails for an absent object. The planned object is read instead, as
    # if it were in a state under that id.
    imports: bool = True
    # For a type whose read waits long before it calls an object absent: a quicker way to learn that.
    listing: Listing | None = None


@dataclass(frozen=True)
class Protection:
    """An attribute that can keep a delete from removing the object, and the value that lifts it."""

    attribute: str
    lifted: object
    # Whether the cloud enforces it, so that lifting it takes an update. Otherwise the provider only reads the state.
    in_cloud: bool = False
    # Whether the delete then succeeds and leaves the object, so that nothing would tell of the leak.
    abandons: bool = False


@dataclass(frozen=True)
class ProviderFacts:
    # Both are by resource type.
    overwrites: Mapping[str, Overwrite] = field(default_factory=dict)
    protections: Mapping[str, tuple[Protection, ...]] = field(default_factory=dict)
    # Fields for import ids that a data source with no arguments gives, such as "aws_caller_identity.account_id".
    lookups: Mapping[str, str] = field(default_factory=dict)
    # What to add to an import id when the resource's own block sets an attribute, such as "region" to "@{region}".
    id_suffixes: Mapping[str, str] = field(default_factory=dict)
    # The fields within which a name is unique, each with a pattern that finds its value in an object's `arn` or `id`.
    scopes: Mapping[str, str] = field(default_factory=dict)


def found_by(*ids: str, unset: Unset | str = "", **parents: Parents) -> Overwrite:
    """An object that an import finds. A string for `unset` is the one path that is empty until somebody sets it."""
    if isinstance(unset, str):
        unset = {unset: ()} if unset else {}
    return Overwrite(ids, parents=_tuples(parents), unset=unset)


def read_as(*ids: str, unset: Unset | str = "", **parents: Parents) -> Overwrite:
    """An object that only a read of the planned one can show to be absent."""
    return replace(found_by(*ids, unset=unset, **parents), imports=False)


def taken(**parents: Parents) -> Overwrite:
    """An object that counts as somebody else's unless a parent is ours.

    Either it always exists, or the provider has no import that could show it to be absent.
    """
    return Overwrite(parents=_tuples(parents))


def in_state(attribute: str, lifted: object) -> Protection:
    return Protection(attribute, lifted)


def abandoning(attribute: str, lifted: object = False) -> Protection:
    return Protection(attribute, lifted, abandons=True)


def in_cloud(attribute: str, lifted: object = False) -> Protection:
    return Protection(attribute, lifted, in_cloud=True)


def by_type(prefix: str, *groups: tuple[Protection, str]) -> dict[str, tuple[Protection, ...]]:
    """Each group is a protection and the types that have it, without `prefix` and with spaces between them."""
    table: dict[str, tuple[Protection, ...]] = {}
    for protection, names in groups:
        for name in names.split():
            table[prefix + name] = (*table.get(prefix + name, ()), protection)
    return table


def _tuples(parents: Mapping[str, Parents]) -> dict[str, tuple[str, ...]]:
    return {attribute: (named,) if isinstance(named, str) else named for attribute, named in parents.items()}
