"""`kubernetes_manifest`. The provider plans it with the cluster's schema for the kind, so it cannot be asked.

Its `object` is the manifest and what the server adds, without `status`, the uid, the generation and the like.
"""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import Lookup
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay import typed_values
from pytest_tfharness.relay.messages import TYPES
from pytest_tfharness.relay.shapes import Shape


class _Leaf(NamedTuple):
    """Any part of a dynamic value but an object or a map, which are dicts. `kind` is its type, as JSON spells it."""

    kind: Any
    value: Any


_DYNAMIC = Shape("dynamic")
_TEXTS = ["map", "string"]
_IDENTITY = [("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")]
_COMPUTED_BY_DEFAULT = ["metadata.annotations", "metadata.labels"]
_EMPTY_METADATA = {
    **dict.fromkeys(("annotations", "labels"), _Leaf(_TEXTS, None)),
    **dict.fromkeys(("generation", "deletionGracePeriodSeconds"), _Leaf("number", None)),
    **dict.fromkeys(("name", "namespace", "generateName", "uid", "resourceVersion"), _Leaf("string", None)),
    **dict.fromkeys(("selfLink", "creationTimestamp", "deletionTimestamp"), _Leaf("string", None)),
    **dict.fromkeys(("managedFields", "ownerReferences"), _Leaf(["tuple", []], None)),
    "finalizers": _Leaf(["list", "string"], None),
}


async def plan(proposal: Proposal, cwd: Path, ask: Callable[[Proposal], Awaitable[Planned]]) -> Planned:
    prior, manifest = proposal.prior, proposal.proposed["manifest"]
    if any(typed_values.is_unknown(mock_values.at(manifest, (name,))) for name in ("apiVersion", "kind")):
        raise UsageError(
            "The manifest's apiVersion and kind are not known until apply."
            "\nThe provider needs them while it plans, to ask the cluster for that kind's schema."
        )
    after = _object(proposal.proposed, prior, prior and prior["object"], planning=True)
    if prior and _is_same(after, prior["object"]):
        after = prior["object"]
    # An imported object has no manifest, and is not replaced.
    before = (prior and prior["manifest"]) or manifest
    changed = [at for at in _IDENTITY if mock_values.at(before, at) != mock_values.at(manifest, at)]
    why = "it is planned without the cluster's schema, so it is not checked, and `object` lacks the server's defaults"
    if not _is_built_in(mock_values.at(manifest, ("apiVersion",))):
        why += "; a custom kind is taken to be installed and to have a schema, without which any change replaces it"
    if None in typed_values.leaves(manifest):
        why += "; a null outside its metadata is taken as left out, though the provider may plan an update for it"
    return Planned(
        proposal.proposed | {"object": after},
        [TYPES.new("Path", steps=[{"attribute": step} for step in ("manifest", *at)]) for at in changed],
        approximation=why,
    )


def applied(fields: Mapping[str, Any]) -> Any:
    known = fields["known"]
    try:
        prior = fields["prior"]
    except KeyError:
        # What it has besides the manifest is from the test's rule.
        return _object(known, None, known["object"])
    return _object(known, prior, prior["object"])


def lookup(config: Object) -> Lookup:
    """For the data source `kubernetes_resource`."""
    return Lookup(
        ["kubernetes_manifest"], {"manifest": _identity_in(config)}, lambda found: {"object": found["object"]}
    )


def not_found(fields: Mapping[str, Any]) -> Any:
    return mock_values.from_plain(_DYNAMIC, _identity_in(fields["known"]), Shape.blank)


def imported(given: Object) -> Object:
    if "id" not in given:
        return {"manifest": _identity(given.get("api_version"), given.get("kind"), given)}
    parts = dict(part.partition("=")[::2] for part in given["id"].split(","))
    if parts.keys() - {"namespace"} != {"apiVersion", "kind", "name"}:
        raise UsageError(f'The id "{given["id"]}" is not of the form apiVersion=A,kind=K,[namespace=S,]name=N.')
    return {"manifest": _identity(parts["apiVersion"], parts["kind"], parts)}


def _identity_in(config: Object) -> Object:
    return _identity(config["api_version"], config["kind"], config["metadata"][0])


