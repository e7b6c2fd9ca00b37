"""Hold the ids that the mocks make up for Google and Azure to those providers' own importers and validators.

No engine runs. Run it with `scripts/loopback-only python -m benchmarks.conformance.importers`.
"""

import argparse
import asyncio
import contextlib
import os
import re
import sys
import tempfile
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.lab import BenchmarkFailed
from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.real_providers import RealProviders
from pytest_tfharness.features.mocks.refusals import CallsOut, CannotAnswer
from pytest_tfharness.features.mocks.returns import Returns
from pytest_tfharness.features.mocks.world import MockWorld
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.processes.child import Observers
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.processes.schema_cache import SchemaCache
from pytest_tfharness.relay.shapes import Shape

TARGET = 0.95
PROVIDERS = {"google": "7.33.0", "azurerm": "4.74.0"}
_VALIDATE = "ValidateResourceConfig"
_AT_ONCE = 64
_PATIENCE = 20
_NO_ID = "no/such/id/at/all"
_EXAMPLE = re.compile(r"^> (/\S+)$", re.MULTILINE)
_NO_IMPORTER = re.compile("doesn't support import|Import Not Implemented|[Ii]mport not supported")
# What users give for the arguments whose names are no type's.
_USUAL = {
    "google": {
        "location": "us-central1",
        "region": "us-central1",
        "zone": "us-central1-a",
        "project": "shop",
        "parent": "projects/shop",
        "organization": "4711",
        "role": "roles/viewer",
        "member": "user:ann@example.com",
    },
    "azurerm": {"location": "eastus", "resource_group_name": "shop"},
}
# Arguments that hold the id of a type with another name.
_ALIASES = {
    "azurerm": dict.fromkeys(("scope", "scope_id", "target_resource_id", "resource_id"), "azurerm_public_ip"),
    "google": {"dataset": "google_healthcare_dataset", "org_id": "google_apigee_organization"},
}


@dataclass
class Findings:
    """Each check's subject, such as a type, has one verdict: agrees, refused, or the reason that there is none."""

    verdicts: Counter[str] = field(default_factory=Counter)
    refused: dict[str, str] = field(default_factory=dict)

    def note(self, subject: str, objection: str) -> None:
        self.verdicts["refused" if objection else "agree"] += 1
        if objection:
            self.refused[subject] = " ".join(objection.split())[:300]

    def summary(self) -> str:
        agree = self.verdicts["agree"]
        rest = [f"{count} {why}" for why, count in sorted(self.verdicts.items()) if why not in ("agree", "refused")]
        return "; ".join([f"{agree} of {agree + len(self.refused)} ({_share(self):.1%})", *rest])


def _share(*checks: Findings) -> float:
    """How many agree, of those that have a verdict."""
    agree, refused = (sum(findings.verdicts[verdict] for findings in checks) for verdict in ("agree", "refused"))
    return agree / max(1, agree + refused)


@contextlib.asynccontextmanager
async def mocked(name: str, version: str) -> AsyncIterator[ProviderBlock]:
    """An empty block of that provider, as a mock has it."""
    home, address = Home.locate(), f"registry.terraform.io/hashicorp/{name}"
    folder = Path(os.environ.get("TFH_MIRROR") or home.installed_providers, address, version)
    if not (binary := next(folder.glob("*/terraform-provider-*"), None)):
        raise BenchmarkFailed(f"{name} {version} is not unpacked in {folder}. Set TFH_MIRROR.")
    pool = ProcessPool(SchemaCache(home.cache / "schemas"), Observers(lambda pid: None, lambda pid: None))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            real = pool.shared(RealProviders).of(address, version, str(binary), Path(scratch))
            await real.start()
            world = MockWorld("conformance", Returns(Path(scratch, "returns.json")))
            yield ProviderBlock(address, version, real, world, Path(scratch), real.cloud.kept_settings({}, {}))
        finally:
            await pool.close()


