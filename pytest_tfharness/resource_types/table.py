"""The form of one provider's facts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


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