def _identity(api_version: Any, kind: Any, metadata: Mapping[str, Any]) -> Object:
    names = {key: metadata[key] for key in ("name", "namespace") if metadata.get(key)}
    return {"apiVersion": api_version, "kind": kind, "metadata": names}


def _is_same(planned: Any, live: Any) -> bool:
    """Whatever their types."""
    if mock_values.count_unknowns(planned):
        return False
    return bool(mock_values.to_plain(_DYNAMIC, planned) == mock_values.to_plain(_DYNAMIC, live))


def _is_built_in(api_version: Any) -> bool:
    group = str(api_version).rpartition("/")[0]
    is_add_on = group.startswith(("gateway.", "snapshot.", "autoscaling."))
    return "." not in group or (group.endswith(".k8s.io") and not is_add_on)


def _object(resource: Object, prior: Object | None, live: Any, *, planning: bool = False) -> Any:
    """What applying the resource's manifest makes of the `live` object."""
    manifest, earlier, held = _tree(resource["manifest"]), _tree(prior and prior["manifest"]), _tree(live)
    tree = _merged(_merged({"metadata": _EMPTY_METADATA}, _without(held, earlier)), manifest)
    listed = resource["computed_fields"]
    for path in listed if isinstance(listed, list) else _COMPUTED_BY_DEFAULT:
        # The cluster may change these, and they are planned only when the manifest changes them.
        at = tuple(re.findall(r'(?<=\[")[^"]*(?="\])|[^."\[\]]+', str(path)))
        if (part := _part(tree, at)) is None:
            continue
        if prior and _part(manifest, at) == _part(earlier, at):
            tree = mock_values.put(tree, at, _part(held, at) or part)
        elif planning:
            tree = mock_values.put(
                tree, at, _Leaf(_TEXTS if _leaf(part).kind == _TEXTS else "dynamic", mock_values.UNKNOWN)
            )
    if planning and prior:
        # The provider takes a null for a field that has just been removed, so every plan shows it as unknown.
        for name in _null_metadata(resource["manifest"]) & _null_metadata(prior["manifest"]):
            tree = mock_values.put(tree, ("metadata", name), _Leaf("dynamic", mock_values.UNKNOWN))
    whole = _leaf(tree)
    return [json.dumps(whole.kind).encode(), whole.value]


def _null_metadata(manifest: Any) -> set[str]:
    return {name for name, part in typed_values.parts(mock_values.at(manifest, ("metadata",))) if part is None}


def _tree(dynamic: Any) -> Object:
    """As with the provider, labels and annotations are maps of text, and null if they are empty."""
    tree = _branch(json.loads(dynamic[0]), dynamic[1]) if typed_values.is_dynamic(dynamic) else None
    if not isinstance(tree, dict):
        return {}
    if isinstance(metadata := tree.get("metadata"), dict):
        for name in metadata.keys() & {"annotations", "labels"}:
            if isinstance(texts := _leaf(metadata[name]).value, dict):
                texts = {key: _text(part) for key, part in texts.items() if part is not None} or None
            metadata[name] = _Leaf(_TEXTS, texts)
    return tree


def _text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _branch(kind: Any, value: Any) -> Any:
    if typed_values.is_unknown(value):
        # Its type must allow for what we make of it once it is known.
        return _Leaf("dynamic", value)
    if isinstance(value, dict):
        return {name: _branch(kind[1][name] if kind[0] == "object" else kind[1], part) for name, part in value.items()}
    return _Leaf(kind, value)


def _leaf(tree: Any) -> _Leaf:
    if isinstance(tree, _Leaf):
        return tree
    parts = {name: _leaf(part) for name, part in sorted(tree.items())}
    kinds = {name: part.kind for name, part in parts.items()}
    return _Leaf(["object", kinds], {name: part.value for name, part in parts.items()})


def _part(tree: Any, at: tuple[str, ...]) -> Any:
    for name in at:
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {name: _merged(under.get(name), part) for name, part in over.items()}
    return under if under is not None and isinstance(over, _Leaf) and over.value is None else over


def _without(tree: Object, given: Object) -> Object:
    """The parts that somebody else has added."""
    rest = {name: part for name, part in tree.items() if name not in given}
    for name in tree.keys() & given.keys():
        if (
            isinstance(tree[name], dict)
            and isinstance(given[name], dict)
            and (inner := _without(tree[name], given[name]))
        ):
            rest[name] = inner
    return rest