class Survey:
    """Makes one object of each type, after those that its arguments name."""

    def __init__(self, provider: str, block: ProviderBlock, types: list[str]) -> None:
        self.provider, self.block, self.types = provider, block, types
        self.imports, self.validations = Findings(), Findings()
        self.objects: dict[str, Object] = {}
        self.configs: dict[str, Object] = {}
        self._shapes: dict[str, Shape] = {}
        # The type whose importer gives each example of an id, and what each argument's validator says of a wrong id.
        self._by_example: dict[str, str] = {}
        self._complaints: dict[str, dict[str, str]] = {}
        self._begun: set[str] = set()

    async def run(self, chosen: list[str]) -> None:
        for name in sorted(self.types, key=len):
            self._shapes[name] = await self.block.shape(name)
            if self.provider == "azurerm" and (example := _EXAMPLE.search(await self._refusal(name, _NO_ID))):
                self._by_example.setdefault(_kinds(example[1]), name)
        for name in chosen:
            await self._make(name)
        room = asyncio.Semaphore(_AT_ONCE)

        async def check(name: str) -> None:
            async with room:
                await self._check_import(name)
                await self._check_arguments(name)

        await asyncio.gather(*map(check, chosen))

    async def _make(self, name: str) -> Object | None:
        """None if it would have to be made before itself."""
        if name not in self._begun:
            self._begun.add(name)
            shape = self._shapes[name]
            texts = [key for key, member in shape.members.items() if member.settable and member.kind == "string"]
            self._complaints[name] = await self._objections(name, dict.fromkeys(set(texts) - {"id"}, _NO_ID))
            config = _required(shape)
            for key in self._given(name, texts):
                config[key] = await self._argument(name, key)
            self.configs[name] = config
            planned = await self._planned(name, config) or mock_values.awaiting_computed(shape, config)
            self.objects[name] = (await self.block.invention(name, shape, planned, name.encode())).whole()
        return self.objects.get(name)

    def _given(self, name: str, texts: list[str]) -> Iterator[str]:
        """The required arguments, and the optional ones that name the object or say where it is."""
        members = self._shapes[name].members
        placed = any(
            members[key].required and (key in _USUAL[self.provider] or self._parent(name, key)) for key in texts
        )
        for key in texts:
            if members[key].required:
                yield key
            elif not members[key].computed:
                is_owner = f"_{key.removesuffix('_id')}_" in f"{name}_"
                if key in ("name", "parent", "location") or (self._parent(name, key) and (is_owner or not placed)):
                    placed = placed or key != "name"
                    yield key

    async def _argument(self, name: str, key: str) -> str:
        if (parent := self._parent(name, key)) and (made := await self._make(parent)):
            return str(made["name"] if key.endswith("_name") else await self._reference(name, key, made))
        if "UUID" in self._complaints[name].get(key, ""):
            return str(uuid.uuid5(uuid.NAMESPACE_URL, key))
        if key == "subscription_id" and key in self._complaints[name]:
            return f"/subscriptions/{self.block.settings[key]}"
        return _USUAL[self.provider].get(key) or f"my{key.replace('_', '')}"

    async def _reference(self, name: str, key: str, parent: Object) -> str:
        """The parent's id. Some arguments want a short id, such as `dataset_id`, and some of Google's want a name."""
        short = [parent[one] for one in parent if one.endswith("_id") and f"_{key}".endswith(f"_{one}")]
        own = parent.get("role_definition_resource_id") or parent["id"]
        choices = [*short, own, parent.get("name")] if self.provider == "google" else [own, *short]
        texts = [text for text in choices if isinstance(text, str) and text]
        for text in texts if key in self._complaints[name] else ():
            if key not in await self._objections(name, {key: text}):
                return text
        return next(iter(texts), "")

    def _parent(self, name: str, key: str) -> str | None:
        """The type that an argument names: by its validator's example, or else by its own name."""
        if key in ("name", "project", "location", "region", "zone", "subscription_id"):
            return None
        complaint = self._complaints[name].get(key, "")
        if (example := _EXAMPLE.search(complaint)) and (found := self._by_example.get(_kinds(example[1]))):
            return found if found != name else None
        if "UUID" in complaint or (self.provider == "azurerm" and not re.search("_id$|_name$|^scope$", key)):
            return None
        words, thing = name.split("_"), re.sub("_(id|name)$", "", key)
        nearest = ["_".join([*words[:end], thing]) for end in range(len(words) - 1, 0, -1)]
        alias = _ALIASES[self.provider].get(key, "")
        if self.provider == "google" and alias.split("_")[:2] != words[:2]:
            alias = ""
        found = next((kind for kind in [*nearest, alias] if kind in self._shapes), None)
        if found == name or (found and key.endswith("_name") and "name" not in self._shapes[found].members):
            return None
        return found

    async def _planned(self, name: str, config: Object) -> Object | None:
        """The provider's plan has its defaults, which some ids are made of."""
        encoded = typed_values.encode(config)
        request = messages.make_request(
            methods.PLAN, type_name=name, state=typed_values.encode(None), proposed=encoded, config=encoded
        )
        with contextlib.suppress(CannotAnswer, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                reply = await self.block.ask(methods.PLAN, request, await self.block.setup())
            if not messages.error_in(methods.PLAN, reply):
                return typed_values.decode(messages.read_reply(methods.PLAN, reply).planned)
        return None

    async def _check_import(self, name: str) -> None:
        made, config = self.objects[name], self.configs[name]
        if not made.get("id"):
            self.imports.verdicts["have no id"] += 1
            return
        try:
            answer = await self._import(name, _import_id(name, made["id"]))
        except CannotAnswer:
            self.imports.verdicts["crash without the cloud"] += 1
            return
        except TimeoutError:
            # Only a provider that has taken the id goes on to the cloud, but a time limit is no proof of that.
            self.imports.verdicts["keep trying the cloud"] += 1
            return
        objection = answer if isinstance(answer, str) else _misread(made, config, answer)
        if _NO_IMPORTER.search(objection):
            self.imports.verdicts["have no importer"] += 1
        elif objection:
            self.imports.note(name, f"{made['id']}: {objection}")
        elif (self.provider == "azurerm" or not answer) and not await self._refusal(name, _NO_ID):
            # It has read nothing back, so only its refusing some other id would show that it looked at this one.
            self.imports.verdicts["take any id"] += 1
        else:
            self.imports.note(name, "")

    async def _check_arguments(self, name: str) -> None:
        """Only those count whose validator refuses a wrong id."""
        ids = {}
        for key in self._complaints[name]:
            parent = None if key.endswith("_name") else self._parent(name, key)
            if parent in self.objects and "one of" not in self._complaints[name][key]:
                ids[key] = await self._reference(name, key, self.objects[parent])
        objections = await self._objections(name, ids) if ids else {}
        for key, id in ids.items():
            self.validations.note(f"{name}.{key}", f"{id}: {objections[key]}" if key in objections else "")

    async def _import(self, name: str, id: str) -> Object | str:
        """The object or the error. The object is empty if the provider took the id and went on to call the cloud."""
        request = messages.make_request(methods.IMPORT, type_name=name, id=id)
        try:
            async with asyncio.timeout(_PATIENCE):
                reply = await self.block.ask(methods.IMPORT, request, await self.block.setup())
        except CallsOut:
            return {}
        if error := messages.error_in(methods.IMPORT, reply):
            return error
        return typed_values.decode(messages.read_reply(methods.IMPORT, reply).objects[0].state)

    async def _refusal(self, name: str, id: str) -> str:
        with contextlib.suppress(CannotAnswer, TimeoutError):
            return said if isinstance(said := await self._import(name, id), str) else ""
        return ""

    async def _objections(self, name: str, texts: dict[str, str]) -> dict[str, str]:
        """What the validators of those arguments say, when all the others are unknown."""
        members = self._shapes[name].members
        config = {key: mock_values.UNKNOWN if one.required else one.blank() for key, one in members.items()} | texts
        request = messages.make_request(_VALIDATE, type_name=name, config=typed_values.encode(config))
        said: dict[str, str] = {}
        with contextlib.suppress(CannotAnswer):
            for error in messages.errors_of(
                messages.read_reply(_VALIDATE, await self.block.real.ask(_VALIDATE, request))
            ):
                key = error.attribute.steps[0].attribute if error.attribute.steps else ""
                # These are about which arguments go together, and not about a value.
                if key in texts and not re.search(
                    "Conflicting|Missing required|Invalid (Attribute )?[Cc]omb", error.summary
                ):
                    said[key] = f"{error.summary} {error.detail}".strip()
        return said


def _required(shape: Shape) -> Any:
    """A configuration with only what it must have."""
    if shape.kind == "object":
        return {key: _required(one) if one.required else one.blank() for key, one in shape.members.items()}
    if shape.element:
        return {} if shape.kind == "map" else [_required(shape.element)]
    return {"string": "text", "number": 1, "bool": False}.get(shape.kind)


def _kinds(example: str) -> str:
    """An Azure id without its names."""
    parts = example.lower().strip("/").split("/")
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return "/".join(text if kind == "providers" else kind for kind, text in pairs)


def _import_id(name: str, id: str) -> str:
    """Google imports a grant by the parts of its id, with spaces between them."""
    is_grant = name.startswith("google_") and re.search("_iam_(member|binding|audit_config)$", name)
    return re.sub("/(?=roles/|user:)|/audit_config/", " ", id) if is_grant else id


def _misread(made: Object, config: Object, imported: Object) -> str:
    """What is wrong with the importer's reading of the id. Nothing is, if it agrees with the configuration."""
    if imported.get("id") not in (None, made["id"]):
        return f"the importer's id is {imported['id']}"
    for key, text in imported.items():
        is_read = isinstance(text, str) and text and text in made["id"] and (key == "name" or config.get(key))
        if is_read and str(made[key]).rpartition("/")[2] != text.rpartition("/")[2]:
            return f"the importer reads {key} as {text}, and not {made[key]}"
    # Azure's importers only check the id, and leave the rest to a refresh.
    if made["id"].startswith("/") and config.get("name") and config["name"] not in re.split("[/|;]", made["id"]):
        return "it does not hold the name"
    return ""


async def survey(provider: str, pattern: str = "") -> Survey:
    async with mocked(provider, PROVIDERS[provider]) as block:
        types = sorted(name for name in await block.real.type_names() if "." not in name)
        if not (chosen := [name for name in types if re.search(pattern, name)]):
            raise BenchmarkFailed(f"{provider} has no type that matches {pattern!r}")
        await (found := Survey(provider, block, types)).run(chosen)
        return found


def report(providers: list[str], pattern: str = "") -> bool:
    """Prints Markdown, and gives whether the target is met."""
    surveys = [asyncio.run(survey(provider, pattern)) for provider in providers]
    print("| Provider | Ids that the importer takes | Arguments that take a made-up id |\n|---|---|---|")
    for one in surveys:
        print(f"| {one.provider} {one.block.version} | {one.imports.summary()} | {one.validations.summary()} |")
    checks = [findings for one in surveys for findings in (one.imports, one.validations)]
    print()
    for subject, why in sorted(pair for findings in checks for pair in findings.refused.items()):
        print(f"- `{subject}`: {why}")
    return all(_share(one.imports, one.validations) >= TARGET for one in surveys)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.conformance.importers", description=__doc__)
    parser.add_argument("--provider", choices=PROVIDERS, action="append", help="repeatable; default: both")
    parser.add_argument("--types", default="", metavar="REGEX", help="only the types that match")
    options = parser.parse_args()
    try:
        return int(not report(options.provider or list(PROVIDERS), options.types))
    except BenchmarkFailed as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
