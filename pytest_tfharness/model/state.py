"""A snapshot of state, read from the state file's own format."""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.addresses import with_key
from pytest_tfharness.model.checks import Check, checks_in_state
from pytest_tfharness.model.errors import MissingKey, StateUnreadable, suggest
from pytest_tfharness.model.secrets import ALL, Secrets
from pytest_tfharness.model.selection import NO_NAMES, Names, OneOrMore, selected

# A mock adds this to the version of each resource's schema. Wherever its state ends up, even in a plain engine with
# real credentials, the objects then seem to be from a newer provider, and the engine keeps them from the real one.
MOCKED_VERSIONS = 1_000_000
_URL_WITH_PASSWORD = re.compile(rb'://[^\s"]{0,512}?(?::[^\s"@]{1,4096}@|(?i:password|passwd|pwd|secret|token)=)')


class Resource(Mapping[str, Any]):
    """One resource instance: a read-only mapping of its attributes."""

    def __init__(self, address: str, block: Mapping[str, Any], instance: Mapping[str, Any]) -> None:
        self.address = address
        self.type: str = block["type"]
        self.name: str = block["name"]
        self.mode: str = block["mode"]
        self.module: str = block.get("module", "")
        self.key: str | int | None = instance.get("index_key")
        self.tainted: bool = instance.get("status") == "tainted"
        self.deposed: tuple[Resource, ...] = ()
        self._instance = instance
        self._attributes: Mapping[str, Any] = instance.get("attributes") or instance.get("attributes_flat") or {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._attributes:
            raise values.no_attribute(self.address, name, self)
        # A copy, so that a test which sorts a list changes nothing for the next reader.
        return _untyped(self._attributes[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)

    def __contains__(self, name: object) -> bool:
        return name in self._attributes

    def get(self, name: str, default: Any = None) -> Any:
        return _untyped(self._attributes[name]) if name in self else default

    def __repr__(self) -> str:
        return secrets.mask(f"<Resource {self.address}{' (tainted)' if self.tainted else ''}>")


def stored_instance(resource: Resource) -> Mapping[str, Any]:
    """The object as the state file has it."""
    return resource._instance  # noqa: SLF001


def is_mocked(resource: Resource) -> bool:
    return bool(stored_instance(resource).get("schema_version", 0) >= MOCKED_VERSIONS)


def _learn_secrets(resource: Resource, known: Secrets) -> None:
    instance = stored_instance(resource)
    paths = instance.get("sensitive_attributes") or ()
    attributes = dict(resource) if paths else {}
    for path in paths:
        value: Any = attributes
        try:
            for step in path:
                value = value[_untyped(step["value"])]
        except (LookupError, TypeError):
            pass  # A path into a set names no position, so all that was reached counts.
        if value is not attributes:
            known.learn(value)
    # Before 1.6 or so the state does not list what the provider's schema marks.
    known.learn_likely(resource.get(name) for name in _secret_names(resource.type, tuple(resource)))


@functools.cache
def _secret_names(kind: str, names: tuple[str, ...]) -> list[str]:
    """The attributes that usually hold a secret. It is cached, since many objects have the same attributes."""
    return [name for name in names if secrets.is_secret_name(name) or (kind, name) == ("random_password", "result")]


def _untyped(value: Any) -> Any:
    """A copy, without the type that is stored beside a value of dynamic type.

    The engine writes that wrapper as value-then-type, and the keys of any real object or map sorted. So
    the order tells them apart without the provider's schema.
    """
    if isinstance(value, dict):
        if len(value) == 2 and tuple(value) == ("value", "type"):
            return _untyped(value["value"])
        return {key: _untyped(item) for key, item in value.items()}
    return [_untyped(item) for item in value] if isinstance(value, list) else value


class State(Mapping[str, Resource]):
    """A read-only mapping of full instance address to `Resource`."""

    def __init__(self, raw: Mapping[str, Any], known: Secrets = ALL, names: Names = NO_NAMES) -> None:
        self.raw = raw
        self._names = names
        self._secrets = known
        self.serial: int = raw.get("serial", 0)
        self.lineage: str = raw.get("lineage", "")
        self._resources: dict[str, Resource] = {}
        for block in raw.get("resources") or ():
            self._add(block)

    def _add(self, block: Mapping[str, Any]) -> None:
        declared = _address_of(block)
        for instance in sorted(block.get("instances") or (), key=lambda found: "deposed" in found):
            resource = Resource(with_key(declared, instance.get("index_key")), block, instance)
            current = self._resources.setdefault(resource.address, resource)
            if "deposed" in instance:
                current.deposed += (resource,)

    @property
    def checks(self) -> Mapping[str, Check]:
        """The results of checks, conditions and validations at the last apply, by address."""
        return checks_in_state(self.raw.get("check_results") or ())

    def select(self, pattern: str = "*", *, type: OneOrMore = None) -> Mapping[str, Resource]:
        """The resources of that `type` whose address matches `pattern`, in which `*` stands for any text."""
        types = {address: resource.type for address, resource in self.items()}
        return {address: self[address] for address in selected(pattern, type, types, self._names)}

    def __getitem__(self, address: str) -> Resource:
        if address not in self._resources:
            hint = suggest(str(address), self) if self else "\n  The state is empty."
            raise MissingKey(self._secrets.mask(f"the state has no resource {address}.{hint}"))
        return self._resources[address]

    def __iter__(self) -> Iterator[str]:
        return iter(self._resources)

    def __len__(self) -> int:
        return len(self._resources)

    def __contains__(self, address: object) -> bool:
        return address in self._resources

    def get(self, address: str, default: Any = None) -> Any:
        return self._resources.get(address, default)

    def __repr__(self) -> str:
        return f"<State of {count(len(self), 'resource')}, serial {self.serial}>"


def _address_of(block: Mapping[str, Any]) -> str:
    """The address of one of a state file's `resources`, to which each instance adds its key."""
    mode = "data" if block["mode"] == "data" else ""
    return ".".join(filter(None, (block.get("module"), mode, block["type"], block["name"])))


def learn_state_secrets(state: State, known: Secrets) -> None:
    for output in (state.raw.get("outputs") or {}).values():
        if output.get("sensitive"):
            known.learn(output.get("value"))
        known.learn_urls(output.get("value"))
    for resource in state.values():
        for instance in (resource, *resource.deposed):
            _learn_secrets(instance, known)


def output_values(state: State) -> list[Any]:
    return [output.get("value") for output in (state.raw.get("outputs") or {}).values()]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would double the time: a large state is a million objects and no garbage."""
    if not gc.isenabled():
        # The user, or another thread that will switch it on again, has switched it off.
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()


@_without_collections()
def parse_state(content: bytes, where: str, known: Secrets = ALL, names: Names = NO_NAMES) -> State:
    """Read a state file and learn its secrets. `where` names it in an error, which never quotes the content."""
    try:
        raw = values.loads(content)
        if raw["version"] == 4 and isinstance(raw["lineage"], str):
            state = State(raw, known, names)
            learn_state_secrets(state, known)
            # Searching the text first spares nearly every state a walk through all its values.
            if _URL_WITH_PASSWORD.search(content):
                known.learn_urls(raw)
            return state
        why = "is not in state format 4"
    except json.JSONDecodeError as error:
        why = f"is torn, or not JSON (line {error.lineno}: {error.msg})" if content.strip() else "is empty"
    except (ValueError, LookupError, TypeError, AttributeError):
        why = "is not a state file"
    raise StateUnreadable(f"{where} {why}.")


def new_lineage() -> str:
    return os.urandom(16).hex()


def empty_state(lineage: str = "") -> bytes:
    fields = {"version": 4, "terraform_version": "1.3.0", "serial": 0, "lineage": lineage or new_lineage()}
    return json.dumps({**fields, "outputs": {}, "resources": []}, indent=2).encode() + b"\n"


class StoredObject(NamedTuple):
    """A managed object, current or deposed, as the state file has it."""

    address: str
    block: Mapping[str, Any]
    instance: Mapping[str, Any]


def stored_objects(state: State) -> Iterator[StoredObject]:
    for block in state.raw.get("resources") or ():
        if block["mode"] == "managed":
            declared = _address_of(block)
            for instance in block.get("instances") or ():
                yield StoredObject(with_key(declared, instance.get("index_key")), block, instance)


def edited_state(
    state: State, *, without: Iterable[Mapping[str, Any]] = (), adding: Iterable[Mapping[str, Any]] = ()
) -> bytes:
    """The file for the next serial, `without` some stored instances, and with those of the blocks in `adding`."""
    raw, dropped = state.raw or json.loads(empty_state()), set(map(id, without))
    blocks: dict[tuple[object, ...], dict[str, Any]] = {}
    for block in (*(raw.get("resources") or ()), *adding):
        if instances := [found for found in block["instances"] if id(found) not in dropped]:
            key = tuple(block.get(name) for name in ("module", "mode", "type", "name"))
            blocks.setdefault(key, {**block, "instances": []})["instances"] += instances
    later = {**raw, "serial": state.serial + 1, "resources": list(blocks.values()), "check_results": None}
    return values.dumps(later).encode()


def managed(state: State) -> dict[str, Resource]:
    return {address: resource for address, resource in state.items() if resource.mode == "managed"}


def providers_in(state: State) -> frozenset[str]:
    """The source addresses of the providers that the state's resources need."""
    configurations = {block.get("provider", "") for block in state.raw.get("resources") or ()}
    found = (re.search(r'provider\["([^"]+)"\]', text) for text in configurations)
    return frozenset(match[1] for match in found if match and "/builtin/" not in match[1])
